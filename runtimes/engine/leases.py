"""The shell around the lines: one operation's locks and places in the queue, kept in the store.

Safety does not rest on clocks. Whoever finds a lease run out evicts its holder, and an evicted holder
holds nothing, whatever its own clock says.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future

from latticework.runtimes.core import lines
from latticework.runtimes.engine import places, prefixes
from latticework.runtimes.errors import LeaseExpired, Locked
from latticework.runtimes.records import Claim, Entry, Stage, Versions
from latticework.runtimes.stores.base import Store
from latticework.runtimes.tokens import is_from_this_process
from latticework.runtimes.waiting import owners
from latticework.runtimes.waiting.modes import new_signal
from latticework.spec.immutable import replace

CLAIMS = "claims"
LOST = (
    "lost "  # before the token of an attempt that another logs, or `resolve` would take that for its commit
)
SIGHT = 32  # how many places ahead a waiter looks for one whose leaving will wake it


class Claims:
    """All the claims on one store. Writers are in an atomic section."""

    can_lapse = True  # while the holder's process lives

    def __init__(self, store: Store, clock: Callable[[], float], strict: bool) -> None:
        self.store, self.clock = store, clock
        self._strict = strict  # a lease ends at its deadline, and not only once another wants its cells
        # The claims made through this object, each with a signal if another sleeps until it leaves a line.
        self._near: dict[str, Future[None] | None] = {}

    def of(self, token: str) -> Claim | None:
        return self.store.get(CLAIMS, token, Claim)  # type: ignore[no-any-return]

    def in_line(self, token: str) -> Claim:
        claim = self.of(token)
        assert claim is not None, "whoever stands in a line has a claim"
        return claim

    def counts(self, claim: Claim) -> bool:
        return not self._strict or claim.stage == "irrevocable" or lines.is_live(claim, self.clock())

    def put(self, token: str, claim: Claim) -> None:
        self.store.put(CLAIMS, token, claim)
        self._near.setdefault(token)

    def look(self, token: str, cells: Collection[str]) -> Versions:
        """The cells, with their lines as this operation meets them. Call it inside a section."""
        head, current = self.store.look(cells)
        return prefixes.as_seen_by(self.store, head, token, current, self.of)

    def waits_at(self, token: str) -> Iterator[places.Spot]:
        """Where it stands in each line in which it is not first. Call it inside a section."""
        if claim := self.of(token):
            current = self.look(token, claim.cells)
            for cell in lines.blocked(token, claim.cells, current):
                yield places.Spot(cell, current[cell].line, token, claim.places.get(cell, 0))

    def ahead_of(self, token: str) -> dict[str, str]:
        """For each cell that the operation waits for, the one right before it in line."""
        with self.store.snapshot():
            return {spot.cell: places.nearest(self.store, spot, 1)[0] for spot in self.waits_at(token)}

    def distance(self, token: str) -> int:
        """How many are before it in its longest line."""
        return max((places.distance(self.store, spot) for spot in self.waits_at(token)), default=0)

    def near_one_ahead(self, token: str) -> str | None:
        """One that must leave before this one's turn, and whose leaving will be signalled."""
        for spot in self.waits_at(token):
            for other in places.nearest(self.store, spot, SIGHT):
                if other in self._near and is_from_this_process(other):
                    return other
        return None

    def without_expired(self, cells: Collection[str], but: str) -> Versions:
        """The cells, once each first in line whose lease has run out is evicted."""
        while True:
            current = self.look(but, cells)
            firsts = {current[cell].line[0] for cell in lines.blocked(but, cells, current)}
            expired = [token for token in firsts if not lines.is_live(self.in_line(token), self.clock())]
            if not expired:
                return current
            for token in expired:
                self.evict(token)

    def require_retractable(self, cells: Collection[str]) -> None:
        current = self.look("", cells)
        for cell in lines.blocked("", cells, current):
            first = self.in_line(current[cell].line[0])
            if lines.stops_a_retraction(first, self.clock()):
                raise Locked(cell, first.agent)

    def evict(self, token: str) -> None:
        """Ends another's claim. Its operation may be dead, so the effects that it has started are logged."""
        if (claim := self.remove(token)) and claim.co:
            self.store.append(aborted(token, claim, self.store.head().clock + 1))

    def lapsed(self) -> Iterator[Entry]:
        """What would be logged if all whose leases have run out were evicted, without ids."""
        for token, claim in self.store.scan(CLAIMS, kind=Claim):
            if claim.co and not lines.is_live(claim, self.clock()):
                yield aborted(token, claim, 0)

    def remove(self, token: str) -> Claim | None:
        if claim := self.of(token):
            self.leave(token, claim, claim.cells)
            self.store.delete(CLAIMS, token)
        self._wake(token)
        self._near.pop(token, None)
        return claim

    def leave(self, token: str, claim: Claim, cells: Collection[str]) -> None:
        for cell, version in self.store.look(cells)[1].items():
            places.leave(self.store, cell, version, token, claim.places.get(cell, 0))
        self._wake(token)

    def signal(self, near: str) -> Future[None]:
        """Is set when that one leaves a line. Ask for it inside an atomic section."""
        signal = self._near[near] = self._near.get(near) or new_signal()
        return signal

    def _wake(self, token: str) -> None:
        if signal := self._near.get(token):
            self._near[token] = None
            signal.set_result(None)


