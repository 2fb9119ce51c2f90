"""A clock that a driver moves by hand, so that it can make any one lease run out."""

from collections.abc import Iterable

from latticework.runtimes.core.lines import Line
from latticework.runtimes.engine.leases import CLAIMS, Lease
from latticework.runtimes.engine.places import whole_line
from latticework.runtimes.records import Claim
from latticework.runtimes.stores.base import Store

LEASE = 10.0


class Timekeeper:
    now = 0.0

    def __call__(self) -> float:
        return self.now

    def outlast(self, others: Iterable[Lease]) -> None:
        """Lets more than a lease's time pass, while the others renew theirs."""
        others = list(others)
        for _ in range(2):
            self.now += LEASE * 0.6
            for lease in others:
                lease.renew()

    def live(self, store: Store) -> set[str]:
        """The tokens whose leases have not run out."""
        return {token for token, claim in store.scan(CLAIMS, kind=Claim) if self.now < claim.deadline}

    def lines(self, store: Store) -> dict[str, Line]:
        """The lines that are not empty. An expired holder is evicted only when it is in the way."""
        live = self.live(store)
        lines = {cell: tuple(filter(live.__contains__, whole_line(store, cell))) for cell in store.names()}
        return {cell: line for cell, line in lines.items() if line}
