"""What is done with the log: reading the past, retracting, compacting, and telling it as a history."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

from latticework.runtimes.core import causality, cells
from latticework.runtimes.engine.registry import Registry
from latticework.runtimes.engine.texts import FLOOR, SOURCES, Texts, Write, referred_to
from latticework.runtimes.errors import Compacted, NotRetractable
from latticework.runtimes.records import Entry, Patch, Versions
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import decode
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import DEFAULTS, Operation
from latticework.spec.values import freeze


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
        return Write(Texts(store).written(entry, cell), entry.id, entry.agent)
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


def needs_after(store: Store, time: int, goal: int) -> dict[int, int]:
    """The operations whose writes later ones need, each with the last that does. Those up to the goal are
    to be dropped too, and until then need only their values.
    """
    return {
        writer: entry.id
        for entry in store.entries(time)
        for writer in (*referred_to(entry), *(entry.preds if entry.id > goal else ()))
    }


def compact(store: Store, horizon: int, needs: Mapping[int, int]) -> None:
    """Drops the entries up to the horizon. The writes that later ones need stay in the history."""
    texts = Texts(store)
    floor: dict[str, Write] = {}
    for entry in store.entries():
        if entry.id > horizon:
            break
        for cell in entry.writes:
            lost = write = Write(texts.written(entry, cell), entry.id, entry.agent, entry.aborted)
            if not entry.aborted:
                lost = floor.get(cell) or store.get(FLOOR, cell, Write) or Write()
                floor[cell] = write
            if needs.get(lost.writer, 0) > horizon:
                store.put(SOURCES, f"{lost.writer} {cell}", lost)
    for key, write in store.scan(SOURCES, kind=Write):
        if needs.get(write.writer, 0) <= horizon:
            store.delete(SOURCES, key)
    for cell, write in floor.items():
        store.put(FLOOR, cell, write)
    store.put_head(replace(store.head(), horizon=horizon))


def operations(store: Store, registry: Registry, unlogged: Iterable[Entry]) -> Iterator[Operation]:
    """The history. It opens with the compacted writes that still matter, so that no read lacks its source,
    and ends with the lost attempts that have left effects behind and are not in the log yet.
    """
    kept: defaultdict[tuple[int, str, bool], dict[str, str | Patch]] = defaultdict(dict)
    sources = [(key.partition(" ")[2], write) for key, write in store.scan(SOURCES, kind=Write)]
    for cell, write in store.scan(FLOOR, kind=Write) + sources:
        kept[write.writer, write.agent, write.aborted][cell] = write.value
    dropped = (
        Entry(id, "", agent, id - 1, writes=writes, aborted=aborted)
        for (id, agent, aborted), writes in sorted(kept.items())
    )
    lost = (replace(entry, id=id) for id, entry in enumerate(unlogged, store.head().clock + 1))
    return told(store, registry, chain(dropped, store.entries(), lost))


def told(store: Store, registry: Registry, entries: Iterable[Entry]) -> Iterator[Operation]:
    """The entries as operations. Use it up inside one section."""
    texts = Texts(store)
    return (_operation(entry, registry, texts) for entry in entries)


def _operation(entry: Entry, registry: Registry, texts: Texts) -> Operation:
    return Operation(
        entry.id,
        entry.agent,
        entry.read_time,
        entry.id,
        Map({cell: freeze(decode(texts.read(entry, cell))) for cell in entry.reads}),
        Map({cell: freeze(decode(texts.written(entry, cell))) for cell in entry.writes}),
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