class Lease:
    """`automatic`: the runtime takes these cells of its own accord, and validation does not rest on it."""

    def __init__(self, claims: Claims, token: str, agent: str, seconds: float, automatic: bool) -> None:
        self.token, self.agent, self.seconds, self.automatic = token, agent, seconds, automatic
        self._claims, self._store = claims, claims.store

    def find(self) -> Claim | None:
        return self._claims.of(self.token)

    def require(self) -> Claim:
        claim = self.find()
        if claim is None or not self._claims.counts(claim):
            raise LeaseExpired(
                f"Your lease of {self.seconds:g} s ran out, so others may have changed your cells. "
                "Read them again and redo the work."
            )
        return claim

    def ready(self) -> bool:
        """Whether it is first in all its lines. Asking keeps the lease alive, and never blocks."""
        return not self.ahead() and self.try_turn()

    def ahead(self) -> int:
        """How many are before it. It only reads, so it gives 0 when `try_turn` has work."""
        claims = self._claims
        with self._store.snapshot():
            claim, now = self.find(), claims.clock()
            if claim is None or not lines.is_live(claim, now + self.seconds / 2):
                return 0
            firsts = [claims.in_line(spot.front[0]) for spot in claims.waits_at(self.token)]
            return claims.distance(self.token) if any(lines.is_live(each, now) for each in firsts) else 0

    def is_due(self) -> bool:
        """Enough of the lease has gone for a renewal to be worth its write."""
        return not lines.is_live(self.require(), self._claims.clock() + self.seconds * 3 / 4)

    def try_turn(self) -> bool:
        """Keeps the lease alive, evicts those ahead whose leases have run out, and says if it is first."""
        with self._store.atomic():
            claim = self.require()
            current = self._claims.without_expired(claim.cells, self.token)
            is_first = not lines.blocked(self.token, claim.cells, current)
            if is_first or self.is_due():
                self.save(replace(claim, stage="running") if is_first and claim.stage == "waiting" else claim)
            return is_first

    def renew(self) -> None:
        with self._store.atomic():
            self.save(self.require())

    def release(self) -> None:
        with self._store.atomic():
            self._claims.remove(self.token)

    def save(self, claim: Claim) -> None:
        """Starts the lease afresh. Call it inside an atomic section."""
        self._claims.put(self.token, replace(claim, deadline=self._claims.clock() + self.seconds))

    def require_free(self, cells: Collection[str], waiter: owners.Owner | None = None) -> None:
        """No other operation may hold these, unless it gives way to the waiter."""
        current, own = self._claims.without_expired(cells, self.token), self.find()
        for cell in lines.blocked(self.token, cells, current):
            token = current[cell].line[0]
            first = self._claims.in_line(token)
            if not (own and lines.passes(own, first)):
                if not (waiter and owners.holds_up(waiter, token) and lines.gives_way(first)):
                    raise Locked(cell, first.agent, first.automatic)

    def join(self, cells: Collection[str], stage: Stage = "waiting") -> None:
        """Joins each cell's line, all in one step. `stage` is for an operation that has no claim yet."""
        with self._store.atomic():
            deadline = self._claims.clock() + self.seconds
            claim = self.find() or Claim(self.agent, deadline, (), stage, self.automatic)
            head, current = self._store.look(cells)
            claim, cells = prefixes.with_tickets(self._store, head, claim, cells)
            new, behind = sorted({*cells} - {*claim.cells}), dict(claim.places)
            for cell in new:
                version = current[cell]
                if claim.stage == "waiting":
                    line = lines.joined(version.line, self.token)
                else:
                    line = lines.joined_before_waiters(version.line, self.token, self._claims.in_line)
                if self.token in line:
                    self._store.put_cell(cell, replace(version, line=line))
                else:
                    behind[cell] = places.join_behind(self._store, cell, self.token)
            all_cells = tuple(sorted([*claim.cells, *new]))
            self._claims.put(self.token, replace(claim, cells=all_cells, places=behind))

    def take(self, cells: Collection[str]) -> None:
        """Holds the cells from now on, or raises `Locked`. Call it inside an atomic section."""
        self.require_free(cells)
        self.join(cells, "running")

    def give_up(self, cells: Collection[str]) -> None:
        """Leaves those of these lines in which it is still waiting."""
        with self._store.atomic():
            if claim := self.find():
                wanted = set(cells).intersection(claim.cells)
                left = lines.blocked(self.token, wanted, self._claims.look(self.token, wanted))
                self._claims.leave(self.token, claim, left)
                self.save(replace(claim, cells=tuple(cell for cell in claim.cells if cell not in left)))


def aborted(token: str, claim: Claim, id: int) -> Entry:
    entry = Entry(id, LOST + token, claim.agent, claim.read_time, io=claim.io, co=claim.co, aborted=True)
    return replace(entry, effect_keys=claim.effect_keys)
