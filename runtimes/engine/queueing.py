"""Waiting for one's turn at some cells. A wait that could never end is an error."""

from collections.abc import Callable, Collection
from functools import partial

from latticework.runtimes.core import lines
from latticework.runtimes.engine import nesting
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.errors import Locked
from latticework.runtimes.waiting import NotYet, owners, wait_until
from latticework.runtimes.waiting.modes import Mode

WATCH = 0.25  # seconds between looks for a deadlock, where others can close one meanwhile
GRACE = 5.0  # seconds for an enclosing operation to end. Nobody can see whether it is waiting for this one.

_HELD_UP = (
    "Waiting would never end: the holder is in this same thread or task, or started it. "
    "In async code, use `await tx.aread`, `tx.acall` and `runtime.arun`."
)
_DEADLOCK = (
    "Waiting would never end: the holder is waiting for this operation. "
    "Touch the cell before the first effect, or name it in `queue`."
)


async def await_turn(
    engine: Engine,
    mode: Mode,
    lease: Lease,
    cells: Collection[str],
    holding: Callable[[], None] | None = None,
) -> None:
    """Joins the lines, and returns once it is first in all of them.

    An operation that has other cells already gives `holding`, which is called whenever its lease is renewed.
    """
    enclosing = {tx.token for tx in nesting.around() if tx.status == "open"} - {lease.token}
    may_be_stuck = bool(holding) or owners.holds_up_any(mode.waiter, but=lease.token)
    joined, graced_until = False, engine.clock() + min(GRACE, lease.seconds / 4)

    def is_held_up(token: str) -> bool:
        if token in enclosing and (claim := engine.claims.of(token)):
            if lines.gives_way(claim) or (claim.stage == "irrevocable" and engine.clock() >= graced_until):
                return True
        return owners.holds_up(mode.waiter, token)

    def look() -> NotYet | None:
        nonlocal joined
        watches = may_be_stuck or any(map(engine.claims.of, enclosing))
        joins = not joined or (lease.automatic and lease.find() is None)  # it may have had to give way
        if joins or watches:
            with engine.store.atomic():  # so that of a cycle, only the one who would close it is refused
                if holding:
                    lease.require()
                if joins:
                    lease.join(cells)
                if watches:
                    _require_an_end(engine, lease, is_held_up)
            joined = True
        while True:
            with engine.store.snapshot():
                if ahead := lease.ahead():
                    return _when_to_look(engine, mode, lease, ahead, WATCH if watches else lease.seconds)
            if holding:
                holding()
            if lease.try_turn():
                return None

    await wait_until(mode, partial(mode.step, look))


def _when_to_look(engine: Engine, mode: Mode, lease: Lease, ahead: lines.Line, at_most: float) -> NotYet:
    claims, at_most = engine.claims, min(at_most, lease.seconds / 4)  # a waiter renews its own lease
    near = next(filter(claims.is_near, reversed(ahead)), None)
    if near and mode.keeps_real_time and (left := claims.in_line(near).deadline - engine.clock()) > 0:
        return NotYet(min(at_most, left), claims.signal(lease.token))
    return NotYet(at_most, ahead=len(ahead))


def _require_an_end(engine: Engine, lease: Lease, is_held_up: Callable[[str], bool]) -> None:
    """Whoever is in the way gives way if it can."""
    claims = engine.claims
    claims.without_expired(lease.require().cells, lease.token)
    while found := _endless(engine, lease.token, is_held_up):
        cell, nearest, stuck = found
        obstacle = nearest if stuck == lease.token else stuck
        claim = claims.of(obstacle)
        if claim is None or not lines.gives_way(claim):
            locked = Locked(cell, claims.in_line(engine.store.look([cell])[1][cell].line[0]).agent)
            locked.add_note(_DEADLOCK if stuck == lease.token else _HELD_UP)
            raise locked
        claims.evict(obstacle)


def _endless(engine: Engine, token: str, is_held_up: Callable[[str], bool]) -> tuple[str, str, str] | None:
    """A cell, who is right ahead there, and one whom that leads to and who cannot go on meanwhile."""
    seen = set()
    for cell, nearest in engine.claims.ahead_of(token).items():
        reached = [nearest]
        for other in reached:
            if other == token or is_held_up(other):
                return cell, nearest, other
            if other not in seen:
                seen.add(other)
                reached += engine.waits_for(other)
    return None
