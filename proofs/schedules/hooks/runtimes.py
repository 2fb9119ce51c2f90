"""The stores of our own runtimes.

For a user, a call of a runtime is one step, until it waits or calls the user's code. The obligations that
justify this run `fine`: each section of a store is a step, and conflicts with any other that writes.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.actors import Intent, Strand
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import END, Access, add, read, write
from latticework.runtimes import waiting
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.engine.attempt import Attempt
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.stores.base import Store
from latticework.runtimes.waiting.modes import Awaiting
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation

STORES = "runtime"  # all are one thing, as two objects may stand for one database
HEAD, LOG, CELLS, TABLES = "head" + END, "log" + END, "cells" + END, "tables" + END


class Runtimes:
    """Those that the scenario has used."""

    def __init__(self, execution: Execution) -> None:
        self.open: dict[Runtime, None] = {}
        self.closed: list[list[Operation]] = []

    def histories(self) -> list[list[Operation]]:
        return [*self.closed, *(runtime.history() for runtime in self.open)]


def install(patches: Patches) -> None:
    """It comes after `Patches.rebind`, which gives `time` and `asyncio` their hooks."""

    def patch(kind: type) -> None:
        for name in Store.__abstractmethods__.intersection(vars(kind)) - {"close"}:
            patches.method(kind, name, _section if name in ("atomic", "snapshot") else partial(_use, name))

    patches.family(Store, patch)
    patches.method(Attempt, "__init__", _begin)
    patches.method(Runtime, "close", _close)
    patches.method(Awaiting, "last_step", _step_at_once)
    patches.method(type(waiting._JITTER), "uniform", _jitter)
    init = Engine.__init__
    virtual = {"clock": time.time, "sleep": time.sleep, "asleep": asyncio.sleep}
    for name in virtual:  # a guard makes its engine when it decorates a function
        patches.attribute(Engine, name, _virtual(name, virtual[name]))
    patches.callback(setattr, init, "__kwdefaults__", init.__kwdefaults__)
    init.__kwdefaults__ = {**(init.__kwdefaults__ or {}), **virtual}
    for engine in (Engine, Mirror):
        patches.method(engine, "__init__", _open)


def _open(strand: Strand, real: Any, *args: Any, **options: Any) -> None:
    """Whoever comes first opens a mirror, and nothing depends on who that is."""
    with strand:
        real(*args, **options)


def _virtual(name: str, hooked: Any) -> property:
    def keep(engine: Engine, value: Any) -> None:
        vars(engine)[name] = value

    def get(engine: Engine) -> Any:
        own = vars(engine)[name]
        return hooked if getattr(own, "__wrapped__", own) is hooked.__wrapped__ else own

    return property(get, keep)


def _jitter(strand: Strand, real: Any, source: Any, low: float, high: float) -> float:
    return (low + high) / 2 if source is waiting._JITTER else float(real(source, low, high))


def _begin(strand: Strand, real: Any, attempt: Attempt, engine: Engine, *args: Any, **options: Any) -> None:
    if isinstance(engine, Runtime):
        strand.execution.part(Runtimes).open[engine] = None
    real(attempt, engine, *args, **options)


def _close(strand: Strand, real: Any, runtime: Runtime) -> None:
    runtimes = strand.execution.part(Runtimes)
    if runtime in runtimes.open:
        del runtimes.open[runtime]
        with strand:
            runtimes.closed.append(runtime.history())
    real(runtime)


async def _step_at_once(strand: Strand, real: Any, mode: Any, section: Any, on_cancel: Any) -> Any:
    """A database's section leaves the event loop, on a thread that would make a call of its own of it."""
    return await real(mode, section, on_cancel) if strand.execution.fine else section()


def entry() -> FrameType | None:
    """The frame by which the caller came into a runtime."""
    found = None
    for frame in callers.stack():
        by = callers.author(frame)
        if by == "runtime":
            found = frame
        elif by != "relay" and found and not callers.module_of(frame).startswith("latticework.spec"):
            break
    return found


