"""An operation's external effects: the order in which they are issued, and the order in which they land."""

import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from types import CoroutineType
from typing import Any

from latticework.runtimes.core import turns
from latticework.runtimes.core.keys import with_landed
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.keying import KeyedCall
from latticework.runtimes.engine.keys import NotMade
from latticework.runtimes.errors import Finished, OutOfTurn
from latticework.runtimes.records import Entry
from latticework.runtimes.waiting import NotYet, owners, wait_until
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete, new_signal
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

ASYNC_EFFECT = "this effect is async; use `await effect.aperform()` or `await tx.acall()`"

# Given its mode and its position. It calls `Effects.go_out` just before anything can reach the world.
Procedure = Callable[[Mode, int], Awaitable[Any]]

# The effects whose actions this code runs inside. A task that an action starts inherits them.
_INSIDE: ContextVar[tuple[tuple["Effects", int], ...]] = ContextVar("inside", default=())


class Effects:
    """The effects of one operation. Threads and tasks may perform them side by side."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.io: list[str] = []
        self.co: list[str] = []
        self.called: list[str] = []  # whether they returned or raised
        self.keys: list[str] = []  # of those that have landed
        self.unanswered: dict[str, str] = {}  # by key: calls that have gone out, and may have happened
        self.tried = -1  # the last effect to have had its turn
        self.running: list[int] = []
        self.lock = threading.RLock()
        self._out: list[int] = []  # those of the running whose actions have been called
        self._runner: owners.Owner = (0, None)  # of the effect that was started last
        self._closed = False
        self._given_up: set[int] = set()
        self._void: set[str] = set()  # calls that their keys kept from being effects
        self._changed: Future[None] | None = None

    def issue(self, name: str, procedure: Procedure) -> "Effect":
        with self.lock:
            # The position keeps two calls of one tool apart in the history.
            self.io.append(f"{len(self.io)}:{name}")
            return Effect(self, len(self.io) - 1, procedure)

    def start(self, position: int, may_wait: bool, waiter: owners.Owner) -> Future[None] | None:
        """Takes the effect's turn, or returns a signal of when it is worth asking again."""
        with self.lock:
            self._require_open(position)
            ordered = self.engine.mechanisms.orders_effects
            turn = turns.turn(position, self.tried, bool(self.running)) if ordered else "now"
            if turn == "now":
                self.tried = position
                self.running.append(position)
                self._runner = owners.here()
                return None
            if turn == "passed":
                raise OutOfTurn(f"effect {self.io[position]} is too late: {self.io[self.tried]} has gone")
            if not may_wait:
                first = self.io[self.running[0] if self.running else self.tried + 1]
                raise OutOfTurn(f"effect {self.io[position]} must wait for {first}; perform that one first")
            if self.running and (
                owners.is_held_up(self._runner, waiter) or (self, self.running[0]) in _INSIDE.get()
            ):
                self.give_up(position)
                raise OutOfTurn(
                    f"effect {self.io[position]} would wait for ever: {self.io[self.running[0]]} "
                    "is under way in this same thread or task, or started it"
                )
            self._changed = self._changed or new_signal()
            return self._changed

    def go_out(self, position: int) -> None:
        with self.lock:
            self._require_open(position)
            self._out.append(position)
            self.called.append(self.io[position])

    def finish(self, position: int, raised: bool) -> None:
        with self.lock:
            self.running.remove(position)
            if position in self._out:
                self._out.remove(position)
                if not raised and not self._closed:
                    self.co.append(self.io[position])
            self._pass_turn()

    async def call_once(
        self, call: KeyedCall, function: Callable[[], Any], token: str, mode: Mode, position: int
    ) -> Any:
        """The action of a keyed effect. Once it returns it has landed, whether or not the store hears."""
        try:
            self.go_out(position)
        except Finished as finished:
            raise NotMade(finished) from None
        with self.lock:
            self.unanswered[call.key] = self.io[position]
        try:
            result = await mode.call_tool(function, token)
            if type(mode) is Blocking and isinstance(result, CoroutineType):
                result.close()
                raise NotMade(UsageError(ASYNC_EFFECT))
            result = await mode.awaited(result, ASYNC_EFFECT)
        except Exception as error:
            if isinstance(error, (NotMade, call.refusals)):
                with self.lock:
                    self.unanswered.pop(call.key, None)
            raise
        with self.lock:
            self._out.remove(position)
            if not self._closed:
                self.unanswered.pop(call.key, None)
                self.co.append(self.io[position])
                self.keys.append(call.key)
        return result

    def hear_of(self, happened: Iterable[str]) -> None:
        """Those of its unanswered calls that have these keys have landed after all."""
        with self.lock:
            for key in happened:
                if label := self.unanswered.pop(key, None):
                    self.co = list(with_landed(self.co, label))
                    self.keys.append(key)

    def void(self, position: int) -> None:
        """Leaves the call out of the history, unless it has gone out."""
        with self.lock:
            if self.io[position] not in self.called:
                self._void.add(self.io[position])

    def issued(self) -> tuple[str, ...]:
        """The `io` of the history."""
        return tuple([label for label in self.io if label not in self._void] if self._void else self.io)

    def logged(self, entry: Entry) -> Entry:
        return replace(entry, io=self.issued(), co=tuple(self.co), effect_keys=tuple(self.keys))

    def maybe_landed(self) -> tuple[str, ...]:
        """Those that have landed, and those that have their turn."""
        with self.lock:
            return (*self.co, *(self.io[position] for position in self.running))

    def give_up(self, position: int) -> None:
        """The effect will not be performed, so those after it need not wait for it."""
        with self.lock:
            self._given_up.add(position)
            self._pass_turn()

    def close(self) -> None:
        """Refuses further effects. One that is still under way may land, so it is recorded as landed."""
        with self.lock:
            if not self._closed:
                self._closed = True
                self.co += [self.io[position] for position in self._out]
                self._pass_turn()

    def _require_open(self, position: int) -> None:
        if self._closed:
            raise Finished(f"effect {self.io[position]} cannot be performed: its operation has finished")

    def _pass_turn(self) -> None:
        while not self.running and self.tried + 1 in self._given_up:
            self.tried += 1
        changed, self._changed = self._changed, None
        if changed:
            changed.set_result(None)


