"""An engine whose cells stand for the items of a foreign store. The value of a cell is its item's digest."""

import copy
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context
from weakref import WeakSet

from latticework.runtimes.adapters.foreign import ForeignStore
from latticework.runtimes.core import cells, lines
from latticework.runtimes.engine import prefixes, promise
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.leases import CLAIMS, Claims, Lease
from latticework.runtimes.errors import StoreError
from latticework.runtimes.recording.recording import Recording
from latticework.runtimes.recording.timeline import UNSEEN
from latticework.runtimes.records import Claim, Entry
from latticework.runtimes.stores.base import Store
from latticework.runtimes.tokens import is_from_this_process, new_token
from latticework.spec.immutable import replace

FOR_EVER = 4e6  # seconds: about the longest that a thread can be asked to wait


class Mirror(Engine):
    """Anyone may write to the store, so the mirror is at L0, and each transaction has a level of its own.

    Processes that share the store share the mirror's `url`. Without a store, it stands in for the mirror
    that some work will turn out to use.
    """

    origin: "Mirror | None" = None

    def __init__(
        self, foreign: ForeignStore | None = None, url: str | None = None, lease: float = 60.0
    ) -> None:
        super().__init__("L0", url, lease=lease)
        self.claims = _Shared(self.store, self.clock, lease) if url else _Own(self.store, self.clock, False)
        self.foreign = foreign
        self.is_instant = bool(foreign and foreign.is_instant and not url)
        self.recordings: WeakSet[Recording] = WeakSet()
        with self.store.atomic():
            self.epoch: str = self.store.get(
                promise.MIRROR, "epoch"
            )  # counts of changes mean nothing to another
            if self.epoch is None:
                if self.store.head().clock:
                    raise StoreError("a Runtime has its history at this URL, and a guard would drop it")
                self.epoch = new_token()
                self.store.put(promise.MIRROR, "epoch", self.epoch)

    def stand_for(self, other: "Mirror") -> None:
        self.__dict__ = other.__dict__

    def is_same(self, other: "Mirror") -> bool:
        return self.store is other.store and self.foreign is other.foreign

    def beside(self, foreign: ForeignStore) -> "Mirror":
        """For another handle on the same store. The two share their connections."""
        mirror = copy.copy(self)
        mirror.foreign, mirror.origin = foreign, self
        return mirror

    def catch_up(self, found: Mapping[str, str], since: int, under: tuple[str, ...], by: str) -> set[str]:
        """Takes in digests that were fetched after that time. Call it inside an atomic section.

        If another's write may have overtaken some, or is about to, it returns those cells instead.
        """
        head, current = self.store.look(found)
        changed = {cell: text for cell, text in found.items() if text != current[cell].value}
        contested = {cell for cell in changed if current[cell].writer > since}
        tokens = {version.line[0] for version in current.values() if version.line}
        if under or head.prefix_lengths:
            tokens.update(token for token, _ in self.store.scan(CLAIMS))
        for token in tokens - {by}:
            writing = self.claims.in_line(token).io
            contested.update(cell for cell in writing if cell in found or cell.startswith(under))
        if changed and not contested:  # written past the mirror, which has happened whoever holds the cell
            self.take_in(changed, UNSEEN)
        return contested

    def take_in(self, digests: Mapping[str, str], agent: str) -> None:
        """The store holds these now. Call it inside an atomic section."""
        head, current = self.store.look(digests)
        promise.write_with(self.store, head, self.mechanisms)
        self.store.append(Entry(head.clock + 1, "", agent, head.clock))
        for cell, text in digests.items():
            self.store.put_cell(cell, cells.assigned(current[cell], text, head.clock + 1, agent, False))
        self.drop_log()

    def drop_log(self) -> None:
        """Nothing is retracted here, and nobody reads the past."""
        head = self.store.head()
        self.store.put_head(replace(head, horizon=head.clock))

    def cut_in(self, token: str, agent: str, names: set[str], to_write: bool) -> Lease:
        """A place for one round trip, which waits for no retry to think.

        It goes before all who wait. A retry loses its turn to a write; a read does without its cells.
        """
        with self.store.atomic():
            for name, firsts in prefixes.firsts_around(self.store, self.store.head(), names).items():
                for first in set(firsts.values()):
                    claim = self.claims.of(first)
                    if claim and claim.stage == "running" and lines.gives_way(claim):
                        if to_write:
                            self.claims.evict(first)
                        else:
                            names = names - {name}
            lease = self.new_lease(token, agent)
            lease.join(names, "running")
            return lease

    def let_lapse(self, token: str) -> None:
        """Its operation is over. Should the store have failed to hear that, the lease will end the claim."""
        if isinstance(self.claims, _Shared):
            self.claims.let_lapse(token)


class _Own(Claims):
    """Neither a write to the store nor an effect can be called back, so whoever makes one keeps its lease."""

    can_lapse = False

    def put(self, token: str, claim: Claim) -> None:
        kept = claim if lines.gives_way(claim) else replace(claim, deadline=self.clock() + FOR_EVER)
        super().put(token, kept)


class _Shared(Claims):
    """Another process may die, so there a lease is kept by a thread that renews it."""

    can_lapse = False

    def __init__(self, store: Store, clock: Callable[[], float], lease: float) -> None:
        super().__init__(store, clock, strict=False)
        self._lease = lease
        self._kept: set[str] = set()
        self._keeper: threading.Thread | None = None

    def put(self, token: str, claim: Claim) -> None:
        super().put(token, claim)
        if not lines.gives_way(claim) and is_from_this_process(token):
            self._kept.add(token)
            if not (self._keeper and self._keeper.is_alive()):  # a fork leaves it behind
                self._keeper = threading.Thread(target=self._keep, name="latticework leases", daemon=True)
                Context().run(self._keeper.start)  # or it would keep alive the work that started it

    def let_lapse(self, token: str) -> None:
        self._kept.discard(token)

    def _keep(self) -> None:
        while self._keeper is threading.current_thread():
            time.sleep(self._lease / 4)
            with suppress(StoreError), self.store.atomic():
                for token in list(self._kept):
                    if is_from_this_process(token) and (claim := self.of(token)):
                        deadline = max(claim.deadline, self.clock() + self._lease)
                        super().put(token, replace(claim, deadline=deadline))
                    else:
                        self._kept.discard(token)
                if not self._kept:
                    self._keeper = None
