"""An operation's external effects: the order in which they are issued, and the order in which they land."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from latticework.runtimes.core import turns
from latticework.runtimes.errors import Finished, OutOfTurn
from latticework.runtimes.waiting import Owner, is_held_up, running_task
from latticework.spec.errors import UsageError

# The effects whose actions this code runs inside. A task that an action starts inherits them.
_INSIDE: ContextVar[tuple[tuple["Effects", int], ...]] = ContextVar("inside", default=())


class Effects:
    """The effects of one operation. Threads and tasks may perform them side by side."""

    def __init__(self, ordered: bool, patience: float) -> None:
        self.io: list[str] = []
        self.co: list[str] = []
        self.compensated: list[str] = []
        self.tried = -1  # the last effect to have had its turn
        self.running: list[int] = []
        self.patience = patience  # seconds to wait for an earlier effect that nobody has started
        self.lock = threading.RLock()
        self._ordered = ordered
        self._runner: Owner = (0, None)  # of the effect that was started last
        self._closed = False
        self._given_up: set[int] = set()
        self._waiters: list[Future[None]] = []

    def issue(self, name: str, action: Callable[[], Any]) -> "Effect":
        with self.lock:
            # The position keeps two calls of one tool apart in the history.
            self.io.append(f"{len(self.io)}:{name}")
            return Effect(self, len(self.io) - 1, action)

    def start(self, position: int, may_wait: bool, task: object = None) -> Future[None] | None:
        """Takes the effect's turn, or returns something that is done when it is worth asking again."""
        with self.lock:
            if self._closed:
                raise Finished(f"effect {self.io[position]} cannot be performed: its operation has finished")
            turn = turns.turn(position, self.tried, bool(self.running)) if self._ordered else "now"
            if turn == "now":
                self.tried = position
                self.running.append(position)
                self._runner = (threading.get_ident(), running_task())
                return None
            if turn == "passed":
                raise OutOfTurn(f"effect {self.io[position]} is too late: {self.io[self.tried]} has gone")
            if not may_wait:
                first = self.io[self.running[0] if self.running else self.tried + 1]
                raise OutOfTurn(f"effect {self.io[position]} must wait for {first}; perform that one first")
            if self.running and (
                is_held_up(self._runner, threading.get_ident(), task)
                or (self, self.running[0]) in _INSIDE.get()
            ):
                self.give_up(position)
                raise OutOfTurn(
                    f"effect {self.io[position]} would wait for ever: {self.io[self.running[0]]} "
                    "is under way in this same thread or task, or started it"
                )
            self._waiters.append(Future())
            return self._waiters[-1]

    def finish(self, position: int, landed: bool) -> None:
        with self.lock:
            self.running.remove(position)
            if landed and not self._closed:
                self.co.append(self.io[position])
            self._pass_turn()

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
                self.co += [self.io[position] for position in self.running]
                self._pass_turn()

    def _pass_turn(self) -> None:
        while not self.running and self.tried + 1 in self._given_up:
            self.tried += 1
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if waiter.set_running_or_notify_cancel():
                waiter.set_result(None)


class _UnderWay:
    """Surrounds an action. A class, as `contextmanager` assigns to the exception, which may be frozen."""

    def __init__(self, effects: Effects, position: int) -> None:
        self._effects, self._position = effects, position
        self._outside = _INSIDE.get()

    def __enter__(self) -> None:
        _INSIDE.set((*self._outside, (self._effects, self._position)))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _INSIDE.set(self._outside)
        # An action that is interrupted or cancelled may have got through.
        self._effects.finish(self._position, landed=not isinstance(error, Exception))


@dataclass(frozen=True)
class Effect:
    """An issued effect. If its action returns, it has landed; if it raises, it has not. It can be retried."""

    _effects: Effects
    position: int
    _action: Callable[[], Any]

    def perform(self, *, block: bool = True) -> Any:
        """Runs the action, from L3 up once its turn has come. Without `block`, waiting is `OutOfTurn`."""
        while changed := self._effects.start(self.position, block):
            block = bool(wait([changed], self._effects.patience).done or self._effects.running)
        with _UnderWay(self._effects, self.position):
            result = self._action()
            if inspect.iscoroutine(result):
                result.close()
                raise UsageError("this effect is async; use `await effect.aperform()` or `await tx.acall()`")
            return result

    async def aperform(self) -> Any:
        await self._await_turn()
        with _UnderWay(self._effects, self.position):
            result = self._action()
            return await result if inspect.isawaitable(result) else result

    def skip(self) -> None:
        """Gives up the effect's turn."""
        self._effects.give_up(self.position)

    async def _await_turn(self) -> None:
        may_wait = True
        while changed := self._effects.start(self.position, may_wait, running_task()):
            try:
                async with asyncio.timeout(self._effects.patience):
                    await asyncio.wrap_future(changed)
            except TimeoutError:
                may_wait = bool(self._effects.running)
            except asyncio.CancelledError:
                self.skip()
                raise
