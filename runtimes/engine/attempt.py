"""One attempt at an operation, as the store sees it. Each step is atomic, and none waits for another."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from latticework.runtimes import reducers
from latticework.runtimes.core import causality, cells, pins, validation
from latticework.runtimes.engine import log, promise
from latticework.runtimes.engine.draft import Draft, Status
from latticework.runtimes.engine.effects import Effects
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.registry import require_tool
from latticework.runtimes.errors import Conflict, Finished, OutcomeUnknown, StoreError, note
from latticework.runtimes.records import Entry, Head, Versions
from latticework.runtimes.reducers import Reducer
from latticework.runtimes.tokens import new_token
from latticework.runtimes.values import encode, require_name
from latticework.runtimes.waiting.owners import Owner
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY, replace


class Attempt(Draft):
    """A step that raises a `Conflict` has changed nothing."""

    def __init__(self, engine: Engine, agent: str, lease: Lease | None = None) -> None:
        Draft.__init__(self, agent)
        self.token = lease.token if lease else new_token()
        self._engine, self._store, self._mechanisms = engine, engine.store, engine.mechanisms
        self.id: int | None = None  # in the history, once it is there
        self._lease = lease
        self._inherited: Versions = EMPTY  # what a sandbox read, if this is its merge
        self._planned: tuple[str, ...] = ()
        self._effects: Effects | None = None
        self._irrevocable = False  # it has passed the point of no return
        self._cancelled = False
        self._contributions: dict[str, tuple[tuple[Reducer, str], ...]] = {}
        self._begun = self._read_at = self._store.head()

    def reduce(self, cell: str, reducer: Reducer, contribution: Any) -> None:
        """Sets the cell to `reducer(value, contribution)` at the commit, so that it cannot go stale."""
        require_name(cell, "a cell")
        pending = (reducer, encode(contribution))
        with self._lock:
            self._require_open()
            if cell in self._reads or cell in self._writes:
                self._writes[cell] = reducers.fold(encode(Draft.read(self, cell)), [pending])
            else:
                self._contributions[cell] = (*self._contributions.get(cell, ()), pending)

    def append(self, cell: str, item: Any) -> None:
        self.reduce(cell, reducers.append, item)

    def add(self, cell: str, amount: float) -> None:
        self.reduce(cell, reducers.add, amount)

    def inherit(self, seen: Versions) -> Versions:
        """For a merge: depends on what a sandbox saw, and reads those cells as they are now."""
        self.read_many(seen)
        self._inherited = seen
        return self._reads

    def touched(self) -> set[str]:
        """The cells that it has read or will write."""
        return {*self._reads, *self._writes, *self._contributions}

    @property
    def tools(self) -> frozenset[str]:
        """The tools that were on offer when the operation began, each as `name@signature`."""
        return self._engine.tools.named_by(self._begun.registry)

    def plan(self, name: str) -> str:
        """Notes that the work relies on this tool. L4 commits only if it is still on offer, unchanged."""
        with self._lock:
            self._require_open()
            tool = require_tool(name, self.tools)
            if tool not in self._planned:
                self._planned += (tool,)
            return tool

    def renew(self) -> None:
        """Starts the lease afresh, if the operation holds any cell."""
        with self._lock:
            self._require_open()
            if lease := self._held():
                lease.renew()

    # Reads and writes

    def _set(self, cell: str, text: str) -> None:
        self._writes[cell] = text
        if cell in self._contributions:
            del self._contributions[cell]
        if self._irrevocable and self._mechanisms.guards_reads and cell not in self._reads:
            with suppress(Conflict), self._store.atomic():  # then its next effect or its commit waits for it
                self._require_lease().take([cell])

    def _fetch(self, unread: Collection[str]) -> None:
        if self._mechanisms.locks or (self._irrevocable and self._mechanisms.guards_reads):
            with self._store.atomic():
                lease = self._held() or self._new_lease()
                lease.take(unread)
                read_at, versions = self._see(unread)
            self._lease = lease
        else:
            read_at, versions = self._see(unread)
        if self._contributions:
            for cell in self._contributions.keys() & unread:
                self._writes[cell] = reducers.fold(versions[cell].value, self._contributions[cell])
                del self._contributions[cell]
        self._read_at = read_at
        self._reads |= versions

    def _see(self, unread: Collection[str]) -> tuple[Head, Versions]:
        """All reads are as of one time. That time moves up to now if nothing read has changed."""
        head, current = self._store.look(unread)
        if not self._reads or head == self._read_at:
            return head, current
        head, current = self._store.look([*self._reads, *unread])
        if conflict := validation.refuse_read(self._mechanisms, self._reads, current):
            raise conflict
        if validation.differing(self._reads, current) is None:
            return head, {cell: current[cell] for cell in unread}
        return self._read_at, log.as_of(self._store, unread, self._read_at.clock)

    # Leases, and the point of no return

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

    def _pass_the_point_of_no_return(self) -> None:
        """Before each effect: takes the cells that it has touched, validates, and puts itself on record."""
        with self._lock:
            self._require_open()
            io, co = self._on_record()
            lease = self._new_lease()
            try:
                with self._store.atomic():
                    lease = self._held() or lease
                    head, current = self._store.look(self._reads)
                    promise.write_with(self._store, head, self._mechanisms)
                    if conflict := validation.refuse_read(self._mechanisms, self._reads, current):
                        raise conflict
                    self._validate(head, current)
                    lease.take(self._to_take())
                    claim = replace(lease.require(), read_time=self._read_at.clock, io=io, co=co)
                    lease.save(replace(claim, stage="irrevocable"))
            except OutcomeUnknown:
                self._lease = lease  # so that its abandon lets go of whatever it has taken
                raise
            self._lease, self._irrevocable = lease, True

    def _to_write(self) -> list[str]:
        return [*self._writes, *self._contributions]

    def _to_take(self) -> set[str]:
        return self.touched() if self._mechanisms.guards_reads else set()

    def _on_record(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The `io` and `co` that its claim keeps."""
        return (self._effects.issued(), self._effects.maybe_landed()) if self._effects else ((), ())

    # The end

    def _commit(self, waiter: Owner | None = None) -> int:
        """`waiter` is the thread or task that would have to wait, if a cell is held."""
        with self._lock:
            self._require_open()
            if self._effects is None:
                return self._write(waiter)
            with self._effects.lock:
                self._require_no_effect_under_way()
                return self._write(waiter)

    def _require_no_effect_under_way(self) -> None:
        if self._effects and self._effects.running:
            effect = self._effects.io[self._effects.running[0]]
            raise UsageError(f"effect {effect} is still under way; wait for it before committing")

    def _write(self, waiter: Owner | None) -> int:
        store, written = self._store, False
        try:
            with store.atomic():
                if self._cancelled:
                    raise Finished(f"this transaction of {self.agent} was cancelled")
                touched = self.touched() if self._contributions else self._reads | self._writes
                head, current = store.look(touched)
                lease = self._lease and self._held()
                for version in current.values():
                    if version.line:  # a writer needs the lock too
                        (lease or self._new_lease()).require_free(self._to_write(), waiter)
                        head, current = store.look(touched)  # an eviction changes both
                        break
                promise.write_with(store, head, self._mechanisms)
                if self._may_be_stale(head):
                    self._validate(head, current)
                entry = self._entry(head, current)
                store.append(entry)
                for cell, value in entry.writes.items():
                    store.put_cell(cell, cells.assigned(current[cell], value, entry.id, self.agent, False))
                if lease:
                    lease.release()
                self._on_commit(entry)
                written = True
        except OutcomeUnknown as error:
            error.token, error.read_time = self.token, self._read_at.clock
            self._end("in doubt")
            raise
        except BaseException as error:
            if written and not isinstance(error, StoreError):  # from a signal, such as Ctrl-C
                note(error, "This interrupted a commit, which may or may not have happened.")
                self._end("in doubt")
            raise
        self.id = entry.id
        self._end("committed")
        return entry.id

    def _on_commit(self, entry: Entry) -> None:
        """For subclasses: runs last in the commit's atomic section. Raising undoes the commit."""

    def _may_be_stale(self, head: Head) -> bool:
        return head != self._begun or bool(self._inherited)

    def _validate(self, head: Head, current: Versions) -> None:
        mechanisms, reads = self._mechanisms, self._reads
        conflict: Conflict | None
        conflict = validation.refuse_commit(mechanisms, reads, self._writes or self._contributions, current)
        if mechanisms.tracks_preds:
            for seen in (reads, self._inherited):
                conflict = conflict or causality.refuse_commit(seen, current, self._store.entry)
        if mechanisms.pins_tools and self._planned:
            conflict = conflict or pins.refuse(self._planned, self._engine.tools.named_by(head.registry))
        if conflict:
            raise conflict

    def _entry(self, head: Head, current: Versions) -> Entry:
        reads, writes, read_time = self._reads, self._writes, self._read_at.clock
        if self._contributions:
            pending = self._contributions.items()
            writes = writes | {cell: reducers.fold(current[cell].value, each) for cell, each in pending}
            # A reducer reads at the instant of the commit, which a stale operation cannot be said to do.
            if validation.differing(reads, current) is None:
                reads, read_time = reads | {cell: current[cell] for cell in self._contributions}, head.clock
        values, preds, replaced = {}, set(), {}  # plain loops, as a comprehension costs a call
        for cell, version in reads.items():
            values[cell] = version.value
            preds.add(version.writer)
        if self._inherited:
            preds.update(version.writer for version in self._inherited.values())
        for cell in writes:
            replaced[cell] = current[cell].writer
        preds.discard(0)
        tool = None
        if self._planned:
            tool = pins.recorded(self._planned, self._engine.tools.named_by(head.registry))
        entry = Entry(
            head.clock + 1, self.token, self.agent, read_time, values, writes, replaced, tuple(preds),
            tool, self._begun.registry, head.registry,
        )  # fmt: skip
        effects = self._effects
        return effects.logged(entry) if effects else entry

    def _abandon(self) -> None:
        """It is logged, as aborted, only if an effect landed."""
        with self._lock:
            self._require_open()
            self._end("abandoned")
            lease, effects, id = self._lease, self._effects, None
            if lease or (effects and effects.co):
                with self._store.atomic():
                    # Whoever evicts an irrevocable operation logs it.
                    if effects and effects.co and not (self._irrevocable and lease and lease.find() is None):
                        id = self._store.head().clock + 1
                        entry = Entry(id, self.token, self.agent, self._read_at.clock, aborted=True)
                        self._store.append(effects.logged(entry))
                    if lease:
                        lease.release()
                self.id = id

    def _end(self, status: Status) -> None:
        self.status = status
        if self._effects:
            self._effects.close()

    def _cancel(self) -> None:
        self._cancelled = True
