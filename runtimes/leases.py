"""The shell around the lines: one operation's locks and places in the queue, kept in the store.

Safety does not rest on clocks. Whoever finds a lease run out evicts its holder, and an evicted holder
cannot commit, whatever its own clock says.
"""

from collections.abc import Callable, Collection, Iterator

from latticework.runtimes.core import lines
from latticework.runtimes.errors import LeaseExpired, Locked
from latticework.runtimes.records import Claim, Versions
from latticework.runtimes.stores.base import Store
from latticework.spec.immutable import replace

CLAIMS = "claims"
SHORTEST_PAUSE, LONGEST_PAUSE = 0.0005, 0.05  # seconds, for the next in line


class Lease:
    def __init__(self, store: Store, token: str, agent: str, seconds: float, clock: Callable[[], float]):
        self.token, self.agent = token, agent
        self._store, self._seconds, self._clock = store, seconds, clock
        self._position = 0  # how many were ahead in its longest line, when it last looked

    def ready(self) -> bool:
        """Whether it is first in all its lines. Asking keeps the lease alive, and never blocks."""
        with self._store.snapshot():
            claim = self.require()
            current = self._store.look(claim.cells)[1]
            self._position = max((each.line.index(self.token) for each in current.values()), default=0)
            cell = lines.blocked(self.token, claim.cells, current)
            if cell is not None and self._is_live(current[cell].line[0]):
                if lines.is_live(claim, self._clock() + self._seconds / 2):
                    return False
        with self._store.atomic():
            self.renew()
            return lines.blocked(self.token, claim.cells, self._without_expired(claim.cells)) is None

    def pauses(self) -> Iterator[float]:
        """Between calls of `ready`: short near the front of a line that moves, and never near a lease."""
        position, pause = 0, 0.0
        while True:
            least = SHORTEST_PAUSE * max(self._position, 1)
            pause = max(least, min(pause * 1.2, LONGEST_PAUSE)) if position == self._position else least
            position = self._position
            yield min(pause, self._seconds / 4)

    def renew(self) -> None:
        with self._store.atomic():
            claim = replace(self.require(), deadline=self._clock() + self._seconds)
            self._store.put(CLAIMS, self.token, claim)

    def release(self) -> None:
        with self._store.atomic():
            self._evict(self.token)

    def require(self) -> Claim:
        claim: Claim | None = self._store.get(CLAIMS, self.token, Claim)
        if claim is None or not lines.is_live(claim, self._clock()):
            raise LeaseExpired(
                f"Your lease of {self._seconds:g} s ran out, so others may have changed your cells. "
                "Read them again and redo the work."
            )
        return claim

    def require_free(self, cells: Collection[str]) -> Versions:
        """The cells, which no other operation may hold. Call it inside an atomic section."""
        current = self._without_expired(cells)
        cell = lines.blocked(self.token, cells, current)
        if cell is not None:
            raise Locked(cell, self._store.get(CLAIMS, current[cell].line[0], Claim).agent)
        return current

    def join(self, cells: Collection[str]) -> None:
        """Goes to the back of each cell's line, all in one step."""
        with self._store.atomic():
            first = Claim(self.agent, self._clock() + self._seconds, ())
            claim = self._store.get(CLAIMS, self.token, Claim) or first
            self._store.put(CLAIMS, self.token, replace(claim, cells=tuple(sorted({*claim.cells, *cells}))))
            for cell, version in self._store.look(cells)[1].items():
                self._store.put_cell(cell, replace(version, line=lines.joined(version.line, self.token)))

    def ahead(self) -> dict[str, Locked]:
        """By token, everyone whom it waits for, directly or through others, as the refusal they would be."""
        found: dict[str, Locked] = {}
        with self._store.snapshot():
            waiting = [(self.token, self.require())]
            for token, claim in waiting:
                for cell, version in self._store.look(claim.cells)[1].items():
                    for other in version.line[: version.line.index(token)]:
                        if other not in found:
                            theirs = self._store.get(CLAIMS, other, Claim)
                            found[other] = Locked(cell, theirs.agent)
                            waiting.append((other, theirs))
        return found

    def _is_live(self, token: str) -> bool:
        return lines.is_live(self._store.get(CLAIMS, token, Claim), self._clock())

    def _without_expired(self, cells: Collection[str]) -> Versions:
        while True:
            current = self._store.look(cells)[1]
            holders = {version.line[0] for version in current.values() if version.line} - {self.token}
            expired = [token for token in holders if not self._is_live(token)]
            if not expired:
                return current
            for token in expired:
                self._evict(token)

    def _evict(self, token: str) -> None:
        claim = self._store.get(CLAIMS, token, Claim)
        if claim is not None:
            self._store.delete(CLAIMS, token)
            for cell, version in self._store.look(claim.cells)[1].items():
                self._store.put_cell(cell, replace(version, line=lines.left(version.line, token)))