@dataclass(frozen=True)
class Effect:
    """An issued effect. If its action returns, it has landed; if it raises, it has not. It can be retried."""

    _effects: Effects
    position: int
    _procedure: Procedure

    def perform(self, *, block: bool = True) -> Any:
        """Runs the action, from L3 up once its turn has come. Without `block`, waiting is `OutOfTurn`."""
        return complete(self.perform_in(Blocking(self._effects.engine), block))

    async def aperform(self) -> Any:
        return await self.perform_in(Awaiting(self._effects.engine))

    def skip(self) -> None:
        """Gives up the effect's turn."""
        self._effects.give_up(self.position)

    async def perform_in(self, mode: Mode, block: bool = True) -> Any:
        await self._await_turn(mode, block)
        outside, raised = _INSIDE.get(), False
        _INSIDE.set((*outside, (self._effects, self.position)))
        try:
            return await self._procedure(mode, self.position)
        except Exception:  # an action that is interrupted or cancelled may have got through
            raised = True
            raise
        finally:
            _INSIDE.set(outside)
            self._effects.finish(self.position, raised)

    async def _await_turn(self, mode: Mode, block: bool) -> None:
        """An earlier effect that is running is waited for without limit; one that is not, for a lease."""
        effects, changed = self._effects, None

        async def look() -> NotYet | None:
            nonlocal changed
            may_wait = block and (changed is None or changed.done() or bool(effects.running))
            changed = effects.start(self.position, may_wait, mode.waiter)
            return NotYet(effects.engine.lease, changed) if changed else None

        try:
            await mode.checkpoint()
            await wait_until(mode, look)
        except BaseException as error:
            if not isinstance(error, Exception):
                self.skip()
            raise
