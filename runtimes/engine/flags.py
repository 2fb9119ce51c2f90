"""L5's ledger: which effects rest on which cell, and which of them need a second look.

Those that rest on one value of a cell are kept together. A write looks up the values that are relied on, of
which there are seldom two, and reaches only the effects whose value it supersedes.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from latticework.runtimes.core import flagging
from latticework.runtimes.engine.listeners import Listeners
from latticework.runtimes.records import Entry, Versions
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import decode, encode, same
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Record, replace
from latticework.spec.values import freeze, show

# Compaction leaves all three, as the window after a commit never closes.
RELIED_ON = "relied on"  # by cell: the values on which effects rest
RESTING = "resting"  # by cell and value, and then by operation
FLAGS = "flags"  # by operation and cell: a `Flag`, without what the cell holds now


class Flag(Record, frozen=True):
    """The effects of an operation rest on a cell that has changed since."""

    operation: int
    agent: str
    effects: tuple[str, ...]  # as in the history
    keys: tuple[str, ...]  # of those that have one
    cell: str = ""
    seen: Any = None  # the value on which they rest
    current: Any = None
    writer: str = ""  # the agent whose write, or whose retraction, made the last change

    def __str__(self) -> str:
        cell, seen, current = (show(freeze(each), 200) for each in (self.cell, self.seen, self.current))
        called = ", ".join(effect.partition(":")[2] for effect in self.effects)
        keys = f" ({', '.join(self.keys)})" if self.keys else ""
        now = "back at" if freeze(self.seen) == freeze(self.current) else "now"
        return (
            f"Operation {self.operation} ({self.agent}) called {called}{keys}, relying on {cell} being "
            f"{seen}, but {self.writer} changed it, and it is {now} {current}."
        )


class Flags:
    """Writers are in an atomic section."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.listeners = Listeners[Flag]()

    def on_commit(
        self, entry: Entry, reads: Versions, writes: Mapping[str, str], replayed: Mapping[str, str]
    ) -> list[Flag]:
        """Flags what the writes supersede, which is never its own basis.

        A call `replayed` from a recorded result counts, as the attempt that made it may have been lost.
        One that is in doubt is given there too, as it may yet be found to have happened.
        """
        raised = []
        for cell, value in writes.items():
            raised += self._supersede(cell, value, entry.agent)
        if entry.co or replayed:
            keys = tuple(dict.fromkeys((*entry.effect_keys, *replayed.values())))
            resting = Flag(entry.id, entry.agent, tuple(dict.fromkeys((*entry.co, *replayed))), keys)
            for cell in entry.basis or ():
                self._watch(resting, cell, reads[cell].value)
        return raised

    def on_retract(self, taken: list[Entry]) -> list[Flag]:
        """Call it once the cells are back. Flags that are up stay up, as the effects are still out there."""
        for entry in taken:
            for cell in entry.basis or ():
                for value in self._relied_on(cell):
                    self._store.delete(RESTING, _group(cell, value) + _by_id(entry.id))
        raised = []
        for cell, now in self._store.look({cell for entry in taken for cell in entry.writes})[1].items():
            raised += self._supersede(cell, now.value, now.agent, since=now.writer)
        return raised

    def all(self) -> list[Flag]:
        with self._store.snapshot():
            flags = [flag for _, flag in self._store.scan(FLAGS, kind=Flag)]
            now = self._store.look({flag.cell for flag in flags})[1]
        return [replace(f, current=decode(now[f.cell].value), writer=now[f.cell].agent) for f in flags]

    def clear(self, flag: Flag, for_good: bool) -> bool:
        if not isinstance(flag, Flag):
            raise UsageError(f"`clear_flag` takes one of the flags that `flagged()` gives, not {flag!r:.60}")
        store, key = self._store, _by_id(flag.operation) + flag.cell
        if (kept := store.get(FLAGS, key, Flag)) is None:
            return True
        value = store.look([flag.cell])[1][flag.cell].value
        if not for_good and not same(value, encode(flag.current)):
            return False
        store.delete(FLAGS, key)
        entry = store.entry(flag.operation)
        if not for_good and not (entry and entry.aborted):
            self._watch(replace(kept, cell="", seen=None), flag.cell, value)
        return True

    def _relied_on(self, cell: str) -> list[str]:
        return self._store.get(RELIED_ON, cell) or []

    def _watch(self, resting: Flag, cell: str, value: str) -> None:
        values = self._relied_on(cell)
        known = next((each for each in values if same(each, value)), None)
        if known is None:
            self._store.put(RELIED_ON, cell, [*values, value])
        self._store.put(RESTING, _group(cell, known or value) + _by_id(resting.operation), resting)

    def _supersede(self, cell: str, written: str, writer: str, since: int = 0) -> list[Flag]:
        """`since` is the operation whose write a retraction has put back, which does not supersede itself."""
        store, values, raised = self._store, self._relied_on(cell), []
        gone = flagging.superseded(values, written)
        kept = [value for value in values if value not in gone]
        for value in gone:
            for key, resting in store.scan(RESTING, _group(cell, value), Flag):
                if resting.operation == since:
                    kept.append(value)
                else:
                    store.delete(RESTING, key)
                    flag = replace(resting, cell=cell, seen=decode(value))
                    self._put_up(flag)
                    raised.append(replace(flag, current=decode(written), writer=writer))
        if gone and kept:
            store.put(RELIED_ON, cell, kept)
        elif gone:
            store.delete(RELIED_ON, cell)
        return raised

    def _put_up(self, flag: Flag) -> None:
        self._store.put(FLAGS, _by_id(flag.operation) + flag.cell, flag)
        if (entry := self._store.entry(flag.operation)) and not entry.flagged:
            self._store.amend(replace(entry, flagged=True))


def _group(cell: str, value: str) -> str:
    return hashlib.sha256(f"{cell}\0{value}".encode()).hexdigest()[:32]


def _by_id(id: int) -> str:
    return f"{id:020d}"
