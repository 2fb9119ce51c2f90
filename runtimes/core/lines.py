"""Locks and the fair queue are one mechanism: each cell has a line, and the first in line holds the cell.

Nobody can deadlock. An operation that waits joins all its lines in one step, so all lines agree on who is
ahead; one that is already running takes only free cells, and is refused instead of waiting.
"""

from collections.abc import Iterable

from latticework.runtimes.contracts import ensure
from latticework.runtimes.records import Claim, Versions

Line = tuple[str, ...]


def is_live(claim: Claim, now: float) -> bool:
    return now < claim.deadline


def blocked(token: str, cells: Iterable[str], current: Versions) -> str | None:
    """One of the cells that another operation holds."""
    return next((cell for cell in cells if current[cell].line[:1] not in ((), (token,))), None)


@ensure(lambda line, result: result[: len(line)] == line, "nobody is overtaken")
def joined(line: Line, token: str) -> Line:
    return line if token in line else (*line, token)


@ensure(lambda token, result: token not in result, "nothing is held any more")
def left(line: Line, token: str) -> Line:
    return tuple(other for other in line if other != token)
