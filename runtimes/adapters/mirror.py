"""An engine whose cells stand for the items of a foreign store. The value of a cell is its item's digest."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol
from weakref import WeakSet

from latticework.runtimes.core import cells, lines
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.leases import CLAIMS, Claims, Lease
from latticework.runtimes.recording.recording import Recording
from latticework.runtimes.recording.timeline import UNSEEN
from latticework.runtimes.recording.values import digest
from latticework.runtimes.records import Claim, Entry
from latticework.runtimes.tokens import new_token
from latticework.runtimes.values import NULL
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.immutable import replace

Items = Mapping[str, Any]  # by cell: the store's own item or put, which has a `value`; None if there is none
NEVER = 1e12  # as a deadline, which JSON must hold


class ForeignStore(Protocol):
    async def fetch(self, mode: Mode, cells: Collection[str]) -> Items: ...
    async def write(self, mode: Mode, puts: Items) -> None: ...


class Mirror(Engine):
    """Anyone may write to the store, so the mirror is at L0, and each transaction has a level of its own.

    Without a store it stands in for the mirror that some work will turn out to use.
    """

    def __init__(self, foreign: ForeignStore | None = None) -> None:
        super().__init__("L0")
        self.claims = _Claims(self.store, self.clock, strict=False)
        self.foreign = foreign
        self.epoch = new_token()  # counts of changes mean nothing to another mirror
        self.recordings: WeakSet[Recording] = WeakSet()

    def stand_for(self, other: "Mirror") -> None:
        vars(self).update(vars(other))

    def catch_up(self, found: Mapping[str, str], since: int, prefixes: tuple[str, ...], by: str) -> set[str]:
        """Takes in digests that were fetched after that time. Call it inside an atomic section.

        If another's write may have overtaken some, or is about to, it returns those cells instead.
        """
        head, current = self.store.look(found)
        changed = {cell: text for cell, text in found.items() if text != current[cell].value}
        contested = {cell for cell in changed if current[cell].writer > since}
        tokens = {current[cell].line[0] for cell in lines.blocked(by, found, current)}
        if prefixes:
            tokens |= {token for token, _ in self.store.scan(CLAIMS)} - {by}
        for token in tokens:
            writing = self.claims.in_line(token).io
            contested.update(cell for cell in writing if cell in found or cell.startswith(prefixes))
        if changed and not contested:  # written past the mirror, which has happened whoever holds the cell
            self.store.append(Entry(head.clock + 1, "", UNSEEN, head.clock, writes=changed))
            for cell, text in changed.items():
                self.store.put_cell(cell, cells.assigned(current[cell], text, head.clock + 1, UNSEEN, False))
            self.drop_log()
        return contested

    def tell(self, event: Callable[[Recording, str, dict[str, Any]], None], items: Items) -> None:
        """Each recording hears of it."""
        if self.recordings:
            for recording in list(self.recordings):
                event(recording, self.epoch, values_of(items))

    def drop_log(self) -> None:
        """Nothing is retracted here, and nobody reads the past."""
        head = self.store.head()
        self.store.put_head(replace(head, horizon=head.clock))

    def cut_in(self, token: str, agent: str, names: set[str], to_write: bool) -> Lease:
        """A place for one round trip, which never waits for a model.

        It goes before all who wait. A retry loses its turn to a write; a read does without its cells.
        """
        with self.store.atomic():
            for cell, version in self.store.look(names)[1].items():
                first = self.claims.of(version.line[0]) if version.line else None
                if first and first.stage == "running" and lines.gives_way(first):
                    if to_write:
                        self.claims.evict(version.line[0])
                    else:
                        names = names - {cell}
            lease = self.new_lease(token, agent)
            lease.join(names, "running")
            return lease


class _Claims(Claims):
    def put(self, token: str, claim: Claim) -> None:
        """A round trip cannot be called back, and its process is this one, so its lease never runs out."""
        super().put(token, claim if lines.gives_way(claim) else replace(claim, deadline=NEVER))


def values_of(items: Items) -> dict[str, Any]:
    return {cell: None if item is None else item.value for cell, item in items.items()}


def digests_of(items: Items) -> dict[str, str]:
    """As a cell holds them: in JSON."""
    return {cell: NULL if value is None else f'"{digest(value)}"' for cell, value in values_of(items).items()}
