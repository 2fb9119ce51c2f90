"""The real `gated` against the outbox machine, with faults injected at every point of every call.

The driver plays the network and the receivers. The runtime alone decides which calls are made.
"""

from typing import Any

from latticework.models.machine import Step
from latticework.models.outbox.state import DEDUPLICATED, REVERSIBLE, UNDOABLE, Outboxes
from latticework.proofs.driver import Driver
from latticework.runtimes.errors import Conflict
from latticework.runtimes.gated import GatedRuntime, GatedTransaction, Sealed, core, recovery, retraction
from latticework.runtimes.gated.frontiers import LINES
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.outbox import RETRACTING, by_id
from latticework.runtimes.gated.worker import Call, Worker
from latticework.runtimes.records import Entry
from latticework.runtimes.values import encode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import Operation
from latticework.spec.sorts import agent_name

# By action, the guards whose refusals the runtime must make too. The others are about the world, or timing.
_TRIED = {
    "reserve": ("is_sure", "is_not_overtaken"),
    "issue": ("is_sure",),
    "seal": ("is_sure", "has_not_lost"),
    "commit": ("is_at_the_frontier",),
    "recall": ("is_sure", "can_be_taken_back"),
    "settle": ("is_finished",),
    "call": ("is_let_through", "has_a_call"),
    "recover": ("is_unattended", "needs_recovery"),
    "resolve": ("is_unattended", "fits"),
}
_FENCED = ("reserve", "issue", "seal", "commit", "call", "settle")  # for a worker whose ledger is parked


class Refused(Exception):
    """What a receiver says when it has done nothing."""


class NoSuchMove(Exception):
    """The runtime would do something else than the step."""


def _send(op: int, effect: int, idempotency_key: str) -> list[Any]:
    return ["send", op, effect, idempotency_key]


def _undo(op: int, effect: int, idempotency_key: str) -> list[Any]:
    return ["undo", op, effect, idempotency_key]


