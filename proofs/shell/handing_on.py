"""One step of a run looks for an item and returns something. A later one puts another, or has an effect."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from latticework.proofs.shell.adapter import Item, Shelf
from latticework.runtimes.adapters.foreign import Items
from latticework.runtimes.adapters.guard import Guard, GuardedTransaction
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.runs import Run, Standpoint
from latticework.runtimes.adapters.transaction import put_now
from latticework.runtimes.core import overlaps
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.recording.recording import Actor, Conversation, Recording
from latticework.runtimes.waiting.modes import Blocking, complete


class Case(NamedTuple):
    first: str  # what the first step does with its look
    second: str  # the step before the rival's chance
    last: str
    level: str  # of the last step
    is_raced: bool
    searches: bool
    is_recorded: bool

    def binds(self) -> bool:
        is_spent = self.second == "put x" or (self.last == "put y" and "effect" in (self.first, self.second))
        return self.first != "keep" and self.level == "L1" and not is_spent


class _Watched(Shelf):
    """It notes whether the name is held as each put arrives."""

    def __init__(self, name: str) -> None:
        super().__init__(is_instant=False)
        self.mirror, self.name, self.was_held = Mirror(self), name, False

    def is_held(self) -> bool:
        return bool(self.mirror.store.look([self.name])[1][self.name].line)

    async def write(self, mode: Any, puts: Items) -> Items:
        self.was_held = self.is_held()
        return await super().write(mode, puts)


def what_is_handed_on_binds() -> Iterator[str]:
    steps = ("keep", "return", "effect"), ("nothing", "put x", "effect"), ("put y", "effect"), ("L0", "L1")
    for first, second, last, level in product(*steps):
        for is_raced, searches, is_recorded in product((False, True), repeat=3):
            case = Case(first, second, last, level, is_raced, searches, is_recorded)
            yield from (f"in {case}, {how}" for how in _three_steps(case))


def _three_steps(case: Case) -> Iterator[str]:
    shelf = _Watched(overlaps.line_of("x") if case.searches else "x")
    mirror, actor = shelf.mirror, Actor("run", Conversation(), 0)
    mode, run, recording = Blocking(mirror), Run(mirror.store, None), Recording(lambda: actor)
    mirror.recordings.update([recording] * case.is_recorded)

    async def work(number: str, does: str, tx: GuardedTransaction) -> None:
        tx.use(mirror)
        tx.standpoint, tx.hands_on = Standpoint(run, ((number, "task"),)), does != "keep"
        if number == "1":
            cells, prefixes = ((), ("x",)) if case.searches else (("x",), ())
            await tx.get(mode, partial(shelf.ask, mode, cells, prefixes), cells, prefixes)
        if does == "effect":
            await tx.before_an_effect(mode)
            shelf.was_held = shelf.is_held()
        elif does.startswith("put"):
            tx.put({does[-1]: Item(int(number), {})})

    def step(number: str, does: str, level: str = "L1") -> None:
        guard = Guard(level, attempts=2, backoff=0)
        complete(guard.run(guard.mirror(), mode, "run", None, partial(work, number, does)))

    step("1", case.first)
    step("2", case.second)
    if case.is_raced:
        complete(put_now(mirror, mode, "rival", None, {"x2" if case.searches else "x": Item(0, {})}))
    try:
        step("3", case.last, case.level)
    except StaleRead:
        if not (case.is_raced and case.binds()) or "y" in shelf.items:
            yield "the last step is refused, or is made all the same"
    else:
        if case.is_raced and case.binds():
            yield "the last step is made on what has changed"
        if shelf.was_held != case.binds():
            yield f"what was looked for is {'held' if shelf.was_held else 'free'} during the last step"
