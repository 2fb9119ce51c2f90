"""A tool's span, with what the tools file says that it touched."""

from collections.abc import Hashable, Mapping
from typing import Any

import msgspec

from latticework.runtimes.adapters.tools_file import Use
from latticework.runtimes.recording.values import digest
from latticework.spec.values import freeze
from latticework.traces.assembled import Place
from latticework.traces.spans.otlp import ToolSpan, parsed

LONGEST = 100  # characters of a value that is kept whole. A million pages of text would not fit in memory
UNKNOWN = object()


class Call(msgspec.Struct, gc=False, eq=False):
    """It took effect at some moment from `start` to `end`."""

    id: str
    place: Place
    start: int
    end: int
    agent: str = ""  # one for each run
    reads: tuple[str, ...] = ()
    result: Hashable = UNKNOWN  # of the cell, if it read just one and did nothing else
    view: Hashable = None  # calls with the same view give the same result for the same value
    writes: tuple[str, ...] = ()
    value: Hashable = None
    is_stated: bool = False  # a read would give that value. Otherwise it only stands for the arguments
    effects: tuple[str, ...] = ()
    time: int = 0  # the moment that is taken to be its commit

    @property
    def commits(self) -> bool:
        return bool(self.writes or self.effects)


def call_of(span: ToolSpan, use: Use) -> Call:
    """Raises UsageError if a template does not fit the arguments."""
    arguments = _by_name(span.arguments, use)
    reads, writes, effects = use.touched(arguments)
    call = Call(
        span.id, span.place, span.start, span.end, span.agent or "", reads, writes=writes, effects=effects
    )
    if len(reads) == 1 and span.result is not None and not call.commits:
        call.result, call.view = _short(span.result), hash((span.tool, freeze(arguments)))
    if writes:
        call.value, call.is_stated = _short(use.written(arguments)), use.value is not None
    return call


def _by_name(arguments: Any, use: Use) -> Mapping[str, Any]:
    """OpenInference gives the only argument of a LangChain tool without its name."""
    if isinstance(named := parsed(arguments), dict):
        return named
    return dict.fromkeys(use.names, arguments) if len(use.names) == 1 and arguments is not None else {}


def _short(content: Any) -> Hashable:
    value = parsed(content)
    frozen = freeze(value)
    text = getattr(frozen, "text", frozen)
    if isinstance(text, str) and len(text) > LONGEST:
        return f"{text[:40]}… ({digest(value)})"
    return frozen
