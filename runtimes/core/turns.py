"""The turn that passes from each effect of an operation to the next."""

from typing import Literal

from latticework.runtimes.contracts import require

Turn = Literal["now", "later", "passed"]


@require(lambda position, tried: position >= 0 and tried >= -1, "effects are numbered from 0")
def turn(position: int, tried: int, busy: bool) -> Turn:
    """An effect may go if none is under way, and it is the next in issue order or the last one tried."""
    if position < tried:
        return "passed"
    return "now" if position <= tried + 1 and not busy else "later"
