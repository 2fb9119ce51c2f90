"""The real `gated` against its row's machine: memory, registry and effects, with calls that do not fail."""

from functools import partial
from typing import Any

from latticework.models.machine import Step
from latticework.models.protocols.gated import GATED
from latticework.models.state import State
from latticework.proofs.lockstep.drivers.protocols import RuntimeDriver
from latticework.runtimes.gated import GatedRuntime, GatedTransaction, retraction
from latticework.runtimes.gated.ledger import Item
from latticework.runtimes.gated.outbox import RETRACTING
from latticework.runtimes.values import encode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map, replace
from latticework.spec.sorts import Cell, OpId, Position, Value


class GatedDriver(RuntimeDriver):
    """A commit, an abort and a retraction are each taken apart, so that every call of a tool is a step."""

    runtime: GatedRuntime
    txs: dict[OpId, GatedTransaction]  # type: ignore[assignment]

    def __init__(self, url: str | None = None) -> None:
        super().__init__(GATED, url)
        self.declared: dict[OpId, frozenset[Position]] = {}
        self.undone: dict[OpId, tuple[Position, ...]] = {}
        self.tool = ""

    def can_try(self, step: Step, guard: str) -> bool:
        if step.action in ("land", "compensate"):
            tx = self.txs.get(step.args["op"])
            # Asking for an undo is how the driver starts an abort, which no open transaction refuses.
            return bool(tx and tx._worker) and (step.action == "land" or guard != "can_be_undone")
        if step.action == "recall":
            return guard == "can_be_taken_back"
        if (
            step.action == "declare"
            or guard == "is_undone"
            or (step.action, guard) == ("issue", "goes_forward")
        ):
            return False
        return super().can_try(step, guard)

    def declare(self, op: OpId, effect: Position) -> None:
        if not self.tool:
            offered = self.runtime.tools.offered()
            self.tool = self.runtime.declare("book", self._act, "reversible", undo=self._undo)
            self.runtime.tools.replace(offered)  # the machine's `offer` steps alone say what is on offer
        self.declared[op] = self.declared.get(op, frozenset()) | {effect}

    def issue(self, op: OpId, effect: Position) -> None:
        tx = self.txs[op]
        if effect in self.declared.get(op, ()):
            item = Item(effect, "book", self.tool, encode([[op, effect], {}]), "reversible", undoable=True)
            enter = partial(tx._enter, item, [])
            tx._issue("book", lambda mode, position: mode.step(enter)).perform(block=False)
        else:
            tx.issue("send", partial(self._act, op, effect)).perform(block=False)

    def commit(self, op: OpId, writes: Map[Cell, Value]) -> None:
        tx = self.txs[op]
        try:
            for cell, value in writes.items():
                tx.write(cell, value)
            tx._commit()  # without the release
        finally:
            tx._writes.clear()

    def recall(self, ids: frozenset[OpId]) -> None:
        retraction.recall(self.runtime, min(self.txs[op].id or 0 for op in ids))

    def land(self, op: OpId, effect: Position) -> None:
        callables = dict(self.runtime.outbox.callables)
        try:
            with self.runtime.store.atomic():
                self._drop_before(op, effect)
                self._make_call(op, "send", effect)
        finally:  # the drops of a refused step are rolled back, but the store does not hold these
            self.runtime.outbox.callables = callables

    def compensate(self, op: OpId, effect: Position) -> None:
        worker = self.txs[op]._worker
        assert worker is not None
        with self.runtime.store.atomic():
            worker.turn_back(self.txs[op]._read_at.clock)
            self._make_call(op, "undo", effect)
            if self.txs[op].status != "open":
                worker.park()  # for the retraction to take up

    def _drop_before(self, op: OpId, effect: Position) -> None:
        """In the machine an effect can be passed over. For real, it fails until it is given up."""
        worker = self.txs[op]._worker
        assert worker is not None
        ledger = worker.owned()
        for item in ledger.items[:effect] if ledger else ():
            if ledger and item.status == "held":
                worker.failures = self.runtime.tries
                worker.start()
                worker.failures = 0
                if ledger.phase == "committed":
                    self.runtime.outbox.resolve(ledger.key(item), "dropped", None)
                    worker.take_back()

    def _make_call(self, op: OpId, move: str, effect: Position) -> None:
        worker = self.txs[op]._worker
        assert worker is not None
        worker.take_back()
        call = worker.start()
        if call is None or (call.move, call.position) != (move, effect):
            raise UsageError("that is not the runtime's next call")
        worker.succeeded(call, call.function())

    def _undo(self, op: OpId, effect: Position) -> None:
        self.undone[op] = (*self.undone.get(op, ()), effect)

    def abstract(self) -> State:
        state: Any = super().abstract()
        ops = {}
        for op, record in state.ops.items():
            compensated = self.undone.get(op, ())
            if op in state.log:
                told = tuple(int(label.partition(":")[0]) for label in record.compensated)
                assert (record.co, told) == (self.world.get(op, ()), compensated), "the history is untrue"
            ops[op] = replace(record, compensated=compensated)
        marked = {int(key) for key, _ in self.runtime.store.scan(RETRACTING)}
        recalled = frozenset(op for op, tx in self.txs.items() if tx.id in marked)
        return replace(state, ops=Map(ops), undoable=Map(self.declared), recalled=recalled)  # type: ignore[no-any-return]
