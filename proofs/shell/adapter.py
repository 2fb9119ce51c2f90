"""The guard on a foreign store: random tasks in virtual time, and the steps of one run."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from random import Random
from typing import Any
from unittest.mock import patch

from latticework.runtimes.adapters.foreign import Answer, Items, Search
from latticework.runtimes.adapters.guard import Guard, GuardedTransaction
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import Premises, StalePremise, in_force
from latticework.runtimes.adapters.runs import Run, Standpoint
from latticework.runtimes.adapters.transaction import AlreadyPut, get_now, put_now
from latticework.runtimes.errors import StaleRead
from latticework.runtimes.recording.recording import Actor, Conversation, Recording
from latticework.runtimes.waiting.modes import Awaiting, Blocking, complete
from latticework.runtimes.waiting.virtual import VirtualLoop

CELLS = ("x", "y")


@dataclass(frozen=True)
class Item:
    value: int  # no two have the same
    rests_on: Items


class Tasks:
    """It is their slow foreign store too, and checks what each write rests on."""

    is_instant = False

    def __init__(self, random: Random) -> None:
        self.random, self.values = random, count()
        self.mirror, self.guard = Mirror(self), Guard("L1", attempts=20, backoff=0)
        self.items: dict[str, Item | None] = dict.fromkeys(CELLS)
        self.broken: list[str] = []

    async def ask(self, mode: Any, cells: Collection[str], questions: Sequence[Any] = ()) -> Answer:
        await self._a_while()
        answer = Answer({cell: self.items[cell] for cell in cells})
        await self._a_while()
        return answer

    async def write(self, mode: Any, puts: Items) -> Items:
        await self._a_while()
        for item in puts.values():
            self._require_fresh(item.rests_on, "a put lands")
        self.items.update(puts)
        await self._a_while()
        return puts

    async def node(self, reads: list[str], cell: str) -> None:
        """Guarded work, which may have an effect before its put."""
        mode, has_effect, effects = Awaiting(self.mirror), self.random.random() < 0.3, count()

        async def work(tx: GuardedTransaction) -> None:
            tx.use(self.mirror)
            seen: dict[str, Any] = {}
            for each in sorted({*reads, cell} if has_effect else reads):
                seen |= (await tx.get(mode, partial(self.ask, mode, [each]), [each])).items
            if has_effect:
                await tx.before_an_effect(mode)
                tx.called("effect")
                self._require_fresh(seen, "an effect goes out")
                if next(effects):
                    self.broken.append("an effect is repeated")
            await self._a_while()
            tx.put({cell: Item(next(self.values), seen)})

        await self.guard.run(self.guard.mirror(), mode, "node", None, work)

    async def plain(self, reads: list[str], cell: str) -> None:
        """A put outside any guard, which is never refused."""
        await put_now(self.mirror, Awaiting(self.mirror), "plain", None, {cell: Item(next(self.values), {})})

    async def tool(self, reads: list[str], cell: str) -> None:
        """A put that rests on what the model was shown. It is refused only if that has changed."""
        mode, shown = Awaiting(self.mirror), Premises(self.mirror, is_read_only=True)
        with in_force(shown):
            seen = (await get_now(self.mirror, mode, "model", None, partial(self.ask, mode, reads), ())).items
        await self._a_while()
        try:
            with in_force(Premises(self.mirror, known=shown.reads)):
                await put_now(self.mirror, mode, "tool", None, {cell: Item(next(self.values), seen)})
        except StalePremise:
            if all(self.items[each] is item for each, item in seen.items()):
                self.broken.append("a put is refused, though its premises hold")

    async def one(self) -> None:
        task = self.random.choice((self.node, self.node, self.plain, self.tool))
        await self._a_while()
        await task(self.random.sample(CELLS, self.random.randint(1, 2)), self.random.choice(CELLS))

    def _require_fresh(self, seen: Items, event: str) -> None:
        if any(self.items[cell] is not item for cell, item in seen.items()):
            self.broken.append(f"{event}, and what it rests on has changed")

    async def _a_while(self) -> None:
        await asyncio.sleep(self.random.random())


def nothing_stale_lands(random: Random, agents: int) -> Iterator[str]:
    tasks = Tasks(random)

    async def side_by_side() -> list[BaseException | None]:
        async with asyncio.timeout(1000):
            return await asyncio.gather(*(tasks.one() for _ in range(agents)), return_exceptions=True)

    with closing(VirtualLoop()) as loop:
        errors = loop.run_until_complete(side_by_side())
    yield from tasks.broken
    yield from (f"a task raised {error!r}" for error in errors if error)


class Shelf:
    """A foreign store that answers at once. A question is a prefix."""

    def __init__(self, is_instant: bool) -> None:
        self.is_instant, self.items, self.puts = is_instant, dict[str, Item](), list[Items]()

    async def ask(self, mode: Any, cells: Collection[str], questions: Sequence[Any] = ()) -> Answer:
        found = [
            Search(each, each, frozenset(c for c in self.items if c.startswith(each))) for each in questions
        ]
        wanted = set(cells).union(*(search.found for search in found))
        return Answer({cell: self.items.get(cell) for cell in wanted}, found)

    async def write(self, mode: Any, puts: Items) -> Items:
        self.items.update(puts)
        self.puts.append(puts)
        return puts


def a_run_remembers() -> Iterator[str]:
    """One step of a run looks for an item, and a later one puts it. A rival may have put it in between."""
    for level, rival, switches in product(
        ("L0", "L1"), ("", "known", "unseen"), product((False, True), repeat=4)
    ):
        case = dict(zip(("searches", "is_replayed", "is_recorded", "is_instant"), switches, strict=True))
        for how in _two_steps(level, rival, **case):
            yield f"at {level}, with the rival {rival or 'absent'} and {case}, {how}"


def _two_steps(
    level: str, rival: str, searches: bool, is_replayed: bool, is_recorded: bool, is_instant: bool
) -> Iterator[str]:
    shelf, guard = Shelf(is_instant), Guard(level, attempts=2, backoff=0)
    mirror, actor, ours = Mirror(shelf), Actor("run", Conversation(), 0), {"x": Item(2, {})}
    mode, run, acting = Blocking(mirror), Run(mirror.store, None), [actor]
    recording = Recording(lambda: acting[0] if acting else None)
    mirror.recordings.update([recording] * is_recorded)

    async def step(number: str, looks: bool, puts: Items, tx: GuardedTransaction) -> None:
        tx.use(mirror)
        tx.standpoint = Standpoint(run, ((number, "task"),))
        if looks:
            cells, prefixes = ((), ("x",)) if searches else (("x",), ())
            await tx.get(mode, partial(shelf.ask, mode, cells, prefixes), cells, prefixes)
        tx.put(puts)

    complete(guard.run(guard.mirror(), mode, "run", None, partial(step, "1", True, {})))
    acting.clear()
    if rival == "known":
        complete(put_now(mirror, mode, "rival", None, {"x": Item(1, {})}))
    elif rival:
        shelf.items["x"] = Item(1, {})
    acting.append(Actor("run", Conversation(), recording.now))
    if is_replayed:  # what it made of the first look stands, so a second is of no help
        run.replayed[(("2", "task"),)] = {name: notes[0] for name, notes in run.notes.items()}
    is_due = not rival or level == "L0"
    try:
        complete(guard.run(guard.mirror(), mode, "run", None, partial(step, "2", is_replayed, ours)))
    except StaleRead as stale:
        if is_due or stale.cell != "x":
            yield f"the put is refused: {stale}"
    if shelf.puts.count(ours) != is_due:
        yield f"the put lands {shelf.puts.count(ours)} times"
    if is_recorded and is_due:
        history = recording.history()
        (put,) = (op for op in history if op["agent"] == "run" and op["write_values"])
        inside = [op for op in history[put["read_time"] : put["write_time"] - 1] if op["write_values"]]
        if bool(inside and put["read_values"] == {"x": None}) != bool(rival):
            yield f"the history {'hides' if rival else 'invents'} a lost update: {history}"


def a_resume_puts_once() -> Iterator[str]:
    """A task adds one to an item. Its process dies before the checkpoint, and before or after the write."""
    for has_landed, is_instant in product((False, True), repeat=2):
        if (found := _resumed(has_landed, is_instant)) != (1, has_landed):
            yield f"with {has_landed=} and {is_instant=}, (the count, is it refused) is {found}"


def _resumed(has_landed: bool, is_instant: bool) -> tuple[int, bool]:
    shelf, guard = Shelf(is_instant), Guard("L1", attempts=1, backoff=0)
    mirror, shelf.items["x"] = Mirror(shelf), Item(0, {})
    mode = Blocking(mirror)

    def invoke() -> None:
        run = Run(mirror.store, "thread")
        run.resume(run.kept(), "1")

        async def add_one(tx: GuardedTransaction) -> None:
            tx.use(mirror)
            tx.standpoint, tx.resumed_as = Standpoint(run, (("1", "task"),)), "add_one"
            answer = await tx.get(mode, partial(shelf.ask, mode, ["x"]), ["x"])
            tx.put({"x": Item(answer.items["x"].value + 1, {})})

        complete(guard.run(guard.mirror(), mode, "run", None, add_one))

    dies = nullcontext() if has_landed else patch.object(shelf, "write", side_effect=ConnectionError)
    with suppress(ConnectionError, AlreadyPut), dies:
        invoke()
    try:
        invoke()
    except AlreadyPut:
        return shelf.items["x"].value, True
    return shelf.items["x"].value, False
