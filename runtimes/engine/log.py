"""What is done with the log: reading the past, retracting, compacting, and telling it as a history."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from latticework.runtimes.core import causality, cells
from latticework.runtimes.engine.registry import Registry
from latticework.runtimes.errors import Compacted, NotRetractable
from latticework.runtimes.records import Entry, Versions
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import NULL, decode
from latticework.spec.immutable import Map, Record, replace
from latticework.spec.operation import DEFAULTS, Operation
from latticework.spec.values import freeze

FLOOR = "floor"
SOURCES = "sources"  # by writer and cell: other dropped writes, of operations that kept ones read from


class Write(Record, frozen=True):
    """Compaction keeps, for each cell, the last surviving write that it dropped."""

    value: str = NULL
    writer: int = 0
    agent: str = ""
    aborted: bool = False  # only among the sources


def as_of(store: Store, cells: Collection[str], time: int) -> Versions:
    """Each cell with the value and the writer of its latest surviving write up to that time."""
    with store.snapshot():
        found = store.look(cells)[1]
        for cell, now in found.items():
            if now.writer > time:
                write = _latest_surviving(store, cell, now.writer, time)
                if write.writer > time:
                    raise Compacted(f"What {cell!r} held when you began has been compacted. Start again.")
                found[cell] = replace(now, value=write.value, writer=write.writer)
    return found


def _latest_surviving(store: Store, cell: str, writer: int, time: int) -> Write:
    if entry := cells.latest_surviving(cell, writer, time, store.entry):
        return Write(entry.writes[cell], entry.id, entry.agent)
    return store.get(FLOOR, cell, Write) or Write()


def retraction(store: Store, id: int, cascades: bool) -> list[Entry]:
    """The entries that retracting this one takes."""
    head = store.head()
    if type(id) is not int or not 0 < id <= head.clock:
        raise NotRetractable(f"there is no operation {id!r}; an id is `tx.id` after a commit")
    root = store.entry(id)
    if root is None:
        raise NotRetractable(f"operation {id} has been compacted; only those after {head.horizon} are kept")
    if root.aborted:
        raise NotRetractable(f"operation {id} is already aborted")
    return causality.cascade(root, store.entries(id)) if cascades else [root]


def retract(store: Store, taken: list[Entry]) -> None:
    """Marks the entries aborted, and puts their cells back to the latest surviving values."""
    for entry in taken:
        store.amend(replace(entry, aborted=True))
    agents = {entry.id: entry.agent for entry in taken}
    head, current = store.look({cell for entry in taken for cell in entry.writes})
    for cell, now in current.items():
        if now.writer in agents:
            write = _latest_surviving(store, cell, now.writer, head.clock)
            store.put_cell(cell, cells.assigned(now, write.value, write.writer, agents[now.writer], True))
    store.put_head(replace(head, retractions=head.retractions + 1))


def preds_after(store: Store, time: int) -> set[int]:
    return {pred for entry in store.entries(time) for pred in entry.preds}


def compact(store: Store, horizon: int, preds: Collection[int]) -> None:
    """Drops the entries up to the horizon. The writes of these predecessors stay in the history."""
    for key, write in store.scan(SOURCES, kind=Write):
        if write.writer not in preds:
            store.delete(SOURCES, key)
    floor: dict[str, Write] = {}
    for entry in store.entries():
        if entry.id > horizon:
            break
        for cell, value in entry.writes.items():
            lost = write = Write(value, entry.id, entry.agent, entry.aborted)
            if not entry.aborted:
                lost = floor.get(cell) or store.get(FLOOR, cell, Write) or Write()
                floor[cell] = write
            if lost.writer in preds:
                store.put(SOURCES, f"{lost.writer} {cell}", lost)
    for cell, write in floor.items():
        store.put(FLOOR, cell, write)
    store.put_head(replace(store.head(), horizon=horizon))


def operations(store: Store, registry: Registry, unlogged: Iterable[Entry]) -> Iterator[Operation]:
    """The history. It opens with the compacted writes that still matter, so that no read lacks its source,
    and ends with the lost attempts that have left effects behind and are not in the log yet.
    """
    kept: defaultdict[tuple[int, str, bool], dict[str, str]] = defaultdict(dict)
    sources = [(key.partition(" ")[2], write) for key, write in store.scan(SOURCES, kind=Write)]
    for cell, write in store.scan(FLOOR, kind=Write) + sources:
        kept[write.writer, write.agent, write.aborted][cell] = write.value
    for (id, agent, aborted), writes in sorted(kept.items()):
        yield operation(Entry(id, "", agent, id - 1, writes=writes, aborted=aborted), registry)
    for entry in store.entries():
        yield operation(entry, registry)
    for id, entry in enumerate(unlogged, store.head().clock + 1):
        yield operation(replace(entry, id=id), registry)


def operation(entry: Entry, registry: Registry) -> Operation:
    return Operation(
        entry.id,
        entry.agent,
        entry.read_time,
        entry.id,
        Map({cell: freeze(decode(text)) for cell, text in entry.reads.items()}),
        Map({cell: freeze(decode(text)) for cell, text in entry.writes.items()}),
        entry.planned_tool,
        registry.named_by(entry.read_registry),
        registry.named_by(entry.write_registry),
        entry.io,
        entry.co,
        entry.compensated,
        entry.aborted,
        frozenset(entry.preds),
        searched=frozenset(entry.searched),
        effect_keys=frozenset(entry.effect_keys),
        basis=DEFAULTS["basis"] if entry.basis is None else frozenset(entry.basis),
        flagged=entry.flagged,
    )
