"""Waiting for one's turn at some cells. A wait that could never end is an error."""

import math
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
FEW = 8  # with more ahead, that look waits a WATCH for each of them, as it has to follow them all
GRACE = 5.0  # seconds for another thread to end an operation that this one has stepped by hand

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
    enclosing = {token: tx for token, tx in nesting.enclosing().items() if token != lease.token}
    starters = () if engine.claims.can_lapse else nesting.starters()
    around = [*enclosing, *starters]
    holds_up_others = owners.holds_up_any(mode.waiter, but=lease.token)
    joined, polls, watched_at = False, False, engine.clock()
    graced_until = watched_at + min(GRACE, lease.seconds / 4)
    patient_until = watched_at + engine.lease  # a starter that still holds on is taken to await this thread

    def is_held_up(token: str) -> bool:
        if token in enclosing and (claim := engine.claims.of(token)):
            now = engine.clock()
            if lines.gives_way(claim) or nesting.is_waiting_for_it(claim.deadline, now, engine.lease):
                return True
            if enclosing[token].by_hand and now >= graced_until:
                return True
        if token in starters and engine.clock() >= patient_until:
            return True
        return owners.holds_up(mode.waiter, token)

    def watch() -> float:
        """Looks for a deadlock, if one can arise. Returns the seconds after which to do so again."""
        nonlocal watched_at
        if not (holds_up_others or any(map(engine.claims.of, around))):
            if not holding:
                return math.inf
            ahead = engine.claims.distance(lease.token)
            if ahead > FEW and (left := watched_at + WATCH * ahead - engine.clock()) > 0:
                return left
        watched_at = engine.clock()
        _require_an_end(engine, lease, is_held_up)
        return min(WATCH, engine.lease / 8)

    def look() -> NotYet | None:
        nonlocal joined, polls
        if polls and (ahead := lease.ahead()) and not any(map(engine.claims.of, around)):
            return NotYet(lease.seconds / 4, ahead=ahead)
        with engine.store.atomic(cells):  # so that of a cycle, only the one who would close it is refused
            if holding:
                lease.require()
            if not joined or (lease.automatic and lease.find() is None):  # it may have had to give way
                lease.join(cells)
            at_most, renews = watch(), lease.is_due()
            wait = None if lease.try_turn() else _when_to_look(engine, mode, lease, at_most)
        joined, polls = True, bool(wait and not wait.signal and at_most == math.inf)
        if holding and (renews or wait is None):
            holding()
        return wait

    await wait_until(mode, partial(mode.step, look))


def _when_to_look(engine: Engine, mode: Mode, lease: Lease, at_most: float) -> NotYet:
    claims, now = engine.claims, engine.clock()
    at_most = min(at_most, max(0, lease.require().deadline - lease.seconds / 2 - now))  # then it renews
    near = claims.near_one_ahead(lease.token) if mode.keeps_real_time else None
    if near and (left := claims.in_line(near).deadline - now) > 0:
        return NotYet(min(at_most, left), claims.signal(near))
    return NotYet(min(at_most, lease.seconds / 4), ahead=claims.distance(lease.token))


def _require_an_end(engine: Engine, lease: Lease, is_held_up: Callable[[str], bool]) -> None:
    """Whoever is in the way gives way if it can."""
    claims = engine.claims
    claims.without_expired(lease.require().cells, lease.token)
    while found := _endless(engine, lease.token, is_held_up):
        cell, nearest, stuck = found
        obstacle = nearest if stuck == lease.token else stuck
        claim = claims.of(obstacle)
        # Of a cycle, one that can still be run again is the better to lose.
        outranks = stuck == lease.token and lease.require().stage == "irrevocable"
        if claim is None or not (lines.gives_way(claim) or (outranks and claim.stage != "irrevocable")):
            locked = Locked(cell, claims.in_line(claims.look(lease.token, [cell])[cell].line[0]).agent)
            locked.add_note(_DEADLOCK if stuck == lease.token else _HELD_UP)
            raise locked
        claims.evict(obstacle)


def _endless(engine: Engine, token: str, is_held_up: Callable[[str], bool]) -> tuple[str, str, str] | None:
    """A cell, who is right ahead there, and one whom that leads to and who cannot go on meanwhile."""
    seen, ahead = set(), engine.claims.ahead_of(token)
    for cell, nearest in ahead.items():
        reached = [nearest]
        for other in reached:
            if other == token or is_held_up(other):
                return cell, nearest, other
            if other not in seen:
                seen.add(other)
                onward = engine.waits_for(other)
                if token in onward:  # where it merely waits before the other, its leaving would end nothing
                    for line, before in engine.claims.ahead_of(other).items():
                        if before == token and line in ahead:
                            onward.remove(token)
                reached += onward
    return None
