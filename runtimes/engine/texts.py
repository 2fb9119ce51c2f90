"""How the log holds long values: a read names the write that it saw, and a write is a patch of the last."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from zlib import crc32

from latticework.runtimes.core import patches
from latticework.runtimes.records import Entry, Head, Patch, Versions
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import NULL, encode, require_fits
from latticework.spec.immutable import Record

SHORT = 512  # characters, up to which a value is just copied
RECENT = 4  # versions of a cell that a reader of the log keeps at hand

FLOOR = "floor"
SOURCES = "sources"  # by writer and cell: other dropped writes, on which kept operations rest


class Write(Record, frozen=True):
    """Compaction keeps, for each cell, the last surviving write that it dropped."""

    value: str = NULL
    writer: int = 0
    agent: str = ""
    aborted: bool = False  # only among the sources


def abridged(
    head: Head, reads: Versions, writes: Mapping[str, str], current: Versions
) -> tuple[dict[str, str | int], dict[str, str | Patch]]:
    """The reads and the writes of the next entry, as they are logged."""
    size = 0
    read: dict[str, str | int] = {}
    for cell, seen in reads.items():
        size += len(seen.value)
        is_named = len(seen.value) > SHORT and (
            seen.writer > head.horizon or seen.writer == current[cell].writer
        )
        read[cell] = seen.writer if is_named else seen.value
    written: dict[str, str | Patch] = {}
    for cell, text in writes.items():
        size += len(text)
        is_whole = len(text) <= SHORT or _is_copied(head.clock + 1, text)
        written[cell] = text if is_whole else _shorter(current[cell].value, text)
    if size > SHORT:
        require_room(reads, writes)
    return read, written


def require_room(reads: Versions, writes: Mapping[str, str]) -> None:
    names = encode([*reads, *writes])
    require_fits([names, *(seen.value for seen in reads.values()), *writes.values()], "this operation")


def _shorter(old: str, new: str) -> str | Patch:
    patch = patches.between(old, new)
    return patch if 2 * sum(len(piece) for piece in patch if isinstance(piece, str)) < len(new) else new


def _is_copied(id: int, text: str) -> bool:
    """As if by lot. Copies then cost `SHORT` a write, and one comes every `len(text) / SHORT` writes."""
    return crc32(id.to_bytes(8)) % len(text) < SHORT


def referred_to(entry: Entry) -> Iterator[int]:
    """The operations without whose writes its values cannot be told."""
    yield from (held for held in entry.reads.values() if isinstance(held, int))
    yield from (entry.replaced[cell] for cell, held in entry.writes.items() if not isinstance(held, str))


class Texts:
    """Tells the values of entries in full, within one section. In the log's order it seldom looks one up."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent: defaultdict[str, dict[int, str]] = defaultdict(dict)  # by cell and writer

    def read(self, entry: Entry, cell: str) -> str:
        held = entry.reads[cell]
        return held if isinstance(held, str) else self._of(cell, held)

    def written(self, entry: Entry, cell: str) -> str:
        held = entry.writes[cell]
        text = held if isinstance(held, str) else patches.applied(held, self._of(cell, entry.replaced[cell]))
        return self._noted(cell, entry.id, text)

    def _of(self, cell: str, wanted: int) -> str:
        writer, recent = wanted, self._recent[cell]
        later: list[Patch] = []
        while (text := recent.get(writer)) is None:
            entry = self._store.entry(writer)
            held = entry.writes[cell] if entry else self._dropped(cell, writer)
            if isinstance(held, str):
                text = held
                break
            assert entry is not None
            later.append(held)
            writer = entry.replaced[cell]
        for patch in reversed(later):
            text = patches.applied(patch, text)
        return self._noted(cell, wanted, text)

    def _dropped(self, cell: str, writer: int) -> str:
        write: Write = self._store.get(SOURCES, f"{writer} {cell}", Write) or self._store.get(
            FLOOR, cell, Write
        )
        assert write.writer == writer, "compaction keeps each write that the log refers to"
        return write.value

    def _noted(self, cell: str, writer: int, text: str) -> str:
        if len(text) > SHORT:
            recent = self._recent[cell]
            recent[writer] = text
            if len(recent) > RECENT:
                del recent[next(iter(recent))]
        return text
