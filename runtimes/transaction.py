"""One attempt at an operation: it reads, generates, and then commits or is abandoned."""

from collections.abc import Callable, Collection, Coroutine, Iterable
from functools import partial
from threading import RLock
from typing import TYPE_CHECKING, Any, Literal

from latticework.runtimes import log, reducers
from latticework.runtimes.core import causality, cells, pins, validation
from latticework.runtimes.effects import Effect, Effects
from latticework.runtimes.errors import Conflict, Finished, OutcomeUnknown, StoreError
from latticework.runtimes.leases import Lease
from latticework.runtimes.records import Entry, Head, Version, Versions
from latticework.runtimes.reducers import Reducer
from latticework.runtimes.registry import require_tool
from latticework.runtimes.tokens import new_token
from latticework.runtimes.values import decode, encode, require_name
from latticework.runtimes.waiting import off_loop
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY, replace

if TYPE_CHECKING:
    from latticework.runtimes.runtime import Runtime

Status = Literal["open", "committed", "abandoned", "in doubt"]


class Transaction:
    """A step that raises a `Conflict` has changed nothing, and no step waits for another operation."""

    def __init__(self, runtime: "Runtime", agent: str, lease: Lease | None = None) -> None:
        self.agent = agent
        self.token = lease.token if lease else new_token()
        self.id: int | None = None  # in the history, once it is there
        self.status: Status = "open"
        self.attempt = 1  # which of `run`'s attempts this is
        self.conflict: Conflict | None = None  # what ended the attempt before
        self._runtime, self._store, self._mechanisms = runtime, runtime.store, runtime.mechanisms
        self._lease = lease
        self._lock = RLock()
        self._reads: dict[str, Version] = {}
        self._writes: dict[str, str] = {}
        self._contributions: dict[str, tuple[tuple[Reducer, str], ...]] = {}
        self._inherited: Versions = EMPTY  # what a sandbox read, if this is its merge
        self._planned: tuple[str, ...] = ()
        self._effects: Effects | None = None
        self._cancelled = False
        self._begun = self._read_at = self._store.head()

    def read(self, cell: str) -> Any:
        """The cell's value, with this operation's own writes; None if it is unwritten."""
        require_name(cell, "a cell")
        with self._lock:
            self._require_open()
            if cell not in self._reads and cell not in self._writes:
                self._fetch((cell,))
            return decode(self._writes[cell] if cell in self._writes else self._reads[cell].value)

    def read_many(self, cells: Iterable[str]) -> dict[str, Any]:
        """Several cells in one step."""
        names = cell_names(cells)
        with self._lock:
            self._require_open()
            if unread := [cell for cell in names if cell not in self._reads and cell not in self._writes]:
                self._fetch(unread)
            return {cell: self.read(cell) for cell in names}

    async def aread(self, cell: str) -> Any:
        return await off_loop(self._store, partial(self.read, cell))

    def write(self, cell: str, value: Any) -> None:
        """Sets the cell at the commit, to a copy of the value as it is now."""
        require_name(cell, "a cell")
        with self._lock:
            self._require_open()
            self._writes[cell] = encode(value)
            if cell in self._contributions:
                del self._contributions[cell]

    def reduce(self, cell: str, reducer: Reducer, contribution: Any) -> None:
        """Sets the cell to `reducer(value, contribution)` at the commit, so that it cannot go stale."""
        require_name(cell, "a cell")
        pending = (reducer, encode(contribution))
        with self._lock:
            self._require_open()
            if cell in self._reads or cell in self._writes:
                self._writes[cell] = reducers.fold(encode(self.read(cell)), [pending])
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
        return self._runtime.tools.named_by(self._begun.registry)

    def plan(self, name: str) -> str:
        """Notes that the work relies on this tool. L4 commits only if it is still on offer, unchanged."""
        with self._lock:
            self._require_open()
            tool = require_tool(name, self.tools)
            if tool not in self._planned:
                self._planned += (tool,)
            return tool

    def issue(self, name: str, action: Callable[[], Any]) -> Effect:
        """Gives an effect the next place in issue order. Nothing happens until it is performed."""
        require_name(name, "an effect")
        with self._lock:
            self._require_open()
            return self._own_effects().issue(name, action)

    def call(self, tool: str, /, *args: Any, **kwargs: Any) -> Any:
        """Plans the tool, and performs a call of it as an effect."""
        return self._issue_call(tool, args, kwargs).perform()

    def acall(self, tool: str, /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
        """Like `call`. The effect is issued now, not when it is awaited, so `gather` keeps the order."""
        return self._issue_call(tool, args, kwargs).aperform()

    def renew(self) -> None:
        """Starts the lease afresh, if the operation holds any cell."""
        with self._lock:
            self._require_open()
            if self._lease:
                self._lease.renew()

    def commit(self) -> int:
        """Makes the writes visible, all at once, and returns the operation's id."""
        with self._lock:
            self._require_open()
            if self._effects is None:
                return self._commit()
            with self._effects.lock:
                if self._effects.running:
                    effect = self._effects.io[self._effects.running[0]]
                    raise UsageError(f"effect {effect} is still under way; wait for it before committing")
                return self._commit()

    async def acommit(self) -> int:
        return await off_loop(self._store, self.commit, self._cancel)

    def abandon(self) -> None:
        """Ends the attempt without its writes. It is logged, as aborted, only if an effect landed."""
        with self._lock:
            self._require_open()
            self._end("abandoned")
            if self._leaves_a_trace():
                with self._store.atomic():
                    entry = self._log_abandoned()
                    if self._lease:
                        self._lease.release()
                    self._on_abandon(entry)
                self.id = entry.id if entry else None

    async def aabandon(self) -> None:
        await off_loop(self._store, self.abandon)

    def _on_commit(self, entry: Entry) -> None:
        """For subclasses: runs last in the commit's atomic section. Raising undoes the commit."""

    def _on_abandon(self, entry: Entry | None) -> None:
        """For subclasses: runs last in the atomic section of an abandon that `_leaves_a_trace`."""

    def _leaves_a_trace(self) -> bool:
        return bool(self._lease or (self._effects and self._effects.co))

    def _require_open(self) -> None:
        if self.status != "open":
            raise Finished(f"this transaction of {self.agent} is {self.status}; begin a new one")

    def _end(self, status: Status) -> None:
        self.status = status
        if self._effects:
            self._effects.close()

    def _cancel(self) -> None:
        self._cancelled = True

    def _own_effects(self) -> Effects:
        self._effects = self._effects or Effects(self._mechanisms.orders_effects, self._runtime.lease)
        return self._effects

    def _issue_call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Effect:
        tool, registry = self.plan(name), self._runtime.tools
        if self._mechanisms.pins_tools and (conflict := pins.refuse([tool], registry.offered())):
            raise conflict
        return self.issue(pins.name_of(tool), partial(registry.function(tool), *args, **kwargs))

    def _new_lease(self) -> Lease:
        return self._lease or self._runtime.new_lease(self.token, self.agent)

    def _fetch(self, unread: Collection[str]) -> None:
        if self._mechanisms.locks:
            lease = self._new_lease()
            with self._store.atomic():
                if self._lease:
                    lease.require()
                lease.require_free(unread)
                lease.join(unread)
                read_at, versions = self._see(unread)
            self._lease = lease
        elif self._reads:
            read_at, versions = self._see(unread)
        else:
            read_at, versions = self._store.look(unread)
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
        time = self._read_at.clock
        return self._read_at, {cell: log.as_of(self._store, cell, current[cell], time) for cell in unread}

    def _commit(self) -> int:
        store, written = self._store, False
        try:
            with store.atomic():
                if self._cancelled:
                    raise Finished(f"this transaction of {self.agent} was cancelled")
                head, current = store.look(
                    self.touched() if self._contributions else self._reads | self._writes
                )
                if self._lease:
                    self._lease.require()
                for version in current.values():
                    if version.line:
                        current = self._claim_writes()
                        break
                if head != self._begun or self._inherited:  # otherwise nothing can have gone stale
                    self._validate(head, current)
                entry = self._entry(head, current)
                store.append(entry)
                for cell, value in entry.writes.items():
                    store.put_cell(cell, cells.assigned(current[cell], value, entry.id, self.agent, False))
                if self._lease:
                    self._lease.release()
                self._on_commit(entry)
                written = True
        except OutcomeUnknown as error:
            error.token, error.read_time = self.token, self._read_at.clock
            self._end("in doubt")
            raise
        except BaseException as error:
            if written and not isinstance(error, StoreError):  # from a signal, such as Ctrl-C
                error.add_note("This interrupted a commit, which may or may not have happened.")
                self._end("in doubt")
            raise
        self.id = entry.id
        self._end("committed")
        return entry.id

    def _claim_writes(self) -> dict[str, Version]:
        """A writer needs the lock too. Returns the cells anew, as an eviction changes their lines."""
        self._new_lease().require_free([*self._writes, *self._contributions])
        return self._store.look(self.touched())[1]

    def _validate(self, head: Head, current: Versions) -> None:
        mechanisms, reads = self._mechanisms, self._reads
        conflict: Conflict | None
        conflict = validation.refuse_commit(mechanisms, reads, self._writes or self._contributions, current)
        if mechanisms.tracks_preds:
            for seen in (reads, self._inherited):
                conflict = conflict or causality.refuse_commit(seen, current, self._store.entry)
        if mechanisms.pins_tools and self._planned:
            conflict = conflict or pins.refuse(self._planned, self._runtime.tools.named_by(head.registry))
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
            tool = pins.recorded(self._planned, self._runtime.tools.named_by(head.registry))
        entry = Entry(
            head.clock + 1, self.token, self.agent, read_time, values, writes, replaced, tuple(preds),
            tool, self._begun.registry, head.registry,
        )  # fmt: skip
        return _with_effects(entry, self._effects) if self._effects else entry

    def _log_abandoned(self) -> Entry | None:
        if not (self._effects and self._effects.co):
            return None
        id = self._store.head().clock + 1
        entry = _with_effects(
            Entry(id, self.token, self.agent, self._read_at.clock, aborted=True), self._effects
        )
        self._store.append(entry)
        return entry


def _with_effects(entry: Entry, effects: Effects) -> Entry:
    return replace(entry, io=tuple(effects.io), co=tuple(effects.co), compensated=tuple(effects.compensated))


def cell_names(cells: Iterable[str]) -> list[str]:
    if isinstance(cells, str):
        raise UsageError(f"cells are given as a list, as in [{cells!r}]")
    names = list(cells)
    for name in names:
        require_name(name, "a cell")
    return list(dict.fromkeys(names))
