"""One attempt at an operation, as the store sees it. Each step is atomic, and none waits for another."""

from collections.abc import Collection, Mapping

from latticework.runtimes import reducers
from latticework.runtimes.core import causality, cells, flagging, overlaps, pins, validation
from latticework.runtimes.engine import promise, texts
from latticework.runtimes.engine.access import Access, Seen
from latticework.runtimes.engine.draft import Status
from latticework.runtimes.engine.effects import Effects
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.flags import Flag
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.registry import require_tool
from latticework.runtimes.errors import Conflict, Finished, OutcomeUnknown, StoreError, note
from latticework.runtimes.records import Entry, Head, Versions
from latticework.runtimes.waiting.owners import Owner
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY, replace


class Attempt(Access):
    """A step that raises a `Conflict` has changed nothing."""

    _replayed: Mapping[str, str] = EMPTY  # the calls that were given recorded results, and their keys
    _raised: Collection[Flag] = ()  # by its commit

    def __init__(self, engine: Engine, agent: str, lease: Lease | None = None) -> None:
        Access.__init__(self, engine, agent, lease)
        self.id: int | None = None  # in the history, once it is there
        self._planned: tuple[str, ...] = ()
        self._effects: Effects | None = None
        self._cancelled = False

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

    # The point of no return

    def _pass_the_point_of_no_return(self) -> None:
        """Before each effect: takes the cells that it has touched, validates, and puts itself on record."""
        with self._lock:
            self._require_open()
            texts.require_room(self._reads, self._writes)  # now, and not once the effect has gone
            io, co = self._on_record()
            lease = self._new_lease()
            try:
                with self._store.atomic():
                    lease = self._held() or lease
                    head, current = self._look_again(self._reads)
                    promise.write_with(self._store, head, self._mechanisms)
                    self._require_readable(current)
                    self._validate(head, current)
                    lease.take(self._to_take())
                    claim = replace(lease.require(), read_time=self._read_at.clock, io=io, co=co)
                    lease.save(replace(claim, stage="irrevocable"))
            except OutcomeUnknown:
                self._lease = lease  # so that its abandon lets go of whatever it has taken
                raise
            self._lease, self._irrevocable = lease, True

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
            wanted = {*self._reads, *self._writes, *self._contributions}
            if lengths := self._read_at.prefix_lengths:
                wanted |= overlaps.lines_over(self._to_write(), lengths)
            with store.atomic(wanted):
                if self._cancelled:
                    raise Finished(f"this transaction of {self.agent} was cancelled")
                lease = self._lease and self._held()
                head, current = self._look_to_write(wanted, lease, waiter)
                promise.write_with(store, head, self._mechanisms)
                if self._may_be_stale(head):
                    self._validate(head, current)
                if self._effects:
                    self._hear_of_findings(self._effects)
                entry, writes = self._entry(head, current)
                store.append(entry)
                for cell, value in writes.items():
                    store.put_cell(cell, cells.assigned(current[cell], value, entry.id, self.agent, False))
                if lease:
                    lease.release()
                if self._mechanisms.flags:
                    self._raised = self._engine.flags.on_commit(entry, self._reads, writes, self._relied_on())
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

    def _hear_of_findings(self, effects: Effects) -> None:
        """A doubt about one of its calls may have ended while it ran. That is written on its claim."""
        if effects.unanswered and (claim := self._engine.claims.of(self.token)):
            effects.hear_of(claim.effect_keys)

    def _relied_on(self) -> Mapping[str, str]:
        """The calls, with their keys, that need watching although it has not seen them land."""
        doubts = self._effects.unanswered if self._effects else {}
        return (
            {**self._replayed, **{label: key for key, label in doubts.items()}} if doubts else self._replayed
        )

    def _look_to_write(self, wanted: Collection[str], lease: Lease | None, waiter: Owner | None) -> Seen:
        """A writer needs the lock too. One look shows that nobody is in any line, as is usual."""
        head, current = self._look_again(wanted)
        if head.prefix_lengths != self._read_at.prefix_lengths or any(each.line for each in current.values()):
            (lease or self._new_lease()).require_free(self._to_write(), waiter)
            return self._look_again(wanted)  # an eviction changes both
        return head, current

    def _on_commit(self, entry: Entry) -> None:
        """For subclasses: runs last in the commit's atomic section. Raising undoes the commit."""

    def _may_be_stale(self, head: Head) -> bool:
        return head != self._begun or bool(self._inherited)

    def _validate(self, head: Head, current: Versions) -> None:
        mechanisms, reads = self._mechanisms, self._reads
        seen, writes = self._searches.seen(reads, current), self._writes or self._contributions
        if stale := validation.refuse_commit(mechanisms, seen, writes, current):
            raise self._searches.explained(stale, reads)
        conflict: Conflict | None = None
        if mechanisms.tracks_preds:
            for seen in self._sources():
                conflict = conflict or causality.refuse_commit(seen, current, self._store.entry)
        if mechanisms.pins_tools and self._planned:
            conflict = conflict or pins.refuse(self._planned, self._engine.tools.named_by(head.registry))
        if conflict:
            raise conflict

    def _entry(self, head: Head, current: Versions) -> tuple[Entry, Mapping[str, str]]:
        """What to log, and the values to write."""
        reads, writes, read_time = self._reads, self._writes, self._read_at.clock
        if self._contributions:
            pending = self._contributions.items()
            writes = writes | {cell: reducers.fold(current[cell].value, each) for cell, each in pending}
            # A reducer reads at the instant of the commit, which a stale operation cannot be said to do.
            if validation.differing(self._searches.seen(reads, current), current) is None:
                reads, read_time = reads | {cell: current[cell] for cell in self._contributions}, head.clock
        values, logged = texts.abridged(head, reads, writes, current)
        preds, replaced = set(), {}  # plain loops, as a comprehension costs a call
        for version in reads.values():
            preds.add(version.writer)
        for seen in self._inherited:
            preds.update(version.writer for version in seen.values())
        if self._searches.prefixes:  # a delete that is compacted can never be retracted
            preds.update(
                each.writer for each in self._searches.emptied.values() if each.writer > head.horizon
            )
        basis = self._basis
        if basis is None and self._mechanisms.flags:
            basis = flagging.default_basis(reads, writes)
        for cell in writes:
            replaced[cell] = current[cell].writer
        preds.discard(0)
        tool = None
        if self._planned:
            tool = pins.recorded(self._planned, self._engine.tools.named_by(head.registry))
        entry = Entry(
            head.clock + 1, self.token, self.agent, read_time, values, logged, replaced, tuple(preds),
            tool, self._begun.registry, head.registry, searched=self._searches.prefixes, basis=basis,
        )  # fmt: skip
        effects = self._effects
        return effects.logged(entry) if effects else entry, writes

    def _abandon(self) -> None:
        """It is logged, as aborted, only if an effect landed."""
        with self._lock:
            self._require_open()
            self._end("abandoned")
            lease, effects, id = self._lease, self._effects, None
            if lease or (effects and effects.co):
                with self._store.atomic():
                    if effects:
                        self._hear_of_findings(effects)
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
