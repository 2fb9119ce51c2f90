"""A store against plain dictionaries, on random writes in nested sections, some of which are undone."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Barrier, Event
from typing import Any
from unittest.mock import patch

from latticework.runtimes.errors import StoreError
from latticework.runtimes.records import UNWRITTEN, Entry, Head, Version
from latticework.runtimes.stores import open_store
from latticework.runtimes.stores.base import Store
from latticework.runtimes.stores.sqlite import SqliteStore
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

PATIENCE = 20  # seconds, for what takes a moment unless it is held up
# Each is also a prefix. Among them are SQL's wildcards, and the characters that have no next one.
NAMES = ("a", "a%", "a_", "ab", "b", "B", "é", "\ud7ff", "\ue000", "a\U0010ffff", "\U0010ffff")
TABLES = ("one", "other")


class Undone(Exception):
    pass


@dataclass
class Plain:
    head: Head = field(default_factory=Head)
    cells: dict[str, Version] = field(default_factory=dict)
    log: dict[int, Entry] = field(default_factory=dict)
    tables: dict[str, dict[str, Any]] = field(default_factory=lambda: {table: {} for table in TABLES})


def keeps_what_is_put(url: str | None, random: Random, sections: int) -> Iterator[str]:
    """With a URL, a second connection must see each section whole, and none inside a snapshot."""
    plain = Plain()
    with closing(open_store(url)) as store, closing(open_store(url) if url else store) as other:
        for _ in range(sections):
            before = plain
            with other.snapshot():
                other.head()
                plain = _section(store, plain, random, depth=2)
                if url:
                    yield from _differences(other, before, random, "inside a snapshot")
            yield from _differences(other, plain, random, "after a section")


def on_sqlite(random: Random, sections: int) -> Iterator[str]:
    with TemporaryDirectory(prefix="latticework-") as folder:
        yield from keeps_what_is_put(f"sqlite:///{folder}/store.db", random, sections)


def failures_are_told() -> Iterator[str]:
    """Each statement of a section fails in turn. Its caller hears of that, and nothing has changed."""
    with TemporaryDirectory(prefix="latticework-") as folder:
        store = open_store(f"sqlite:///{folder}/store.db")
        with closing(store):
            for failing in count():
                before, sent = store.look(["a"]), count()
                with suppress(StoreError), patch.object(SqliteStore, "_send", _failing_at(failing, sent)):
                    with store.atomic():
                        store.put_cell("a", Version("1", 1))
                        with store.atomic():
                            store.append(Entry(1, "t", "a", 0))
                    if next(sent) > failing:
                        yield f"statement {failing} of a section fails, and nobody is told"
                    return
                if store.look(["a"]) != before:
                    yield f"statement {failing} of a section fails, and the store has changed"


def failures_to_open_are_told() -> Iterator[str]:
    """Each statement fails in turn, and only once, so that trying it again would hide the failure."""
    for failing in count():
        sent = count()
        with (
            TemporaryDirectory(prefix="latticework-") as folder,
            suppress(StoreError),
            patch.object(SqliteStore, "_send", _failing_at(failing, sent)),
        ):
            open_store(f"sqlite:///{folder}/store.db").close()
            if next(sent) > failing:
                yield f"statement {failing} fails, and nobody is told"
            return


def _failing_at(failing: int, sent: Iterator[int]) -> Callable[..., Any]:
    send = SqliteStore._send

    def unreliably(*arguments: Any) -> Any:
        if next(sent) == failing:
            raise sqlite3.OperationalError("disk I/O error")
        return send(*arguments)

    return unreliably


def readers_take_turns(threads: int) -> Iterator[str]:
    """There are more of them than connections, and each keeps its snapshot for a while."""

    def read(_: int) -> Head:
        with store.snapshot():
            time.sleep(0.005)
            return store.head()

    with (
        TemporaryDirectory(prefix="latticework-") as folder,
        closing(open_store(f"sqlite:///{folder}/store.db")) as store,
        ThreadPoolExecutor(threads) as pool,
    ):
        yield from (f"one is given {head}" for head in pool.map(read, range(3 * threads)) if head != Head())


def readers_let_a_writer_by(readers: int) -> Iterator[str]:
    """Each keeps its snapshot until the write is done, as a long export would."""
    reading, written = Barrier(readers + 1), Event()

    def read() -> bool:
        with store.snapshot():
            reading.wait()
            return written.wait(PATIENCE)

    with (
        TemporaryDirectory(prefix="latticework-") as folder,
        closing(open_store(f"sqlite:///{folder}/store.db")) as store,
        ThreadPoolExecutor(readers) as pool,
    ):
        reads = [pool.submit(read) for _ in range(readers)]
        reading.wait(PATIENCE)
        with store.atomic():
            store.put("table", "name", 1)
        written.set()
        if not all(each.result() for each in reads):
            yield "the write is made only once a reader has given up"


def refuses_what_is_not_ours() -> Iterator[str]:
    """A file is left as it was, and what the database's driver raises becomes a `StoreError`."""
    with TemporaryDirectory(prefix="latticework-") as folder:
        path, wal = Path(folder, "theirs"), Path(folder, "theirs-wal")
        with closing(sqlite3.connect(path)) as theirs:
            theirs.execute("CREATE TABLE notes (text)")
            files = [(content, b"") for content in (path.read_bytes(), b"1", b"12", b"text " * 200)]
            theirs.executescript("PRAGMA journal_mode = WAL; INSERT INTO notes VALUES ('')")
            files.append((path.read_bytes(), wal.read_bytes()))  # as a crash would leave them
        for content, log in files:
            path.write_bytes(content)
            if log:
                wal.write_bytes(log)
            with suppress(StoreError):
                open_store(f"sqlite:///{path}").close()
                yield f"a file that starts with {content[:15]!r} is taken for a store"
            if path.read_bytes() != content:
                yield f"a file that starts with {content[:15]!r} is changed"
    for url in ("sqlite://file", "sqlite:///", "mysql://", "file.db"):
        try:
            open_store(url).close()
            yield f"{url} is opened"
        except UsageError as error:
            if "sqlite:///" not in str(error):
                yield f"{url} is refused without the forms of a URL: {error}"


