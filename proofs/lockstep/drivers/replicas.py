"""The real primary and replicas against their two machines."""

from typing import Any

from latticework.models.machine import Step
from latticework.models.state import State
from latticework.proofs.driver import Driver
from latticework.runtimes.errors import Finished
from latticework.runtimes.replicated import Replicated, ReplicaTransaction
from latticework.runtimes.values import decode
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import Operation
from latticework.spec.sorts import Agent, Cell, OpId, Replica, Value

REPLICAS = [f"r{n + 1}" for n in range(32)]  # as many as --bounds allows


class ReplicaDriver(Driver):
    """Steps go through the public API. The abstraction function also looks at each copy."""

    refusals = (Finished,)

    def __init__(self, read_from: Any, url: str | None) -> None:
        self.memory = Replicated(REPLICAS, read_from=read_from)
        self.txs: dict[OpId, ReplicaTransaction] = {}
        self.returned: dict[OpId, Map[Cell, Value]] = {}  # what each operation's reads gave the caller

    def close(self) -> None:
        """There is nothing outside the process."""

    def can_try(self, step: Step, guard: str) -> bool:
        if guard != "is_open" or step.args["op"] not in self.txs:
            return False
        return not step.args["writes"] and step.args["cells"] in (None, {"c1"})  # one misuse an action

    def begin(self, op: OpId, agent: Agent, cells: frozenset[Cell], tool: None, replica: Replica) -> None:
        self.txs[op], self.returned[op] = self.memory.begin(agent, replica), Map()
        self.read(op, cells)

    def read(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.returned[op] = self.returned[op] | {cell: self.txs[op].read(cell) for cell in cells}

    def commit(self, op: OpId, writes: Map[Cell, Value]) -> None:
        for cell, value in writes.items():
            self.txs[op].write(cell, value)
        self.txs[op].commit()

    def abandon(self, op: OpId) -> None:
        self.txs[op].abandon()

    def sync(self, replica: Replica) -> None:
        self.memory.sync(replica)

    def abstract(self) -> State:
        store = self.memory._primary.store
        head, current = store.look(store.names())
        ids = {op: self.memory._begun[tx.token][0] for op, tx in self.txs.items()}
        names: dict[OpId, OpId] = {id: op for op, id in ids.items()}
        writers = {tx.id: op for op, tx in self.txs.items()}
        logged = {each.id: each for each in self.memory.history()}

        def record(op: OpId, tx: ReplicaTransaction) -> Operation:
            if real := logged.get(ids[op]):
                assert real.read_values == self.returned[op]
                return replace(real, id=op, preds=frozenset(names[pred] for pred in real.preds))
            begun = Operation(op, tx.agent, tx._read_at.clock, 0)
            if tx.status != "open":
                return replace(begun, aborted=True)
            preds = frozenset(writers[seen.writer] for seen in tx._reads.values() if seen.writer)
            replica = self.memory._begun[tx.token][1]
            return replace(begun, read_values=self.returned[op], preds=preds, replica=replica)

        return State(
            clock=head.clock,
            ops=Map({op: record(op, tx) for op, tx in self.txs.items()}),
            open=frozenset(op for op, tx in self.txs.items() if tx.status == "open"),
            log=frozenset(names[each] for each in logged),
            memory=Map({cell: decode(version.value) for cell, version in current.items()}),
            writer=Map({cell: writers[version.writer] for cell, version in current.items()}),
            applied=Map({name: count for name, count in self.memory._applied.items() if count}),
        )
