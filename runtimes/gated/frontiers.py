"""Each resource's line of unsettled epochs, and the last epoch to have committed on it.

A step looks only at the front of its own lines, so its cost does not depend on who else is waiting.
"""

import hashlib
import threading
from bisect import bisect_left, insort
from collections.abc import Iterable
from concurrent.futures import Future

from latticework.runtimes.gated import core
from latticework.runtimes.gated.errors import Overtaken
from latticework.runtimes.gated.ledger import Ledger
from latticework.runtimes.records import EPOCHS
from latticework.runtimes.stores.base import Store
from latticework.runtimes.waiting.modes import new_signal
from latticework.spec.immutable import replace

LINES, FRONTIERS = "lines", "frontiers"


class Frontiers:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The part of the lines that is in this process, so that a waiter sleeps until the one before it goes.
        self._lock = threading.Lock()
        self._near: dict[str, list[int]] = {}
        self._signals: dict[int, tuple[Future[None], set[str]]] = {}

    def next_epoch(self) -> int:
        epoch: int = self._store.get(EPOCHS, "next", int) or 0
        self._store.put(EPOCHS, "next", epoch + 1)
        return epoch

    def last_committed(self, resource: str) -> int | None:
        return self._store.get(FRONTIERS, resource, int)  # type: ignore[no-any-return]

    def would_be_late(self, ledger: Ledger, resources: Iterable[str]) -> list[str]:
        """Those of the resources on which a later epoch has committed."""
        return [each for each in resources if core.is_overtaken(ledger.epoch, self.last_committed(each))]

    def join(self, ledger: Ledger, resources: Iterable[str]) -> Ledger:
        new = [resource for resource in dict.fromkeys(resources) if resource not in ledger.resources]
        if late := self.would_be_late(ledger, new):
            raise Overtaken(f"Work that began after yours has already changed {late[0]!r}. Start again.")
        for resource in new:
            self._store.put(LINES, _place(resource, ledger.epoch), (ledger.epoch, ledger.token))
        return replace(ledger, resources=(*ledger.resources, *new))

    def advance(self, ledger: Ledger) -> None:
        for resource in ledger.resources:
            self._store.put(FRONTIERS, resource, ledger.epoch)

    def leave(self, ledger: Ledger) -> Ledger:
        for resource in ledger.resources:
            self._store.delete(LINES, _place(resource, ledger.epoch))
        self.wake(ledger.epoch)
        return replace(ledger, resources=())

    def ahead(self, ledger: Ledger) -> tuple[str, str] | None:
        """A resource that the ledger must wait for, and the token at the front of its line."""
        firsts = {
            epoch: (resource, token)
            for resource in ledger.resources
            for _, (epoch, token) in self._store.scan(LINES, _line(resource), tuple[int, str], 1)
        }
        epoch = core.earliest_ahead(ledger.epoch, firsts)
        return None if epoch is None else firsts[epoch]

    def add_signal(self, ledger: Ledger) -> None:
        with self._lock:
            _, known = self._signals.setdefault(ledger.epoch, (new_signal(), set()))
            for resource in set(ledger.resources) - known:
                known.add(resource)
                insort(self._near.setdefault(resource, []), ledger.epoch)

    def signal_before(self, resource: str, first: int, epoch: int) -> Future[None] | None:
        """Is set when the nearest one ahead that is in this process has left. None if there is none."""
        with self._lock:
            line = self._near.get(resource, [])
            place = bisect_left(line, epoch)
            return self._signals[line[place - 1]][0] if place and line[place - 1] >= first else None

    def wake(self, epoch: int) -> None:
        with self._lock:
            if epoch not in self._signals:
                return
            signal, resources = self._signals.pop(epoch)
            for resource in resources:
                line = self._near[resource]
                del line[bisect_left(line, epoch)]
                if not line:
                    del self._near[resource]
        signal.set_result(None)


def _line(resource: str) -> str:
    """Of one length, so that no line's prefix is that of another."""
    return hashlib.sha256(resource.encode()).hexdigest()[:32]


def _place(resource: str, epoch: int) -> str:
    return f"{_line(resource)}{epoch:020d}"
