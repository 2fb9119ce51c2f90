"""The stand-in for the result of an effect that has not been released."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from latticework.spec.errors import UsageError


@dataclass(frozen=True)
class Held:
    """What a call returns in place of a result, when its effect waits for the commit."""

    key: str
    _position: int = field(repr=False)
    _results: dict[int, Any] = field(repr=False, compare=False)
    _earlier: Callable[[], Any] | None = field(default=None, repr=False, compare=False)  # by its effect key

    @property
    def result(self) -> Any:
        if self._earlier:
            return self._earlier()
        if self._position not in self._results:
            raise UsageError(f"effect {self.key} has not been released; its result comes with the commit")
        return self._results[self._position]

    def __bool__(self) -> NoReturn:
        raise UsageError(
            f"effect {self.key} is held until the commit, so this is not its answer. To act on the answer, "
            'declare the tool as "pivot", or offer it with `read_only=True` if it changes nothing. '
            "After the commit, the answer is in `.result`."
        )
