"""Real effect keys against their two machines. The drivers play the receiver."""

from collections.abc import Coroutine, Generator
from contextlib import suppress
from contextvars import Context
from typing import Any

from latticework.models.keys import Keys
from latticework.models.machine import Step
from latticework.models.outbox.keys import GatedKeys
from latticework.proofs.driver import Driver
from latticework.runtimes.core.keys import Keyed, standing
from latticework.runtimes.engine.keys import KEYS
from latticework.runtimes.engine.leases import CLAIMS
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, KeyInDoubt
from latticework.runtimes.gated import GatedRuntime, GatedTransaction, Unsettled, recovery, retraction
from latticework.runtimes.gated.outbox import RETRACTING, by_id
from latticework.runtimes.records import Claim
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.waiting.modes import Blocking, complete
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import Key
from latticework.spec.sorts import OpId

NOW = 1.0


class Refused(Exception):
    """What a receiver says when it has done nothing."""


class NoSuchMove(Exception):
    """The runtime did something else than the step."""


class _Reply:
    def __await__(self) -> Generator[None, Any, Any]:
        return (yield)


class _Suspending(Blocking):
    """Hands control back to the driver while a call is under way."""

    async def awaited(self, result: Any, refusal: str = "") -> Any:
        return await _Reply()


class KeysDriver(Driver):
    refusals = (Conflict, KeyInDoubt, UsageError, NoSuchMove)

    def __init__(self, url: str | None) -> None:
        self.runtime = Runtime(url=url, clock=lambda: NOW)
        self.runtime.tools.offer("pay", self._send, signature="1", key="{key}", refusals=Refused)
        self.world = Keys()  # all but the store's part
        self.calls: dict[OpId, tuple[Transaction, Context, Coroutine[Any, Any, Any]]] = {}

    def close(self) -> None:
        for _, context, call in self.calls.values():
            context.run(call.close)
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        return guard in ("is_free", "has_a_result", "is_in_doubt", "is_answered")

    def _send(self, key: Key, op: OpId) -> None:
        world = self.world
        self.world = replace(world, asked=world.asked | {op: key}, flying=world.flying | {op})

    def _ask(self, op: OpId, key: Key) -> OpId | None:
        """The result, or None if the call has gone out."""
        tx, context = self.runtime.begin(str(op)), Context()
        call = tx._call("pay", (key, op), {})(_Suspending(self.runtime))
        try:
            context.run(call.send, None)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        self.calls[op] = tx, context, call
        self.world = replace(self.world, calling=self.world.calling | {op})
        return None

    def call(self, op: OpId, key: Key) -> None:
        if self._ask(op, key) is not None:
            raise NoSuchMove

    def reuse(self, op: OpId, first: OpId) -> None:
        key = self.world.asked[first]
        if (result := self._ask(op, key)) is not None:
            self.world = replace(
                self.world, asked=self.world.asked | {op: key}, given=self.world.given | {op: result}
            )

    def arrive(self, op: OpId) -> None:
        self.lose(op)
        self.world = replace(self.world, standing=self.world.standing | {op})

    def lose(self, op: OpId) -> None:
        self.world = replace(self.world, flying=self.world.flying - {op})

    def succeed(self, op: OpId) -> None:
        self._reply(op, None)

    def refuse(self, op: OpId) -> None:
        self._reply(op, Refused())

    def fail(self, op: OpId) -> None:
        self._reply(op, TimeoutError())

    def _reply(self, op: OpId, error: Exception | None) -> None:
        tx, context, call = self.calls.pop(op)
        with suppress(StopIteration, Refused, TimeoutError):
            context.run(lambda: call.throw(error) if error else call.send(op))
        tx.commit()
        self.crash(op)

    def crash(self, op: OpId) -> None:
        """Its call is never resumed."""
        self.world = replace(self.world, calling=self.world.calling - {op})

    def expire(self, op: OpId) -> None:
        """A clock cannot end one lease alone, so its deadline is moved."""
        store, key = self.runtime.store, self.world.asked[op]
        with store.atomic():
            store.put(KEYS, key, replace(store.get(KEYS, key, Keyed), deadline=NOW))

    def resolve(self, op: OpId) -> None:
        has_happened = op in self.world.standing
        self.runtime.resolve_effect(
            self.world.asked[op], "happened" if has_happened else "did-not-happen", result=op
        )

    def undo(self, op: OpId) -> None:
        world = self.world
        if op in self.calls:  # it was killed, and somebody has cleared its claim away since
            with self.runtime.store.atomic():
                self.runtime.claims.evict(self.calls[op][0].token)
        self.runtime.resolve_effect(world.asked[op], "undone")
        self.world = replace(world, standing=world.standing - {op}, undone=world.undone | {op})

    def abstract(self) -> Keys:
        records = {int(record.agent): record for _, record in self.runtime.store.scan(KEYS, kind=Keyed)}
        claims = [claim for _, claim in self.runtime.store.scan(CLAIMS, kind=Claim)]
        listed = {int(effect.agent) for effect in self.runtime.unfinished_effects()}
        assert listed == {op for op in records if not records[op].happened}, "each open call is listed"
        return replace(
            self.world,
            holders=frozenset(records),
            logged=_logged(self.runtime) | {int(claim.agent) for claim in claims if claim.effect_keys},
            leased=frozenset(op for op in records if standing(records[op], NOW) == "taken"),
            answered=frozenset(op for op in records if records[op].happened),
        )


