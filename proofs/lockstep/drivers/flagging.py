"""The real `flagging` against its machine. The history, the flags and the listeners must all agree."""

from typing import Any

from latticework.models.protocols.flagging import FLAGGING
from latticework.models.state import State
from latticework.proofs.lockstep.drivers.protocols import RuntimeDriver
from latticework.runtimes.engine.flags import Flag
from latticework.spec.immutable import Map, replace
from latticework.spec.sorts import Cell, OpId, Value


class FlaggingDriver(RuntimeDriver):
    def __init__(self, url: str | None = None) -> None:
        super().__init__(FLAGGING, url)
        self.told: list[Flag] = []
        self.runtime.on_flag(self.told.append)

    def commit(self, op: OpId, writes: Map[Cell, Value]) -> None:
        """The machine's basis is named, unless it is the one that the runtime is to choose by itself."""
        tx = self.txs[op]
        named = tx._basis
        is_default = set(named or ()) == self.returned[op].keys() - writes.keys()
        tx._basis = None if is_default else named or ()
        try:
            super().commit(op, writes)
        finally:
            tx._basis = named

    def abstract(self) -> State:
        state: Any = super().abstract()
        names = {tx.id: op for op, tx in self.txs.items()}
        ledger = frozenset(op for op, record in state.ops.items() if record.flagged)
        listed = [
            (names[flag.operation], flag.cell, flag.seen, flag.current) for flag in self.runtime.flagged()
        ]
        due = [
            (op, flag.cell, state.ops[op].read_values[flag.cell], state.memory[flag.cell])
            for flag in sorted(self.told, key=lambda flag: (flag.operation, flag.cell))
            for op in [names[flag.operation]]
        ]
        if listed != due or {op for op, *_ in listed} != ledger:
            ledger |= {"unknown"}  # which no state of the machine has
        ops = Map({op: replace(record, flagged=False) for op, record in state.ops.items()})
        return replace(state, ops=ops, ledger=ledger)  # type: ignore[no-any-return]
