"""One recording for many processes. Each keeps a copy of the timeline, and adds to it when up to date."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from latticework.runtimes.errors import StoreError
from latticework.runtimes.recording.history import history_of
from latticework.runtimes.recording.timeline import Record, Timeline
from latticework.runtimes.stores.base import Store

HEAD = "recorder"  # the version, the clock, and whether a store is needed and was seen
OPERATIONS = "recorded"  # by their place on the timeline
PARTS = "recorded parts"  # operations that may still grow, such as a batch of tool calls
COUNTS = "recorded names"
VERSION = 1


class Shared:
    def __init__(self, store: Store, needs_store: bool) -> None:
        self._store = store
        with store.atomic():
            if not _is_used(store):
                store.put(HEAD, "version", VERSION)
            if needs_store:
                store.put(HEAD, "needs a store", True)

    @contextmanager
    def section(self, timeline: Timeline) -> Iterator[None]:
        store = self._store
        with store.atomic():
            clock, count = store.get(HEAD, "time") or (0, 0)
            for place in range(len(timeline.records), count):
                timeline.add(json.loads(store.get(OPERATIONS, _key(place))))
            if len(timeline.records) > count:
                raise StoreError("an earlier part of this recording was not stored, so it has a hole")
            timeline.clock = clock
            yield
            if (timeline.clock, len(timeline.records)) != (clock, count):
                for place in range(count, len(timeline.records)):
                    store.put(OPERATIONS, _key(place), json.dumps(timeline.records[place]))
                store.put(HEAD, "time", (timeline.clock, len(timeline.records)))

    def publish(self, part: str, records: list[Record]) -> None:
        with self._store.atomic():
            self._store.put(PARTS, part, json.dumps(records))

    def count(self, name: str) -> int:
        """One more of this name."""
        with self._store.atomic():
            count: int = (self._store.get(COUNTS, name) or 0) + 1
            self._store.put(COUNTS, name, count)
            return count

    def number(self, store: str) -> int:
        with self._store.atomic():
            stores: list[str] = self._store.get(HEAD, "stores") or []
            if store not in stores:
                stores.append(store)
                self._store.put(HEAD, "stores", stores)
            return stores.index(store) + 1

    def history(self) -> list[Record]:
        with self._store.snapshot():
            return recorded_in(self._store) or []


def recorded_in(store: Store) -> list[Record] | None:
    """The history, or None if no recorder has used the store. Call it inside a section."""
    if not _is_used(store):
        return None
    records = [json.loads(text) for _, text in store.scan(OPERATIONS)]
    records += [each for _, text in store.scan(PARTS) for each in json.loads(text)]
    return history_of(records, store.get(HEAD, "needs a store") and not store.get(HEAD, "stores"))


def _is_used(store: Store) -> bool:
    version = store.get(HEAD, "version")
    if version not in (None, VERSION):
        raise StoreError(f"this recording has version {version}; upgrade latticework")
    return version is not None


def _key(place: int) -> str:
    return f"{place:012}"
