"""Reading a foreign store. An answer counts only at a moment when the mirror agrees with it."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from typing import Any

from latticework.runtimes.adapters.foreign import Answer, Items, Search, digests_of, values_of
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import Premises, premises_on
from latticework.runtimes.adapters.runs import AFAR, Note, Standpoint
from latticework.runtimes.core import searches
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.queueing import await_turn
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, Locked, Phantom, StaleRead
from latticework.runtimes.recording.values import as_json
from latticework.runtimes.records import Head, Versions
from latticework.runtimes.tokens import new_token
from latticework.runtimes.waiting import LONGEST_POLL, owners
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

Query = Callable[[], Awaitable[Answer]]


class Reader(Transaction):
    sealed = False  # its puts are final
    is_guarded = False  # what its run reads through it, or puts through it, is guarded
    standpoint: Standpoint | None = None
    premises: Premises | None = None  # of the tool call that it is part of

    def __init__(self, mirror: Mirror, agent: str, lease: Lease | None = None) -> None:
        super().__init__(mirror, agent, lease)
        self.mirror, self.premises = mirror, premises_on(mirror)
        self.items: dict[str, Any] = {}  # as first read
        self.puts: dict[str, Any] = {}
        self.searched: list[Search] = []

    async def get(
        self, mode: Mode, query: Query, cells: Collection[str] = (), prefixes: tuple[str, ...] = ()
    ) -> Answer:
        """Reads all that the store answers. The query asks for these cells, and under these prefixes."""
        try:
            answer, began = await self._look(mode, query, self._add_reads, prefixes)
        except StaleRead as stale:
            raise await self._with_values(mode, stale) from None
        for recording, time in began:
            found = {cell: item for cell, item in answer.items.items() if cell not in self.puts}
            listed = [search.prefix for search in answer.searches if search.is_listing]
            recording.saw(self.mirror.epoch, values_of(found), listed, time)
        return answer

    async def versions(self, mode: Mode, cells: Collection[str]) -> Versions:
        """Of these cells now, without reading them."""
        await self._look(mode, partial(self._ask, mode, cells), lambda answer: None)
        return (await mode.step(partial(self._store.look, cells)))[1]

    def touched(self) -> set[str]:
        return self._lines_for(super().touched(), [search.prefix for search in self.searched])

    def _lines_for(self, cells: set[str], prefixes: Collection[str]) -> set[str]:
        return searches.Searches(tuple(prefixes)).lines_for(cells) if prefixes else cells

    async def _look(
        self, mode: Mode, query: Query, accept: Callable[[Answer], None], prefixes: tuple[str, ...] = ()
    ) -> tuple[Answer, list[tuple[Any, int]]]:
        """Only a second try holds cells. With the answer comes each recording, and its time before that."""
        began = [(each, each.clock) for each in self.mirror.recordings] if self.mirror.recordings else []

        async def ask(prefixes: tuple[str, ...]) -> tuple[Answer, set[str]]:
            since = (await mode.step(self._store.head)).clock
            answer = await query()
            return answer, await mode.step(partial(self._accept, answer, accept, since, prefixes))

        answer, contested = await ask(prefixes)
        cells: set[str] = set()
        while contested and self._irrevocable:  # it holds them, so only another's catching up was in its way
            await mode.pause(LONGEST_POLL / 10)
            answer, contested = await ask(())
        while contested:
            cells |= contested
            lease = await mode.last_step(
                partial(self.mirror.cut_in, new_token(), self.agent, cells, False), tuple
            )
            owners.enter(lease.token, mode.waiter)
            try:
                await self._await_turn(mode, lease)
                answer, contested = await ask(())
            finally:
                owners.leave(lease.token, mode.waiter)
                self.mirror.let_lapse(lease.token)
                await mode.step(lease.release)
        return answer, began

    def _accept(
        self, answer: Answer, accept: Callable[[Answer], None], since: int, prefixes: tuple[str, ...]
    ) -> set[str]:
        found = digests_of(answer.items)
        with self._lock, self._store.atomic():
            if contested := self.mirror.catch_up(found, since, prefixes, by=self.token):
                return contested
            try:
                accept(answer)
                return set()
            except Conflict as conflict:  # raised in here, it would undo the catching up
                refusal = conflict
        raise refusal

    def _add_reads(self, answer: Answer) -> None:
        items, puts = self.items, self.puts
        unread = {cell: item for cell, item in answer.items.items() if cell not in items and cell not in puts}
        if self.status == "open" and not self.sealed:
            self._read_at, versions = self._see(unread)
            self._reads |= versions
            self.searched += answer.searches
            if self.standpoint:
                self._note(self.standpoint, versions, answer.searches)
        items.update(unread)

    def _note(self, standpoint: Standpoint, versions: Versions, made: Sequence[Search]) -> None:
        # A guarded attempt hands its reads on only as it commits. Of others, nobody sees what they return.
        is_handed_on = standpoint.place == AFAR or (not self.is_guarded and self._is_recorded_outside_tools())
        by = Note(standpoint.place, self.is_guarded, bears="all" if is_handed_on else "nothing")
        standpoint.read(versions, by)
        for search in made:
            is_for_a_model = bool(self.premises and self.premises.is_read_only)
            clock, attempt = self._read_at.clock, self.token if self.nest else ""
            standpoint.searched(
                search, replace(by, clock=clock, attempt=attempt, is_for_a_model=is_for_a_model)
            )

    def _is_recorded_outside_tools(self) -> bool:
        return any(recording.is_outside_tools() for recording in list(self.mirror.recordings))

    def _see(self, unread: Collection[str]) -> tuple[Head, Versions]:
        """A foreign store has no past to read from, and past the point of no return no read is refused."""
        validates = self._mechanisms.guards_reads and not self._irrevocable
        return super()._see(unread) if validates else self._store.look(unread)

    async def _ask(self, mode: Mode, cells: Collection[str], searches: Sequence[Search] = ()) -> Answer:
        foreign, questions = self.mirror.foreign, [search.question for search in searches]
        return await foreign.ask(mode, cells, questions) if foreign and (cells or questions) else Answer({})

    async def _with_values(self, mode: Mode, stale: StaleRead) -> StaleRead:
        """The engine compared digests. People want to see values."""
        if isinstance(stale, Phantom) or stale.cell not in self.items or stale.attempts:
            return stale
        now: Items = (await self._ask(mode, [stale.cell])).items
        seen, current = (as_json(values_of(items)[stale.cell]) for items in (self.items, now))
        return StaleRead(stale.cell, seen, current, stale.writer)

    async def _await_turn(self, mode: Mode, lease: Lease) -> None:
        try:
            await await_turn(self.mirror, mode, lease, ())
        except Locked as locked:
            raise endless(locked) from None


def endless(locked: Locked) -> UsageError:
    return UsageError(
        f"waiting for the item {locked.cell!r} would never end, as {locked.holder} holds it and cannot go on "
        "meanwhile. A sync call of the store must not block the event loop; use the store's async methods. "
        "In a thread that the holder has started, use the `store` or `runtime.store` that it was passed"
    )
