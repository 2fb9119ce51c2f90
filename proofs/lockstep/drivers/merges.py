"""Real reducers and sandboxes against their machines."""

from copy import copy

from latticework.models.machine import Machine, Step
from latticework.models.remedies.reducer import Contents, Reducing
from latticework.models.remedies.sandbox import Sandboxing
from latticework.proofs.driver import Driver
from latticework.proofs.lockstep.timekeeper import Timekeeper
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Finished, MergeConflict
from latticework.runtimes.reducers import merge_appends
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.sandbox import Sandbox
from latticework.spec.immutable import Map, replace
from latticework.spec.sorts import Cell, OpId


class MergeDriver(Driver):
    refusals = (MergeConflict, Finished)  # a `Conflict` would mean a retry, so it counts as a fault

    def __init__(self, machine: Machine, url: str | None, runtime: str = "L4") -> None:
        self.runtime = Runtime(runtime, url, clock=Timekeeper())
        self.initial: Reducing = machine.initial
        self.cells: dict[OpId, frozenset[Cell]] = {}
        self.txs: dict[OpId, Transaction] = {}
        self.sandboxes: dict[OpId, Sandbox] = {}

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        owners = self.sandboxes if step.action == "merge" else self.txs
        return guard != "is_a_contribution" and step.args["op"] in owners

    def contribute(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.cells[op], self.txs[op] = cells, self.runtime.begin(str(op))
        for cell in cells:
            self.txs[op].append(cell, op)

    def commit(self, op: OpId) -> None:
        self.txs[op].commit()

    def abandon(self, op: OpId) -> None:
        self.txs[op].abandon()

    def fork(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.cells[op], self.sandboxes[op] = cells, self.runtime.fork(str(op))
        for cell in cells:
            self.sandboxes[op].write(cell, [*(self.sandboxes[op].read(cell) or []), op])

    def merge(self, op: OpId, reduced: frozenset[Cell]) -> None:
        self.sandboxes[op].merge(dict.fromkeys(reduced, merge_appends))

    def abstract(self) -> Reducing:
        memory = Map({cell: _owners(items) for cell, items in self.runtime.state().items()})
        committed = frozenset[OpId](int(operation.agent) for operation in self.runtime.history())
        running = frozenset(op for op, tx in self.txs.items() if tx.status == "open")
        state = replace(self.initial, memory=memory, cells=Map(self.cells), open=running, committed=committed)
        if not isinstance(state, Sandboxing):
            return state
        return replace(
            state, base=Map({op: self._base(op, memory) for op in self.sandboxes.keys() - committed})
        )

    def _base(self, op: OpId, cells: Contents) -> Contents:
        """What the sandbox sees, less its own items. A read marks a cell as touched, so a copy does it."""
        sandbox = copy(self.sandboxes[op])
        sandbox._reads = dict(sandbox._reads)
        seen = {cell: _owners(sandbox.read(cell) or []) - {op} for cell in cells}
        return Map({cell: items for cell, items in seen.items() if items})


def _owners(items: list[OpId]) -> frozenset[OpId]:
    """An item that is there twice has no counterpart in the machine, so it shows as a difference."""
    return frozenset(item if items.count(item) == 1 else f"{item} twice" for item in items)
