"""The real primary and replicas against their two machines."""

from typing import Any

from latticework.models.machine import Step
from latticework.models.state import State
from latticework.proofs.lockstep.driver import Driver
from latticework.runtimes.errors import Finished
from latticework.runtimes.replicated import Replicated, ReplicaTransaction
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
        names: dict[OpId, OpId] = {tx._record.id: op for op, tx in self.txs.items()}
        logged = {each.id: each for each in self.memory.history()}
        latest = {cell: writers[-1] for cell, writers in self.memory._primary.writers.items()}

        def record(op: OpId, tx: ReplicaTransaction) -> Operation:
            real = logged.get(tx._record.id, tx._record)
            if not tx._is_open and real.id not in logged:
                return Operation(op, real.agent, real.read_time, 0, aborted=True)
            assert real.read_values == self.returned[op]
            return replace(real, id=op, preds=frozenset(names[pred] for pred in real.preds))

        return State(
            clock=self.memory._primary.applied,
            ops=Map({op: record(op, tx) for op, tx in self.txs.items()}),
            open=frozenset(op for op, tx in self.txs.items() if tx._is_open),
            log=frozenset(names[each] for each in logged),
            memory=Map({cell: writer.write_values[cell] for cell, writer in latest.items()}),
            writer=Map({cell: names[writer.id] for cell, writer in latest.items()}),
            applied=Map({name: copy.applied for name, copy in self.memory._replicas.items() if copy.applied}),
        )
