"""An engine whose cells stand for the items of a foreign store. The value of a cell is its item's digest."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol
from weakref import WeakSet

from latticework.runtimes.core import cells, lines
from latticework.runtimes.engine import Engine
from latticework.runtimes.leases import CLAIMS, Claims, Lease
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

    # Call these inside an atomic section.

    def contested(self, found: Mapping[str, str], since: int, prefixes: tuple[str, ...], by: str) -> set[str]:
        """Of cells fetched after that time, those that another's write may have overtaken, or is about to."""
        current = self.store.look(found)[1]
        firsts = {current[cell].line[0] for cell in lines.blocked(by, found, current)}
        claims = dict(self.store.scan(CLAIMS, kind=Claim)) if prefixes else {}
        claims |= {token: self.claims.in_line(token) for token in firsts}
        writing = {cell for token, claim in claims.items() if token != by for cell in claim.io}
        overtaken = {cell for cell, now in current.items() if now.writer > since and now.value != found[cell]}
        return overtaken | {cell for cell in writing if cell in found or cell.startswith(prefixes)}

    def catch_up(self, found: Mapping[str, str]) -> None:
        """What differs from the mirror was written past it. That has happened, whoever holds the cell."""
        head, current = self.store.look(found)
        if changed := {cell: text for cell, text in found.items() if text != current[cell].value}:
            id = head.clock + 1
            self.store.append(Entry(id, "", UNSEEN, head.clock, writes=changed))
            for cell, text in changed.items():
                self.store.put_cell(cell, cells.assigned(current[cell], text, id, UNSEEN, False))
            self.drop_log()

    def drop_log(self) -> None:
        """Nothing is retracted here, and nobody reads the past."""
        head = self.store.head()
        self.store.put_head(replace(head, horizon=head.clock))

    def thinking(self, names: Collection[str]) -> dict[str, str]:
        """The cells that a retry holds for as long as its model thinks, each with that retry's token."""
        firsts = {cell: each.line[0] for cell, each in self.store.look(names)[1].items() if each.line}
        claims = {token: self.claims.in_line(token) for token in firsts.values()}
        thinkers = {token for token, each in claims.items() if each.stage == "running" and each.automatic}
        return {cell: token for cell, token in firsts.items() if token in thinkers}

    def cut_in(self, token: str, agent: str, names: Collection[str]) -> Lease:
        """A place for one round trip to the store, ahead of all who wait to think."""
        lease = self.new_lease(token, agent)
        lease.join(names, "running")
        return lease


class _Claims(Claims):
    def put(self, token: str, claim: Claim) -> None:
        """A round trip cannot be called back, and its process is this one, so its lease never runs out."""
        super().put(token, claim if lines.gives_way(claim) else replace(claim, deadline=NEVER))


def value_of(item: Any) -> Any:
    return None if item is None else item.value


def values_of(items: Items) -> dict[str, Any]:
    return {cell: value_of(item) for cell, item in items.items()}


def digests_of(items: Items) -> dict[str, str]:
    """As a cell holds them: in JSON."""
    return {cell: NULL if value is None else f'"{digest(value)}"' for cell, value in values_of(items).items()}