def _section(store: Store, before: Plain, random: Random, depth: int) -> Plain:
    with suppress(Undone), store.atomic():
        plain = deepcopy(before)
        for _ in range(random.randint(1, 6)):
            if depth and random.random() < 0.2:
                plain = _section(store, plain, random, depth - 1)
            else:
                _write(store, plain, random)
        if random.random() < 0.3:
            raise Undone
        return plain
    return before


def _write(store: Store, plain: Plain, random: Random) -> None:
    name, table, number = random.choice(NAMES), random.choice(TABLES), random.randrange(100)
    match random.choice(("cell", "cell", "append", "append", "amend", "head", "put", "put", "delete")):
        case "cell":
            line = ("t", "u")[: number % 3]
            plain.cells[name] = Version(str(number), number, number + 1, name, number < 50, line)
            store.put_cell(name, plain.cells[name])
        case "append":
            id = plain.head.clock + 1
            plain.log[id] = Entry(id, "t", name, id - 1, writes={name: str(number)})
            plain.head = replace(plain.head, clock=id)
            store.append(plain.log[id])
        case "amend" if plain.log:
            id = random.choice(list(plain.log))
            plain.log[id] = replace(plain.log[id], aborted=True, co=(name,))
            store.amend(plain.log[id])
        case "head":
            horizon = random.randint(plain.head.horizon, plain.head.clock)
            plain.head = replace(
                plain.head, horizon=horizon, retractions=number, registry=name, runtime=table
            )
            plain.log = {id: entry for id, entry in plain.log.items() if id > horizon}
            store.put_head(plain.head)
        case "put":
            plain.tables[table][name] = [number]
            store.put(table, name, [number])
        case "delete":
            plain.tables[table].pop(name, None)
            store.delete(table, name)


def _differences(store: Store, plain: Plain, random: Random, when: str) -> Iterator[str]:
    prefix, name, table = random.choice(("", "a", *NAMES)), random.choice(NAMES), random.choice(TABLES)
    cells, id, limit = (
        random.sample(NAMES, random.randint(0, 3)),
        random.randint(0, plain.head.clock),
        random.randint(1, 3),
    )
    under = {cell: plain.cells[cell] for cell in sorted(plain.cells) if cell.startswith(prefix)}
    records = sorted(each for each in plain.tables[table].items() if each[0].startswith(prefix))
    questions: list[tuple[Callable[..., Any], tuple[Any, ...], object]] = [
        (store.head, (), plain.head),
        (store.look, (cells,), (plain.head, {cell: plain.cells.get(cell, UNWRITTEN) for cell in cells})),
        (store.names, (prefix,), list(under)),
        (store.under, (prefix,), (plain.head, under)),
        (store.entry, (id,), plain.log.get(id)),
        (store.entries, (id,), [entry for entry in plain.log.values() if entry.id > id]),
        (store.get, (table, name), plain.tables[table].get(name)),
        (store.scan, (table, prefix), records),
        (store.scan, (table, prefix, Any, limit), records[:limit]),
        (
            store.scan_back,
            (table, prefix, name, limit),
            [each for each in records if each[0] < prefix + name][::-1][:limit],
        ),
    ]
    for method, arguments, wanted in questions:
        answer = method(*arguments)
        if (answer := list(answer) if isinstance(answer, Iterator) else answer) != wanted:
            yield f"{when}, {method.__name__}{arguments!a} gives {answer!a}, and not {wanted!a}"
