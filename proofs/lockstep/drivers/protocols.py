"""The runtimes against their protocol machines."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

from latticework.models.machine import Step
from latticework.models.protocol import Protocol
from latticework.models.state import State
from latticework.proofs.driver import Driver
from latticework.proofs.lockstep.timekeeper import LEASE, Timekeeper
from latticework.runtimes.core.overlaps import prefixes_in
from latticework.runtimes.core.searches import Searches
from latticework.runtimes.engine.effects import Effect
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict
from latticework.runtimes.records import Version
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.values import decode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import Operation
from latticework.spec.sorts import Agent, Cell, OpId, Position, Tool, Value


class Outage(Exception):
    """What an effect raises when it is made to fail."""


class RuntimeDriver(Driver):
    """Steps go through the public API. The abstraction function also looks inside open transactions."""

    refusals = (Conflict, UsageError)

    def __init__(self, protocol: Protocol, url: str | None = None) -> None:
        self.clock = Timekeeper()
        self.runtime = Runtime(protocol.machine.name, url, lease=LEASE, clock=self.clock)
        self.initial = protocol.machine.initial
        self.txs: dict[OpId, Transaction] = {}
        self.returned: dict[OpId, dict[Cell, Value]] = {}  # what each operation's reads gave the caller
        self.effects: dict[tuple[OpId, Position], Effect] = {}
        self.world: dict[OpId, tuple[Position, ...]] = {}  # the actions that really ran, in order
        self.searched: set[Cell] = set()  # every cell that a search was meant to cover
        self.failing = False

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        args = step.args
        if step.action == "begin":
            return guard in ("plans_an_offered_tool", "are_free") and args["replica"] is None
        if step.action == "retract":
            # The caller names one operation. Which others go with it is the runtime's answer.
            return guard == "are_surviving" and len(args["ids"]) == 1 and args["ids"] <= self.txs.keys()
        if step.action in ("land", "fail"):
            return (args["op"], args["effect"]) in self.effects
        if step.action in ("offer", "expire", "happen", "inherit") or args["op"] not in self.txs:
            return False
        if guard == "is_open":  # one way to misuse a finished transaction in each action is enough
            return not args["writes"] and not args["effect"] and args["cells"] in (None, {"c1"})
        if guard == "were_read":  # the real thing also takes a cell that a scan did not find
            return bool(args["cells"] - self.returned[args["op"]].keys() - self.searched)
        return guard not in ("are_unread", "is_next_effect", "are_some", "adds_to_its_basis")

    def begin(self, op: OpId, agent: Agent, cells: frozenset[Cell], tool: Tool | None, replica: None) -> None:
        tx = self.runtime.begin(agent)
        try:
            if tool is not None:
                tx.plan(tool)
            self.returned[op] = tx.read_many(sorted(cells))
        except self.refusals:
            tx.abandon()
            raise
        self.txs[op] = tx

    def read(self, op: OpId, cells: frozenset[Cell]) -> None:
        tx = self.txs[op]
        self.returned[op] |= (
            {cell: tx.read(cell) for cell in cells} if len(cells) == 1 else tx.read_many(cells)
        )

    def search(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.searched |= cells
        self.returned[op] |= self.txs[op].scan(prefix_of(cells))

    def inherit(self, op: OpId, source: OpId, cell: Cell) -> None:
        tx, seen = self.txs[op], {cell: Version(writer=self.txs[source].id or 0)}
        if cell in self.returned[op]:
            tx.inherit(seen, Searches())
        else:
            tx.inherit({}, Searches(emptied=seen))

    def rest(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.txs[op].rest_on(cells)

    def commit(self, op: OpId, writes: Map[Cell, Value]) -> None:
        tx = self.txs[op]
        try:
            for cell, value in writes.items():
                tx.write(cell, value)
            tx.commit()
        finally:
            tx._writes.clear()  # in the machine, the writes belong to the step

    def abandon(self, op: OpId) -> None:
        self.txs[op].abandon()

    def retract(self, ids: frozenset[OpId]) -> None:
        named = min(self.txs[op].id or 0 for op in ids)
        standing = self._standing()
        told = {op.id for op in self.runtime.retract(named)}
        assert told == standing - self._standing()

    def _standing(self) -> set[int]:
        """From the log, as the history is dear to make, and `abstract` compares it anyway."""
        return {entry.id for entry in self.runtime.store.entries() if not entry.aborted}

    def offer(self, tools: frozenset[Tool]) -> None:
        self.runtime.tools.replace(tools)

    def issue(self, op: OpId, effect: Position) -> None:
        self.effects[op, effect] = self.txs[op].issue("send", partial(self._act, op, effect))

    def land(self, op: OpId, effect: Position) -> None:
        self.failing = False
        self.effects[op, effect].perform(block=False)

    def fail(self, op: OpId, effect: Position) -> None:
        self.failing = True
        with suppress(Outage):
            self.effects[op, effect].perform(block=False)

    def _act(self, op: OpId, effect: Position) -> None:
        if self.failing:
            raise Outage
        self.world[op] = (*self.world.get(op, ()), effect)

    def expire(self, op: OpId) -> None:
        live = self.clock.live(self.runtime.store) - {self.txs[op].token}
        self.clock.outlast(tx._lease for tx in self.txs.values() if tx._lease and tx.token in live)

    def abstract(self) -> State:
        store = self.runtime.store
        head, current = store.look(store.names())
        names = {tx.id: op for op, tx in self.txs.items() if tx.id}
        told = [_renamed(each, names) for each in self.runtime.history()]
        logged = {each.id: replace(each, searched=self._covered(each.searched)) for each in told}
        ops = {op: logged.get(op) or self._unlogged(op, names) for op in self.txs}
        running = {op: tx for op, tx in self.txs.items() if tx.status == "open"}
        written = {cell: version for cell, version in current.items() if version.writer}
        fields = {name: getattr(self, f"_{name}")(running) for name in _EXTRAS if hasattr(self.initial, name)}
        return replace(  # type: ignore[no-any-return]
            self.initial,
            clock=head.clock,
            ops=Map(ops | logged),
            open=frozenset(running),
            log=frozenset(logged),
            memory=Map({cell: decode(version.value) for cell, version in written.items()}),
            writer=Map({cell: names[version.writer] for cell, version in written.items()}),
            registry=self.runtime.tools.named_by(head.registry),
            **fields,
        )

    def _unlogged(self, op: OpId, names: dict[int, OpId]) -> Operation:
        tx = self.txs[op]
        io = _positions(tx._effects.io) if tx._effects else ()
        record = Operation(op, tx.agent, tx._read_at.clock, 0, io=io, co=self.world.get(op, ()))
        if tx.status != "open":
            return replace(record, aborted=True)
        return replace(
            record,
            read_values=Map(self.returned[op]),
            planned_tool=tx._planned[0] if tx._planned else None,
            read_registry=tx.tools,
            preds=frozenset(
                names[seen.writer] for each in tx._sources() for seen in each.values() if seen.writer
            ),
            searched=self._covered(tx._searches.prefixes),
            basis=frozenset(tx._basis or ()),
        )

    def _covered(self, prefixes: Iterable[str]) -> frozenset[Cell]:
        return frozenset(cell for cell in self.searched if cell.startswith(tuple(prefixes)))

    def _stale(self, running: dict[OpId, Transaction]) -> frozenset[OpId]:
        return frozenset(op for op, tx in running.items() if has_gone_stale(tx, self.searched))

    def _tried(self, running: dict[OpId, Transaction]) -> Map[OpId, Position]:
        return Map(
            {op: tx._effects.tried for op, tx in running.items() if tx._effects and tx._effects.tried >= 0}
        )

    def _holder(self, running: dict[OpId, Transaction]) -> Map[Cell, OpId]:
        owners = {tx.token: op for op, tx in self.txs.items()}
        lines = self.clock.lines(self.runtime.store)
        return Map({cell: owners[lines[name][0]] for name in lines for cell in cells_of(name, self.searched)})

    def _expired(self, running: dict[OpId, Transaction]) -> frozenset[OpId]:
        live = self.clock.live(self.runtime.store)
        return frozenset(op for op, tx in running.items() if tx._lease and tx.token not in live)


_EXTRAS = ("stale", "tried", "holder", "expired")  # the fields that protocols add to the state


def has_gone_stale(tx: Transaction, searched: Iterable[Cell]) -> bool:
    relied_on = {**tx._searches.as_listed(searched), **tx._reads}
    current = tx._store.look(relied_on)[1]
    return any(current[cell].changes != seen.changes for cell, seen in relied_on.items())


def prefix_of(cells: frozenset[Cell]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*cells, strict=False))
    return "".join(letters[0] for letters in shared)


def cells_of(line: str, cells: Iterable[Cell]) -> list[Cell]:
    """The cell whose line this is, or those of these cells that are under its prefix."""
    prefixes = prefixes_in([line])
    return [cell for cell in cells if cell.startswith(prefixes)] if prefixes else [line]


def _renamed(op: Operation, names: dict[Any, OpId]) -> Operation:
    preds = frozenset(names[pred] for pred in op.preds)
    return replace(
        op, id=names.get(op.id, "unknown"), preds=preds, io=_positions(op.io), co=_positions(op.co)
    )


def _positions(effects: Any) -> tuple[Position, ...]:
    return tuple(int(effect.partition(":")[0]) for effect in effects)
