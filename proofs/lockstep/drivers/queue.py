"""The real queue against its machine. Only under `locking` do running operations also take locks."""

from latticework.models.machine import Step
from latticework.models.remedies.queue import Queue
from latticework.proofs.driver import Driver
from latticework.proofs.lockstep.timekeeper import LEASE, Timekeeper
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, Finished
from latticework.runtimes.runtime import Runtime
from latticework.spec.immutable import Map
from latticework.spec.sorts import Cell, OpId


class QueueDriver(Driver):
    refusals = (Conflict, Finished)

    def __init__(self, url: str | None, runtime: str = "locking", reduces: bool = False) -> None:
        self.clock, self.reduces = Timekeeper(), reduces
        self.runtime = Runtime(runtime, url, lease=LEASE, clock=self.clock)
        self.places: dict[OpId, Lease] = {}
        self.waiting: set[OpId] = set()
        self.txs: dict[OpId, Transaction] = {}

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        return step.action != "expire" and guard in ("has_its_lease", "is_first", "is_free")

    def enqueue(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.places[op] = self.runtime.enqueue("agent", cells)
        self.waiting.add(op)

    def start(self, op: OpId) -> None:
        self.txs[op] = self.runtime.begin("agent", place=self.places[op])
        self.waiting.remove(op)

    def lock(self, op: OpId, cell: Cell) -> None:
        self.txs[op]._reads.clear()  # a read that is repeated asks for no lock, and values play no part here
        self.txs[op].read(cell)

    def commit(self, op: OpId, cell: Cell) -> None:
        try:
            (self.txs[op].add if self.reduces else self.txs[op].write)(cell, int(op))
            self.txs[op].commit()
        finally:
            self.txs[op]._writes.clear()  # in the machine, the write belongs to the step
            self.txs[op]._contributions.clear()

    def leave(self, op: OpId) -> None:
        if op in self.txs:
            self.txs[op].abandon()
        else:
            self.places[op].release()
            self.waiting.remove(op)

    def expire(self, op: OpId) -> None:
        live = self.clock.live(self.runtime.store) - {self.places[op].token}
        self.clock.outlast(place for place in self.places.values() if place.token in live)
        if not self.runtime.mechanisms.locks:  # then a lease ends only when someone evicts its holder
            with self.runtime.store.atomic():
                self.runtime.claims.evict(self.places[op].token)

    def abstract(self) -> Queue:
        store = self.runtime.store
        ops = {place.token: op for op, place in self.places.items()}
        running = frozenset(op for op, tx in self.txs.items() if tx.status == "open")
        with store.snapshot():
            committed = frozenset(ops[entry.token] for entry in store.entries())
        lines = {cell: [ops[token] for token in line] for cell, line in self.clock.lines(store).items()}
        leased = [ops[token] for token in self.clock.live(store)]
        cells = {op: frozenset(cell for cell in lines if op in lines[cell]) for op in leased}
        ahead = {
            op: frozenset(other for cell in cells[op] for other in lines[cell][: lines[cell].index(op)])
            for op in leased
        }
        return Queue(
            arrivals=len(self.places),
            ticket=Map({op: number for number, op in enumerate(self.places)}),
            cells=Map(cells),
            ahead=Map(ahead),
            waiting=frozenset(self.waiting),
            running=running,
            committed=committed,
        )
