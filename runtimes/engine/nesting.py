"""Work may start operations of its own, in its own thread or in tasks and threads that get its context.

Their effects must not be repeated when the work is run again, and they must not take what it holds.
A bare thread gets no context. Its effects are not repeated either, but it may outwait the work for a cell.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from latticework.runtimes.engine.draft import Status
from latticework.runtimes.engine.threads import inherited
from latticework.runtimes.errors import Unrepeatable


class Maker(Protocol):
    status: Status
    nest: "Nest | None"

    def went_out(self) -> tuple[str, ...]: ...


class Nested(Maker, Protocol):
    token: str
    by_hand: bool

    def guards(self, engine: object) -> bool: ...


class Nest:
    """The operations with effects inside one `run`, over all its attempts."""

    def __init__(self) -> None:
        self.may_repeat = True  # while the run goes on, and for good once it has lost an attempt
        # By the effect's name, and then by the token of the attempt that it was made in.
        self.makers: dict[str, dict[str, list[Maker]]] = {}


class Deed:
    """An effect of a bare thread that belongs to no operation, such as the call of a framework's tool."""

    status: Status = "committed"
    nest: Nest | None = None
    may_repeat = False  # it has turned out to have a key, or not to have happened

    def __init__(self, effect: str) -> None:
        self._effect = effect

    def went_out(self) -> tuple[str, ...]:
        return () if self.may_repeat else (f"0:{self._effect}",)


_AROUND: ContextVar[tuple[Nested, ...]] = ContextVar("around", default=())
_APART: ContextVar[tuple[Nested, ...]] = ContextVar("apart", default=())
_STARTERS: ContextVar[list[Nested] | None] = inherited("starters", lambda: _repeatable(_AROUND.get()))


def enter(tx: Nested) -> None:
    """What this thread or task does or starts from now on is inside the transaction, while that is open."""
    kept = [each for each in around() if not _is_replaced(each, tx)]
    _AROUND.set((*kept, tx))


def _is_replaced(old: Nested, new: Nested) -> bool:
    """By its run's next attempt. Or by the next that is stepped by hand, as those may never be ended."""
    return (old.by_hand and new.by_hand) or (old.nest is not None and old.nest is new.nest)


def around() -> list[Nested]:
    """The attempts of a `run` count after their end, as the tasks that they started may go on."""
    return [tx for tx in _AROUND.get() if tx.status == "open" or (tx.nest and tx.nest.may_repeat)]


def enclosing() -> dict[str, Nested]:
    """Those around that are still open, by token."""
    return {tx.token: tx for tx in _AROUND.get() if tx.status == "open"}


def starters() -> list[str]:
    """The tokens of the open attempts that have started this bare thread."""
    return [tx.token for tx in _STARTERS.get() or () if tx.status == "open"]


def is_waiting_for_it(deadline: float, now: float, lease: float) -> bool:
    """Nobody can see whether work awaits a task that it started. It is taken to, once it has been silent for
    most of its lease. Any sooner would fail a task that need only outwait a model call. Any later, the task
    would evict the work and commit, and the work would be run again and start another.
    """
    return deadline - now < lease / 4


@contextmanager
def apart() -> Iterator[None]:
    """For code whose results the work around it never sees, such as a listener. It may read unguarded."""
    outside = _APART.get()
    _APART.set(_AROUND.get())
    try:
        yield
    finally:
        _APART.set(outside)


def is_apart_from(tx: Nested) -> bool:
    return tx in _APART.get()


def leave(nest: Nest, has_retried: bool) -> None:
    """The run has ended. Its caller is outside it again, and the tasks that it started stay inside."""
    nest.may_repeat = has_retried
    if has_retried:
        _AROUND.set(tuple([tx for tx in _AROUND.get() if tx.nest is not nest]))


def admit(tx: Nested, effect: str) -> None:
    """Refuses an effect that another attempt of an enclosing `run` has made, or may still make."""
    _admit(tx, effect, _repeatable(_AROUND.get()))


def admit_deed(effect: str) -> Deed:
    """Likewise, for the runs that have started this thread."""
    deed = Deed(effect)
    _admit(deed, effect, _repeatable(()))
    return deed


def _repeatable(attempts: tuple[Nested, ...]) -> list[Nested]:
    """Of these and of the thread's starters, those whose `run` has had, or may have, another attempt."""
    return [tx for tx in (*(_STARTERS.get() or ()), *attempts) if tx.nest and tx.nest.may_repeat]


def _admit(maker: Maker, effect: str, attempts: list[Nested]) -> None:
    for outer in attempts:
        if outer.nest and outer.nest is not maker.nest:
            makers = outer.nest.makers.setdefault(effect, {})
            others = (each for token in list(makers) if token != outer.token for each in makers[token])
            if any(each.status == "open" or _has_made(each, effect) for each in others):
                raise Unrepeatable(None, [effect])
            own = makers.setdefault(outer.token, [])
            if not (own and _has_made(own[-1], effect)):  # one is enough, however long a task goes on
                own.append(maker)


def _has_made(maker: Maker, effect: str) -> bool:
    return any(label.partition(":")[2] == effect for label in maker.went_out())
