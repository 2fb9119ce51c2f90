"""An operation on a foreign store. Its write to that store is its point of no return."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any, TypeVar

from latticework.runtimes.adapters.mirror import Items, Mirror, digests_of, values_of
from latticework.runtimes.adapters.premises import premises_on
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.queueing import await_turn
from latticework.runtimes.engine.retrying import retry
from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, Locked, StaleRead
from latticework.runtimes.recording.recording import Recording
from latticework.runtimes.recording.values import as_json
from latticework.runtimes.records import Entry, Head, Versions
from latticework.runtimes.tokens import new_token
from latticework.runtimes.waiting import owners
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY

T = TypeVar("T")
Query = Callable[[], Awaitable[tuple[T, Items]]]  # asks the store, and gives its answer and the items in that


class MirrorTransaction(Transaction):
    """As it is, it validates nothing of its own: it serves one get or put that is not guarded."""

    sealed = False  # its puts are final
    _relied: Versions = EMPTY  # the premises of the tool call that it is part of

    def __init__(self, mirror: Mirror, agent: str, lease: Lease | None = None) -> None:
        super().__init__(mirror, agent, lease)
        self.mirror = mirror
        self.items: dict[str, Any] = {}  # as first read
        self.puts: dict[str, Any] = {}

    async def get(self, mode: Mode, query: Query[T], prefixes: tuple[str, ...] = ()) -> T:
        """Reads the items in the store's answer. `prefixes` are those under which it searches."""
        try:
            return await self._look(mode, query, self._add_reads, prefixes)
        except StaleRead as stale:
            raise await self._with_values(mode, stale) from None

    def put(self, puts: Items) -> bool:
        """Keeps the puts for the commit, unless it is too late for that."""
        with self._lock:
            if not self.sealed:
                self._require_open()
                self.puts.update(puts)
                self._writes.update(digests_of(puts))
            return not self.sealed

    async def versions(self, mode: Mode, cells: Collection[str]) -> Versions:
        """Of these cells now, without reading them."""
        await self._look(mode, partial(self._refetch, mode, cells), lambda items: None)
        return self._store.look(cells)[1]

    async def finish(self, mode: Mode) -> int:
        """Takes the cells, validates, writes to the store while they are held, and commits."""
        foreign, premises = self.mirror.foreign, premises_on(self.mirror)
        if premises and self.puts:
            self._relied = premises.relied_on(self.puts, self._reads)
        try:
            relied_on, written = {*self._reads, *self._relied}, set(self.puts)
            if written:
                await self._hold(mode)
            # Asking the store again, rather than trusting the mirror, shows writers that go past it.
            await self._look(mode, partial(self._refetch, mode, relied_on), partial(self._seal, written))
            if foreign and self.puts:
                await foreign.write(mode, self.puts)
            return await super().finish(mode)
        except StaleRead as stale:
            raise await self._with_values(mode, stale) from None

    # Reading

    async def _look(
        self, mode: Mode, query: Query[T], accept: Callable[[Items], None], prefixes: tuple[str, ...] = ()
    ) -> T:
        """Accepts the items at a moment when the mirror agrees with them. Only a second try holds cells."""

        async def ask(prefixes: tuple[str, ...]) -> tuple[T, set[str]]:
            since = self._store.head().clock
            answer, items = await query()
            return answer, self._accept(items, accept, since, prefixes)

        answer, contested = await ask(prefixes)
        cells: set[str] = set()
        while contested:
            cells |= (contested - self._to_take()) if self._irrevocable else contested  # not behind itself
            lease = self.mirror.cut_in(new_token(), self.agent, cells, to_write=False)
            owners.enter(lease.token, mode.waiter)
            try:
                await _await_turn(self.mirror, mode, lease)
                answer, contested = await ask(())
            finally:
                owners.leave(lease.token, mode.waiter)
                lease.release()
        return answer

    def _accept(
        self, items: Items, accept: Callable[[Items], None], since: int, prefixes: tuple[str, ...]
    ) -> set[str]:
        found = digests_of(items)
        with self._lock, self._store.atomic():
            if contested := self.mirror.catch_up(found, since, prefixes, by=self.token):
                return contested
            try:
                accept(items)
                return set()
            except Conflict as conflict:  # raised in here, it would undo the catching up
                refusal = conflict
        raise refusal

    def _add_reads(self, items: Items) -> None:
        unread = {
            cell: item for cell, item in items.items() if cell not in self.items and cell not in self.puts
        }
        if self.status == "open" and not self.sealed:
            self._fetch(unread)
        self.items.update(unread)
        self.mirror.tell(Recording.saw, unread)

    def _see(self, unread: Collection[str]) -> tuple[Head, Versions]:
        """A foreign store has no past to read from."""
        return super()._see(unread) if self._mechanisms.guards_reads else self._store.look(unread)

    async def _refetch(self, mode: Mode, cells: Collection[str]) -> tuple[None, Items]:
        foreign = self.mirror.foreign
        return None, await foreign.fetch(mode, cells) if foreign and cells else {}

    async def _with_values(self, mode: Mode, stale: StaleRead) -> StaleRead:
        """The engine compared digests. People want to see values."""
        now = (await self._refetch(mode, [stale.cell]))[1]
        seen, current = (as_json(values_of(items)[stale.cell]) for items in (self.items, now))
        return StaleRead(stale.cell, seen, current, stale.writer)

    # Committing

    async def _hold(self, mode: Mode) -> None:
        validates, has_had_its_turn = self._mechanisms.validates_writers, self._lease is not None
        try:
            await self._become_irrevocable(mode, may_queue=validates)
        except Locked as locked:
            if validates:
                raise locked if has_had_its_turn else _endless(locked) from None
            self._lease = self.mirror.cut_in(self.token, self.agent, self._to_take(), to_write=True)
            await _await_turn(self.mirror, mode, self._lease)
            await self._become_irrevocable(mode, may_queue=False)

    def _seal(self, held_for: Collection[str], refetched: Items) -> None:
        """Validates against what the store has just said."""
        if self.puts.keys() != held_for:  # work that it did not wait for has made a put meanwhile
            self._pass_the_point_of_no_return()
        else:
            self._validate(*self._store.look(self._reads))
        self.sealed = True

    def _to_take(self) -> set[str]:
        return {*self.touched(), *self._relied}

    def _on_record(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Its effects are its puts, and are named by their cells, so that readers can wait for them."""
        return tuple(self._writes), ()

    def _validate(self, head: Head, current: Versions) -> None:
        if self._relied and (premises := premises_on(self.mirror)):
            premises.require_fresh(self._relied, self.puts, self._store.look(self._relied)[1])
        super()._validate(head, current)

    def _may_be_stale(self, head: Head) -> bool:
        """Once the store has the puts they stand, even if someone has written past the mirror meanwhile."""
        return not self._irrevocable

    def _on_commit(self, entry: Entry) -> None:
        self.mirror.drop_log()
        if premises := premises_on(self.mirror):
            premises.reads.update(self._reads)
            premises.writes.update(self._store.look(self.puts)[1])
        self.mirror.tell(Recording.wrote, self.puts)


async def get_now(mirror: Mirror, mode: Mode, agent: str, query: Query[T], prefixes: tuple[str, ...]) -> T:
    """A read outside any guard."""
    tx = MirrorTransaction(mirror, agent)
    answer = await tx.get(mode, query, prefixes)
    if premises := premises_on(mirror):
        premises.reads.update(tx._reads)
    return answer


async def put_now(mirror: Mirror, mode: Mode, agent: str, puts: Items) -> None:
    """A write outside any guard."""

    async def work(scope: Scope, tx: Any) -> None:
        tx.put(puts)

    await retry(mirror, mode, partial(MirrorTransaction, mirror), agent, work, attempts=1)


async def _await_turn(mirror: Mirror, mode: Mode, lease: Lease) -> None:
    try:
        await await_turn(mirror, mode, lease, ())
    except Locked as locked:
        raise _endless(locked) from None


def _endless(locked: Locked) -> UsageError:
    return UsageError(
        "a sync call of the store would block the event loop for ever, as a task of that loop "
        f"is using the item {locked.cell!r}; use the store's async methods"
    )
