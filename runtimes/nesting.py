"""Work may run operations of its own. Their effects must not be repeated when the work is run again."""

from collections.abc import Collection
from contextvars import ContextVar


class Nest:
    """The effects, by name, of the operations inside one `run`."""

    _made: frozenset[str] = frozenset()
    _lost: frozenset[str] = frozenset()  # made in attempts that are over

    def __init__(self) -> None:
        self._outer = enclosing()

    def __enter__(self) -> "Nest":
        _INNERMOST.set(self)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _INNERMOST.set(self._outer)

    def add(self, labels: Collection[str]) -> None:
        self._made |= {label.partition(":")[2] for label in labels}
        if self._outer:
            self._outer.add(labels)

    def lose_attempt(self) -> None:
        self._lost = self._made

    def spent(self) -> frozenset[str]:
        return self._lost | self._outer.spent() if self._outer else self._lost


_INNERMOST: ContextVar[Nest | None] = ContextVar("nest", default=None)
enclosing = _INNERMOST.get
