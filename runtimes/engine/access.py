"""How an attempt reads, scans and writes cells before its end, and takes those that it must hold."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from latticework.runtimes import reducers
from latticework.runtimes.core import overlaps, searches, validation
from latticework.runtimes.engine import log, texts
from latticework.runtimes.engine.draft import Draft
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.errors import Conflict
from latticework.runtimes.records import Head, Versions
from latticework.runtimes.reducers import Reducer
from latticework.runtimes.tokens import new_token
from latticework.runtimes.values import distinct_names, encode, require_fits, require_name
from latticework.spec.errors import UsageError

T = TypeVar("T")
Seen = tuple[Head, Versions]


class Access(Draft):
    _basis: tuple[str, ...] | None = None  # if it has named one

    def __init__(self, engine: Engine, agent: str, lease: Lease | None) -> None:
        Draft.__init__(self, agent)
        self.token = lease.token if lease else new_token()
        self._engine, self._store, self._mechanisms = engine, engine.store, engine.mechanisms
        self._lease = lease
        self._inherited: tuple[Versions, ...] = ()  # what a sandbox read, if this is its merge
        self._irrevocable = False  # it has passed the point of no return
        self._contributions: dict[str, tuple[tuple[Reducer, str], ...]] = {}
        self._begun = self._read_at = self._store.head()

    def reduce(self, cell: str, reducer: Reducer, contribution: Any) -> None:
        """Sets the cell to `reducer(value, contribution)` at the commit, so that it cannot go stale."""
        require_name(cell, "a cell")
        pending = (reducer, encode(contribution))
        with self._lock:
            self._require_open()
            if cell in self._reads or cell in self._writes or self._searches.covers(cell):
                self._writes[cell] = reducers.fold(encode(Draft.read(self, cell)), [pending])
            else:
                self._contributions[cell] = (*self._contributions.get(cell, ()), pending)

    def append(self, cell: str, item: Any) -> None:
        self.reduce(cell, reducers.append, item)

    def add(self, cell: str, amount: float) -> None:
        self.reduce(cell, reducers.add, amount)

    def inherit(self, reads: Versions, searched: searches.Searches) -> Versions:
        """For a merge: depends on what a sandbox saw, and reads those cells and prefixes as they are now."""
        for prefix in searched.prefixes:
            self.scan(prefix)
        self.read_many(reads)
        self._inherited += searched.emptied, reads
        return self._reads

    def touched(self) -> set[str]:
        """The lines of the prefixes that it has scanned, and the other cells that it has read or written."""
        cells = {*self._reads, *self._writes, *self._contributions}
        return self._searches.lines_for(cells) if self._searches.prefixes else cells

    def rest_on(self, cells: Iterable[str]) -> None:
        """Says that its effects rest on these cells, of those that it has read, and on no others."""
        names = distinct_names(cells)
        with self._lock:
            self._require_open()
            if unseen := self._unseen(names):
                raise UsageError(f"effects rest on what was read, and {unseen[0]!r} was not; read it first")
            self._add_versions(self._searches.as_listed(cell for cell in names if cell not in self._reads))
            self._basis = tuple(dict.fromkeys((*(self._basis or ()), *names)))

    def renew(self) -> None:
        """Starts the lease afresh, if the operation holds any cell."""
        with self._lock:
            self._require_open()
            if lease := self._held():
                lease.renew()

    def _sources(self) -> tuple[Versions, ...]:
        """Their writers are its predecessors. To see that a cell is gone is to read from its delete."""
        return self._reads, self._searches.emptied, *self._inherited

    def _to_write(self) -> list[str]:
        return [*self._writes, *self._contributions]

    def _set(self, cell: str, text: str) -> None:
        if len(text) > texts.SHORT:
            require_fits([text], f"the value of {cell!r}")
        self._writes[cell] = text
        if cell in self._contributions:
            del self._contributions[cell]
        if self._irrevocable and self._mechanisms.guards_reads and self._unseen([cell]):
            with suppress(Conflict), self._store.atomic():  # then its next effect or its commit waits for it
                self._require_lease().take([cell])

    def _fetch(self, unread: Collection[str]) -> None:
        read_at, versions = self._holding(unread, self._see, unread)
        self._add_versions(self._searches.since_listed(versions) if self._searches.prefixes else versions)
        self._read_at = read_at

    def _list(self, prefix: str) -> None:
        read_at, listed = self._holding([overlaps.line_of(prefix)], self._see_under, prefix)
        self._add_listing(prefix, listed)
        self._read_at = read_at
        self._add_versions(self._searches.as_listed(self._contributions))

    def _holding(self, lines: Collection[str], see: Callable[[T], Seen], what: T) -> Seen:
        """Takes the lines in the same step, if its reads are guarded by holding them."""
        if not (self._mechanisms.locks or (self._irrevocable and self._mechanisms.guards_reads)):
            return see(what)
        with self._store.atomic():
            lease = self._held() or self._new_lease()
            lease.take(lines)
            seen = see(what)
        self._lease = lease
        return seen

    def _add_versions(self, versions: Versions) -> None:
        if self._contributions:
            for cell in self._contributions.keys() & versions.keys():
                self._writes[cell] = reducers.fold(versions[cell].value, self._contributions[cell])
                del self._contributions[cell]
        self._reads |= versions

    def _see_under(self, prefix: str) -> Seen:
        with self._store.snapshot():
            return self._see(self._unseen(self._store.names(prefix)))

    def _see(self, unread: Collection[str]) -> Seen:
        """All reads are as of one time. That time moves up to now if nothing read has changed."""
        head, versions = self._store.look(unread)
        if not (self._reads or self._searches.prefixes) or head == self._read_at:
            return head, versions
        head, current = self._look_again([*self._reads, *unread])
        seen = self._require_readable(current)
        if validation.differing(seen, current) is None:
            return head, {cell: current[cell] for cell in unread}
        return self._read_at, log.as_of(self._store, unread, self._read_at.clock)

    def _look_again(self, cells: Collection[str]) -> Seen:
        """The cells and all that is under the prefixes that it has scanned, as of one moment."""
        if not self._searches.prefixes:
            return self._store.look(cells)
        with self._store.snapshot():
            under = [self._store.under(prefix)[1] for prefix in self._searches.prefixes]
            listed = {cell: version for each in under for cell, version in each.items()}
            head, others = self._store.look([cell for cell in cells if cell not in listed])
        return head, {**listed, **others}

    def _require_readable(self, current: Versions) -> Versions:
        seen = self._searches.seen(self._reads, current)
        if conflict := validation.refuse_read(self._mechanisms, seen, current):
            raise self._searches.explained(conflict, self._reads)
        return seen

    # Leases

    def _new_lease(self) -> Lease:
        return self._engine.new_lease(self.token, self.agent, automatic=True)

    def _held(self) -> Lease | None:
        """Its lease, which must still count. Without one that it never asked for, it just goes on."""
        lease = self._lease
        if lease and lease.automatic and not self._irrevocable and lease.find() is None:
            lease = self._lease = None
        if lease:
            lease.require()
        return lease

    def _require_lease(self) -> Lease:
        lease = self._held()
        assert lease is not None, "an irrevocable operation has one"
        return lease
