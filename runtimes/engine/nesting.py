"""Work may start operations of its own, in its own thread or in tasks and threads that get its context.

Their effects must not be repeated when the work is run again, and they must not wait long for it to end.
"""

from contextvars import ContextVar
from typing import Protocol

from latticework.runtimes.engine.draft import Status
from latticework.runtimes.errors import Unrepeatable


class Nested(Protocol):
    token: str
    status: Status
    by_hand: bool
    nest: "Nest | None"

    def went_out(self) -> tuple[str, ...]: ...

    def guards(self, engine: object) -> bool: ...


class Nest:
    """The operations with effects inside one `run`, over all its attempts."""

    def __init__(self) -> None:
        self.is_running = True
        # By the effect's name, and then by the token of the attempt that it was made in.
        self.makers: dict[str, dict[str, list[Nested]]] = {}


_AROUND: ContextVar[tuple[Nested, ...]] = ContextVar("around", default=())


def enter(tx: Nested) -> None:
    """What this thread or task does or starts from now on is inside the transaction, while that is open."""
    kept = [each for each in around() if not _is_replaced(each, tx)]
    _AROUND.set((*kept, tx))


def _is_replaced(old: Nested, new: Nested) -> bool:
    """By its run's next attempt. Or by the next that is stepped by hand, as those may never be ended."""
    return (old.by_hand and new.by_hand) or (old.nest is not None and old.nest is new.nest)


def around() -> list[Nested]:
    """An attempt that was lost counts while its `run` goes on, as the tasks that it started may do so too."""
    return [tx for tx in _AROUND.get() if tx.status == "open" or (tx.nest and tx.nest.is_running)]


def admit(tx: Nested, effect: str) -> None:
    """Refuses an effect that another attempt of an enclosing `run` has made, or may still make."""
    for outer in around():
        if outer.nest and outer.nest is not tx.nest:
            makers = outer.nest.makers.setdefault(effect, {})
            for maker in (each for token in makers if token != outer.token for each in makers[token]):
                if maker.status == "open" or effect in (
                    label.partition(":")[2] for label in maker.went_out()
                ):
                    raise Unrepeatable(None, [effect])
            makers.setdefault(outer.token, []).append(tx)