class GatedKeysDriver(Driver):
    refusals = (Conflict, KeyInDoubt, UsageError, NoSuchMove)

    def __init__(self, url: str | None) -> None:
        self.runtime = runtime = GatedRuntime(url=url, clock=lambda: NOW)
        runtime.declare("hold", self._send, "irreversible", signature="1", key="{key}")
        runtime.declare("book", self._send, "reversible", undo=self._cancel, signature="1", key="{key}")
        runtime.declare("charge", self._send, "pivot", signature="1", key="{key}")
        self.txs: dict[OpId, GatedTransaction] = {}
        self.calls: dict[OpId, tuple[str, Key]] = {}
        self.world: dict[OpId, OpId] = {}  # the effects that stand, and who answers for each

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        if guard == "is_free":  # a pivot may be taken over, which is another step
            return step.action != "charge"
        return guard in ("has_a_result", "was_lost", "can_be_taken_back")

    def _send(self, key: Key, op: OpId) -> OpId:
        self.world[op] = op
        return op

    def _cancel(self, op: OpId) -> None:
        del self.world[op]

    def _issue(self, tool: str, op: OpId, key: Key) -> Any:
        tx = self.runtime._begin(str(op), None)
        try:
            result = tx.call(tool, key, op)
            if not tx._own_effects().issued():
                raise NoSuchMove
        except BaseException:
            tx.abandon()
            raise
        self.txs[op], self.calls[op] = tx, (tool, key)
        return result

    def hold(self, op: OpId, key: Key) -> None:
        self._issue("hold", op, key)

    def book(self, op: OpId, key: Key) -> None:
        self._issue("book", op, key)

    def charge(self, op: OpId, key: Key) -> None:
        self._issue("charge", op, key)

    def take_over(self, op: OpId, first: OpId) -> None:
        self.world[self._issue("charge", op, self.calls[first][1])] = op

    def reuse(self, first: OpId) -> None:
        result = self.runtime.begin("-1").call("book", self.calls[first][1], -1)
        assert self.world.get(result) == first, "the result is that of the effect which stands"

    def commit(self, op: OpId) -> None:
        self.txs[op]._commit()  # without the release

    def release(self, op: OpId) -> None:
        self._work(op)

    def abort(self, op: OpId) -> None:
        if self.calls[op][0] == "charge":
            with suppress(Unsettled):
                self.txs[op].abandon()
        else:
            self.txs[op]._abandon()  # without the compensation

    def recall(self, op: OpId) -> None:
        retraction.recall(self.runtime, self.txs[op].id or 0)

    def undo(self, op: OpId) -> None:
        tool, key = self.calls[op]
        if tool == "charge":
            self.runtime.resolve_effect(key, "undone")
            self.world = {effect: owner for effect, owner in self.world.items() if owner != op}
        else:
            self._work(op)

    def _work(self, op: OpId) -> None:
        if worker := recovery.adopt(self.runtime, self.txs[op].token, force=True):
            complete(worker.work(Blocking(self.runtime)))

    def abstract(self) -> GatedKeys:
        store, txs, stand = self.runtime.store, self.txs, frozenset(self.world.values())
        records = {int(record.agent): record for _, record in store.scan(KEYS, kind=Keyed)}
        committed = {op: tx.id or 0 for op, tx in txs.items() if tx.status == "committed"}
        return GatedKeys(
            asked=Map({op: key for op, (_, key) in self.calls.items()}),
            pivots=frozenset(op for op, (tool, _) in self.calls.items() if tool == "charge"),
            reversible=frozenset(op for op, (tool, _) in self.calls.items() if tool == "book"),
            open=frozenset(op for op, tx in txs.items() if tx.status == "open"),
            committed=frozenset(op for op, id in committed.items() if not store.get(RETRACTING, by_id(id))),
            holders=frozenset(records),
            logged=_logged(self.runtime),
            answered=frozenset(op for op in records if records[op].happened),
            standing=stand,
        )


def _logged(runtime: Runtime) -> frozenset[OpId]:
    return frozenset(int(operation.agent) for operation in runtime.history() if operation.effect_keys)