def enter(strand: Strand, accesses: Sequence[Access]) -> None:
    """A choice, unless this call of the runtime has had its own."""
    execution = strand.execution

    def is_free() -> bool:
        return not any(each.sections for each in execution.strands)

    if not strand.sections:
        call = entry()
        if execution.fine or call is not strand.entry:
            execution.choose(strand, Intent("uses the runtime", accesses if execution.fine else (), is_free))
        strand.entry = call
    execution.touch(*accesses)


def is_coordination(frame: FrameType) -> bool:
    """Of a lock that a runtime takes. A section is a step already, and a recording only watches."""
    return not callers.module_of(frame).startswith(
        tuple(f"latticework.runtimes.{each}" for each in ("stores", "recording", "langgraph.callbacks"))
    )


def locking(strand: Strand, lock: object, frame: FrameType) -> None:
    """`gated` keeps its epochs and races beside the store."""
    if callers.module_of(frame).startswith(
        ("latticework.runtimes.gated.fr", "latticework.runtimes.gated.ra")
    ):
        enter(strand, [write(STORES, "gated" + END)])


@contextmanager
def _section(strand: Strand, real: Any, store: Store, *args: Any, **options: Any) -> Iterator[object]:
    enter(strand, [read(STORES, HEAD)])
    strand.sections += 1
    try:
        with real(store, *args, **options) as value:
            yield value
    finally:
        strand.sections -= 1


def _use(name: str, strand: Strand, real: Any, store: Store, *args: Any, **options: Any) -> Any:
    execution = strand.execution
    with strand:
        accesses = _accesses(name, store, *args, **options)
    if execution.fine:
        accesses = [(read if each.mode == "read" else write)(STORES) for each in accesses]
    enter(strand, accesses)
    with strand:
        result = real(store, *args, **options)
    if name in ("look", "append") and not _is_mirrored(strand.entry):
        _tell(strand, name, result or args[0])
    return result


def _accesses(
    name: str, store: Store, first: Any = "", second: Any = "", *_: Any, **options: Any
) -> list[Access]:
    """The clock is left out: it numbers the commits, and nothing else depends on it."""
    match name:
        case "head":
            return [read(STORES, HEAD)]
        case "look":
            cells = sorted(first or options.get("cells", ()))
            return [read(STORES, HEAD), *(read(STORES, CELLS + cell + END) for cell in cells)]
        case "names" | "under":
            return [read(STORES, HEAD), read(STORES, CELLS + first)]
        case "put_cell":
            return [write(STORES, CELLS + first + END)]
        case "put_head":
            old = store.head()
            same = replace(
                first, clock=old.clock, horizon=old.horizon if _is_mirrored(entry()) else first.horizon
            )
            return [read(STORES, HEAD)] if same == old else [write(STORES, HEAD)]
        case "entry":
            return [read(STORES, HEAD)]  # one changes only with a retraction or a compaction
        case "entries":
            return [read(STORES, LOG)]
        case "append":
            return [add(STORES, LOG)]
        case "get" | "put" | "delete":
            return [(read if name == "get" else write)(STORES, TABLES + first + END + second + END)]
        case "scan" | "scan_back":
            return [read(STORES, TABLES + first + END + second)]
    return [write(STORES)]


def _is_mirrored(frame: FrameType | None) -> bool:
    """A mirror has no log, and its cells hold digests."""
    return frame is not None and callers.module_of(frame).startswith(
        ("latticework.runtimes.langgraph", "latticework.runtimes.adapters")
    )


def _tell(strand: Strand, name: str, found: Any) -> None:
    execution, frame = strand.execution, strand.entry
    if name == "append":
        writes = ", ".join(f"{cell} = {text}" for cell, text in found.writes.items())
        execution.note(strand, f"commits {writes or 'nothing'} as {found.agent}")
    elif frame and frame.f_code.co_name.removeprefix("a").startswith(("read", "get")):
        for cell, version in found[1].items():
            execution.note(strand, f"reads {cell} = {version.value}")
