"""Locks, the fair queue and the point of no return are one mechanism: each cell has a line, and the first
in line holds the cell.

An operation that waits joins all its lines in one step, so all lines agree on who is ahead. One that is
already running is refused instead of waiting. Only one that is irrevocable both holds and waits, and it
waits only for those that are running.

Only the front of a line decides anything. Behind it are only waiters, in the order in which they came.
"""

from collections.abc import Callable, Iterable

from latticework.runtimes.contracts import ensure
from latticework.runtimes.records import Claim, Versions

Line = tuple[str, ...]


def is_live(claim: Claim, now: float) -> bool:
    return now < claim.deadline


def blocked(token: str, cells: Iterable[str], current: Versions) -> list[str]:
    """The cells in whose lines another operation is first."""
    return [cell for cell in cells if current[cell].line[:1] not in ((), (token,))]


def passes(own: Claim, first: Claim) -> bool:
    """One that only waits may be waiting for this very operation, which must not lose its turn for that."""
    has_its_turn = own.stage == "irrevocable" or (own.automatic and own.stage == "running")
    return has_its_turn and first.stage == "waiting"


def gives_way(claim: Claim) -> bool:
    """Nobody asked for this place, and nothing is lost with it but time."""
    return claim.automatic and claim.stage != "irrevocable"


def stops_a_retraction(first: Claim, now: float) -> bool:
    return first.stage == "irrevocable" and is_live(first, now)


@ensure(lambda line, result: result[: len(line)] == line, "nobody is overtaken")
def joined(line: Line, token: str) -> Line:
    """The front, once a waiter has come. Unless it is alone, it waits behind that."""
    return line or (token,)


@ensure(lambda token, result: token not in result, "nothing is held any more")
def left(line: Line, token: str) -> Line:
    return tuple([other for other in line if other != token])


@ensure(lambda line, token, result: left(result, token) == left(line, token), "the others keep their order")
def joined_before_waiters(line: Line, token: str, claim_of: Callable[[str], Claim]) -> Line:
    place = len(line)
    while place and claim_of(line[place - 1]).stage == "waiting":
        place -= 1
    return line if token in line else (*line[:place], token, *line[place:])
