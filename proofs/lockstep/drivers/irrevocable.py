"""The real point of no return against its machine, on the default runtime."""

from latticework.models.machine import Step
from latticework.models.remedies.irrevocable import Irrevocable
from latticework.proofs.driver import Driver
from latticework.proofs.lockstep.timekeeper import LEASE, Timekeeper
from latticework.runtimes.engine.leases import CLAIMS, Lease
from latticework.runtimes.engine.places import whole_line
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict
from latticework.runtimes.records import Claim
from latticework.runtimes.runtime import Runtime
from latticework.spec.immutable import Map
from latticework.spec.sorts import Cell, OpId

_TRIED = ("is_not_evicted", "can_take_it", "can_take_its_cells", "can_write", "is_fresh", "spares_holders")


class IrrevocableDriver(Driver):
    refusals = (Conflict,)

    def __init__(self, url: str | None) -> None:
        self.clock = Timekeeper()
        self.runtime = Runtime(url=url, lease=LEASE, clock=self.clock)
        self.called: set[OpId] = set()  # as the tool has seen it
        self.runtime.tools.offer("charge", self.called.add, signature="1")
        self.txs: dict[OpId, Transaction] = {}
        self.places: dict[Cell, Lease] = {}
        self.last: Transaction | None = None

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        return guard in _TRIED

    def begin(self, op: OpId) -> None:
        self.txs[op] = self.runtime.begin(str(op))

    def read(self, op: OpId, cell: Cell) -> None:
        self.txs[op].read(cell)

    def write(self, op: OpId, cell: Cell) -> None:
        self.txs[op].write(cell, op)

    def call(self, op: OpId) -> None:
        self.txs[op].call("charge", op)

    def commit(self, op: OpId) -> None:
        self.txs[op].commit()
        self.last = self.txs[op]

    def abandon(self, op: OpId) -> None:
        self.txs[op].abandon()

    def expire(self, op: OpId) -> None:
        store = self.runtime.store
        live = self.clock.live(store) - {self.txs[op].token}
        leases = [*self.places.values(), *(tx._lease for tx in self.txs.values() if tx._lease)]
        self.clock.outlast(lease for lease in leases if lease.token in live)
        with store.atomic():
            self.runtime.claims.without_expired(store.names(), but="")

    def retract(self) -> None:
        assert self.last and self.last.id
        self.runtime._retract_now(self.last.id)  # without the wait
        self.last = None

    def enqueue(self, cell: Cell) -> None:
        self.places[cell] = self.runtime.enqueue("waiter", [cell])

    def abstract(self) -> Irrevocable:
        store, txs = self.runtime.store, self.txs
        current, history = store.look(store.names())[1], self.runtime.history()
        running = {op: tx for op, tx in txs.items() if tx.status == "open"}
        claims = dict(store.scan(CLAIMS, kind=Claim))
        firsts = {cell: version.line[0] for cell, version in current.items() if version.line}
        logged = [int(operation.agent) for operation in history if operation.co]
        assert len(logged) == len(set(logged)), "an operation is logged twice"

        def is_stale(tx: Transaction) -> bool:
            now = store.look(tx._reads)[1]
            return any(now[cell].changes != seen.changes for cell, seen in tx._reads.items())

        return Irrevocable(
            reads=Map({op: frozenset(tx._reads) for op, tx in txs.items()}),
            writes=Map({op: frozenset(tx._writes) for op, tx in txs.items()}),
            running=frozenset(running),
            stale=frozenset(op for op, tx in running.items() if is_stale(tx)),
            called=frozenset(self.called),
            held=Map(
                {
                    op: frozenset(cell for cell in firsts if firsts[cell] == tx.token)
                    for op, tx in txs.items()
                    if tx.token in claims and claims[tx.token].co
                }
            ),
            awaited=frozenset(
                cell for cell, place in self.places.items() if place.token in whole_line(store, cell)
            ),
            committed=frozenset(op for op, tx in txs.items() if tx.status == "committed"),
            logged=frozenset(logged),
            retractable=frozenset(self.last._writes if self.last else ()),
        )