class OutboxDriver(Driver):
    refusals = (Conflict, UsageError, NoSuchMove)

    def __init__(self, url: str | None = None) -> None:
        self.runtime = GatedRuntime(url=url, tries=1_000, clock=lambda: 1.0)
        self.outbox, self.store = self.runtime.outbox, self.runtime.store
        self.tools: dict[str, str] = {}
        self.txs: dict[int, GatedTransaction] = {}
        self.workers: dict[int, Worker] = {}
        self.calls: dict[int, Call] = {}  # unanswered
        self.keys: dict[tuple[int, int], str] = {}  # as the receivers have seen them
        self.world = Outboxes()  # its kinds, resources and flying
        self.landed: dict[int, tuple[int, ...]] = {}
        self.undone: dict[int, tuple[int, ...]] = {}

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        tx = self.txs.get(step.args["op"])
        if tx is None:
            return False
        ledger = self.outbox.load(tx.token)
        if guard == "is_idle":
            return step.action in _FENCED and not (ledger and ledger.owner)
        if step.action == "call" and tx._sealed and ledger and ledger.phase == "open":
            return False  # its agent is inside `commit`
        return guard in _TRIED.get(step.action, ())

    # The agent

    def begin(self, op: int, resource: str, rival: int | None) -> None:
        tx = self.runtime.branch(agent_name(op), 1)[0]
        if rival is not None and (race := self.txs[rival]._race):
            tx._race = race
            race.branches.append(tx)
        self.txs[op] = tx
        self.reserve(op, resource)
        assert tx.epoch == op and tx._worker
        self.workers[op] = tx._worker

    def reserve(self, op: int, resource: str) -> None:
        self.txs[op]._enter(None, [resource])
        resources = self.world.resources
        self.world = replace(
            self.world, resources=resources | {op: resources.get(op, frozenset()) | {resource}}
        )

    def issue(self, op: int, effect: int, kind: str) -> None:
        tool = self.runtime.tool(self._declared(kind))
        arguments = encode([[op, effect], {}])
        item = Item(effect, kind, self.tools[kind], arguments, tool.kind, bool(tool.undo), tool.deduplicates)
        self.txs[op]._enter(item, [])
        self.txs[op]._own_effects().io.append(item.label)
        self.world = replace(self.world, kinds=self.world.kinds | {op: (*self.world.kinds.get(op, ()), kind)})

    def _declared(self, kind: str) -> str:
        if kind not in self.tools:
            self.tools[kind] = self.runtime.declare(
                kind,
                _send,
                "reversible" if kind in REVERSIBLE else "bufferable" if kind in UNDOABLE else "irreversible",
                undo=_undo if kind in UNDOABLE else None,
                deduplicates=kind in DEDUPLICATED,
                refusals=Refused,
                signature="1",
            )
        return self.tools[kind]

    def seal(self, op: int) -> None:
        self.txs[op].seal()

    def intrude(self, op: int) -> None:
        try:
            self.issue(op, len(self.world.kinds.get(op, ())), "mail")
        except Sealed:
            return

    def commit(self, op: int) -> None:
        self.txs[op]._commit()  # without the wait and the release

    def abort(self, op: int) -> None:
        self.txs[op]._abandon()

    def recall(self, op: int) -> None:
        retraction.recall(self.runtime, self.txs[op].id or 0)

    # The worker

    def call(self, op: int) -> None:
        with self.store.atomic():  # so that whatever else it would do is taken back
            call = self.workers[op].start()
            if call is None:
                raise NoSuchMove
        move, sender, effect, key = call.function()
        assert (move, sender, effect) == (call.move, op, call.position)
        assert self.keys.setdefault((op, effect), key) == key, "an effect's key has changed"
        assert len(set(self.keys.values())) == len(self.keys), "two effects share a key"
        if move == "send" and self.world.kinds[op][effect] not in DEDUPLICATED:
            self.world = replace(self.world, flying=self.world.flying | {op})
        self.calls[op] = call

    def confirm(self, op: int) -> None:
        self.workers[op].succeeded(self.calls.pop(op), None)

    def refuse(self, op: int) -> None:
        self._ground(op)
        self.workers[op].failed(self.calls.pop(op), Refused())

    def lose(self, op: int) -> None:
        self.workers[op].failed(self.calls.pop(op), TimeoutError())

    def drop(self, op: int) -> None:
        self.workers[op].failures = self.runtime.tries
        self.workers[op].start()

    def park(self, op: int) -> None:
        """By running out of tries wherever that can be the cause, and else as by a cancellation."""
        ledger = self._ledger(op)
        if not self.calls.pop(op, None) and ledger.phase != "open" and core.in_turn(ledger):
            self.drop(op)
        else:
            self.workers[op].park()

    def settle(self, op: int) -> None:
        worker, before = self.workers[op], self.outbox.load(self.txs[op].token)
        with self.store.atomic():
            worker.settled = False
            worker.start()
            if not worker.settled:
                raise NoSuchMove
        if before and before.phase == "retracting":
            self.runtime._retract_now(before.id or 0)

    def crash(self, op: int) -> None:
        self.calls.pop(op, None)
        with self.store.atomic():
            self.outbox.save(replace(self._ledger(op), deadline=0))

    def recover(self, op: int) -> None:
        worker = recovery.adopt(self.runtime, self.txs[op].token)
        if worker is None:
            raise NoSuchMove
        assert self.workers[op].start() is None, "the old worker can still act"
        self.workers[op] = worker

    # The world

    def land(self, op: int, effect: int) -> None:
        assert (op, effect) in self.keys, "no request was made"
        self.landed[op] = (*self.landed.get(op, ()), effect)
        self._ground(op)

    def compensate(self, op: int, effect: int) -> None:
        self.undone[op] = (*self.undone.get(op, ()), effect)

    def resolve(self, op: int, finding: Any) -> None:
        ledger = self.outbox.load(self.txs[op].token)
        listed = self.outbox.unfinished(ledger) if ledger else []
        with self.store.atomic():
            self.outbox.resolve(listed[0].key if listed else f"{self.txs[op].token}.0", finding, None)
        self._ground(op)

    def _ground(self, op: int) -> None:
        self.world = replace(self.world, flying=self.world.flying - {op})

    def _ledger(self, op: int) -> Ledger:
        ledger = self.outbox.load(self.txs[op].token)
        assert ledger is not None
        return ledger

    # The abstraction function

    def abstract(self) -> Outboxes:
        with self.store.snapshot():
            by_token = {entry.token: entry for entry in self.store.entries()}
            lined = {token for _, (_, token) in self.store.scan(LINES)}
        entries = {op: by_token[tx.token] for op, tx in self.txs.items() if tx.token in by_token}
        ledgers = {op: ledger for op, tx in self.txs.items() if (ledger := self.outbox.load(tx.token))}
        touched = {resource for resources in self.world.resources.values() for resource in resources}
        frontier = {resource: self.outbox.frontiers.last_committed(resource) for resource in touched}
        ops = {tx.token: op for op, tx in self.txs.items()}
        kinds = {op: self.world.kinds.get(op, ()) for op in self.txs}
        fields: dict[str, Any] = {
            "clock": len(by_token),
            "ops": Map({op: self._record(op, entries.get(op), op in ledgers) for op in self.txs}),
            "open": frozenset(ledgers.keys() - entries.keys()),
            "log": frozenset(entries),
            "phase": Map({op: self._phase(op, ledgers.get(op)) for op in self.txs}),
            "kinds": Map(kinds),
            "status": Map({op: _statuses(kinds[op], ledgers.get(op), entries.get(op)) for op in self.txs}),
            "lined": frozenset(op for op, tx in self.txs.items() if tx.token in lined),
            "frontier": Map({resource: epoch for resource, epoch in frontier.items() if epoch is not None}),
            "race": Map({op: ops[tx._race.branches[0].token] for op, tx in self.txs.items() if tx._race}),
            "winners": frozenset(op for op, tx in self.txs.items() if tx._sealed),
            "worker": Map({op: self._activity(op, each) for op, each in ledgers.items() if each.owner}),
        }
        return replace(self.world, **fields)

    def _record(self, op: int, entry: Entry | None, unsettled: bool) -> Operation:
        tx = self.txs[op]
        return Operation(
            op,
            entry.agent if entry else tx.agent,
            entry.read_time if entry else tx._read_at.clock,
            entry.id if entry else 0,
            io=tuple(range(len(entry.io if entry else self.world.kinds.get(op, ())))),
            co=self.landed.get(op, ()),
            compensated=self.undone.get(op, ()),
            aborted=entry.aborted if entry else not unsettled,
        )

    def _phase(self, op: int, ledger: Ledger | None) -> str:
        if ledger is None:
            assert self.store.get(RETRACTING, by_id(self.txs[op].id or 0)) is None
            return "settled"
        return ("sealed" if self.txs[op]._sealed else "executing") if ledger.phase == "open" else ledger.phase

    def _activity(self, op: int, ledger: Ledger) -> str:
        if not core.is_attended(ledger, self.runtime.clock()):
            return "dead"
        return "idle" if op not in self.calls else "calling" if self.calls[op].first else "repeating"


def _statuses(kinds: tuple[str, ...], ledger: Ledger | None, entry: Entry | None) -> tuple[str, ...]:
    """From the ledger. Once that is gone, from the history, which must have kept up with it."""
    co, compensated = (entry.co, entry.compensated) if entry else ((), ())
    if ledger:
        assert not entry or (co, compensated[::-1]) == (
            ledger.labels("done", "undone"),
            ledger.labels("undone"),
        )
        return tuple(item.status for item in ledger.items)
    labels = (f"{effect}:{kind}" for effect, kind in enumerate(kinds))
    return tuple("undone" if each in compensated else "done" if each in co else "dropped" for each in labels)
