"""Effect keys as their user sees them: what a template makes of a call, and what a second call is given."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any
from unittest.mock import DEFAULT, patch

from latticework.proofs.shell.scenes import TOOLS
from latticework.runtimes.engine.keying import Keying
from latticework.runtimes.gated import GatedRuntime, Held
from latticework.runtimes.gated.calls import Calling
from latticework.spec.errors import UsageError

PIECES = ("{a}", "{b}", "{b:03}", "/", "1", "{")
VALUES = (1, 11, "1/", "/1", "%2F1")


def templates_keep_calls_apart(pieces: int) -> Iterator[str]:
    """A template is refused, or it gives the same key only for the same values, and plain ones as written."""
    tools: list[Callable[..., Any]] = [lambda a, b: None, dict]  # `dict` tells of no parameters
    templates = map("".join, product(PIECES, repeat=pieces))
    for template, tool in product(templates, tools):
        try:
            keying = Keying("tool", tool, template)
        except UsageError as error:
            if template in ("{a}/{b}", "1/{b:03}"):
                yield f"{template!r} is refused: {error}"
            continue
        if "{{" in template:  # which stands for itself
            continue
        calls: dict[str, dict[str, Any]] = {}
        for a, b in product(VALUES, repeat=2):
            key = keying.call((), named := {"a": a, "b": b}).key
            used = {name: value for name, value in named.items() if f"{{{name}" in template}
            if calls.setdefault(key, used) != used:
                yield f"{template!r} gives {key!r} for both {used} and {calls[key]}"
            if type(a) is type(b) is int and key != template.format(**named):
                yield f"{template!r} gives {key!r} for {used}"


def answers_are_the_same(calls: int) -> Iterator[str]:
    """Under `gated`, work cannot tell which of its calls have happened before, and none happens twice."""
    for tools in product(TOOLS, repeat=calls):
        if "mail" in tools and "charge" in tools[tools.index("mail") :]:  # a pivot overtakes nothing
            continue
        fresh = _answers(tools, ())
        for before in product((False, True), repeat=calls):
            if (answers := _answers(tools, before)) != fresh:
                yield f"{tools} give {fresh}, but {answers} where {before} says which have happened"


def _answers(tools: Sequence[str], before: Sequence[bool]) -> object:
    """The answers, the effects, and whether retracting one that it was given would take the work along."""
    world: list[int] = []

    def send(number: int) -> int:
        world.append(number)
        return number

    with GatedRuntime() as runtime:
        for tool, kind in TOOLS.items():
            undo = (lambda number: world.remove(number)) if kind == "reversible" else None
            runtime.declare(tool, send, kind, undo=undo, key="{number}")  # type: ignore[arg-type]
        undoable = set()
        for number in (number for number, has_happened in enumerate(before) if has_happened):
            with runtime.transaction("earlier") as tx:
                tx.call(tools[number], number)
            undoable |= {tx.id} if TOOLS[tools[number]] == "reversible" else set()
        with runtime.transaction("later") as tx:
            given = [tx.call(tool, number) for number, tool in enumerate(tools)]
        told = [("held", each.result) if isinstance(each, Held) else each for each in given]
        return told, sorted(world), undoable <= runtime.history()[-1].preds


def a_lost_key_is_no_effect(calls: int) -> Iterator[str]:
    """The last call finds its key free, and a rival takes it just then. One before it may be a pivot."""
    for place in range(calls):
        with GatedRuntime() as runtime:
            runtime.declare("book", lambda: None, "reversible", undo=lambda: None)
            runtime.declare("charge", lambda: None, "pivot")
            runtime.declare("refund", lambda: None, "pivot", key="refund")
            with runtime.transaction("loser") as tx:
                for position in range(calls - 1):
                    tx.call("charge" if position == place else "book")
                before = tx.went_out()
                runtime.run("rival", lambda rival: rival.call("refund"))
                # Its first look is as it would have been a moment ago.
                assert isinstance(tx, Calling)
                with patch.object(tx, "_earlier", wraps=tx._earlier, side_effect=[None, DEFAULT]):
                    tx.call("refund")
                if tx.went_out() != before:
                    yield f"{before} had gone out, and after the lost key it is {tx.went_out()}"
