"""The traces on which benchmarks/check.py times `latticework check`."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any
from uuid import NAMESPACE_OID, uuid5

Record = dict[str, Any]
Shape = Callable[[int], Iterator[Record]]


def mixed(size: int, width: int = 1000) -> Iterator[Record]:
    """32 agents on 1,000 cells. Each reads two, thinks for up to 32 commits and writes one; 1% abort."""
    random = Random(0)
    versions: list[list[int]] = [[] for _ in range(width)]
    for n in range(size):
        began = max(0, n - random.randrange(32))
        cells = random.sample(range(width), 2)
        seen = {cell: next((v for v in reversed(versions[cell]) if v < began), None) for cell in cells}
        versions[cells[0]].append(n)
        yield {
            "id": n,
            "agent": f"agent-{n % 32}",
            "read_time": began,
            "write_time": n + 1,
            "read_values": {f"doc/{cell}": None if v is None else f"draft {v}" for cell, v in seen.items()},
            "write_values": {f"doc/{cells[0]}": f"draft {n}"},
            "preds": [v for v in seen.values() if v is not None],
            "aborted": random.random() < 0.01,
        }


def every_field(size: int) -> Iterator[Record]:
    """`mixed` with tools, effects and replicas."""
    tools = ["search@v1", "mail@v1", "shell@v2"]
    for n, record in enumerate(mixed(size)):
        effects = ["search", f"mail {n}"]
        yield record | {
            "planned_tool": "mail@v1",
            "read_registry": tools,
            "write_registry": tools[::2] if n % 1000 == 1 else tools,
            "io": effects,
            "co": effects[::-1] if n % 1000 == 2 else effects,
            "compensated": [],
            "replica": "east" if n % 2 else "west",
            "trace_version": 1,
        }


def keyed(size: int) -> Iterator[Record]:
    """Every field of `every-field`, and a search, a key and a basis, so that every anomaly is checked."""
    for n, record in enumerate(every_field(size)):
        written, other = record["read_values"]
        yield record | {
            "searched": [written],
            "effect_keys": [f"mail/{n - (n % 1000 == 3)}"],
            "basis": [other],
            "flagged": n % 1000 != 4,
        }


def timestamps(size: int) -> Iterator[Record]:
    start = datetime(2026, 6, 1, tzinfo=UTC)
    for record in mixed(size):
        times = {name: start + timedelta(milliseconds=record[name]) for name in ("read_time", "write_time")}
        yield record | {name: moment.isoformat() for name, moment in times.items()}


def uuids(size: int) -> Iterator[Record]:
    """Timestamps, and ids that are UUIDs."""
    for record in timestamps(size):
        own, *preds = (str(uuid5(NAMESPACE_OID, str(each))) for each in (record["id"], *record["preds"]))
        yield record | {"id": own, "preds": preds}


def paper(size: int, shape: Shape = mixed) -> Iterator[Record]:
    """The records that the paper's authors publish: sets beside the values, and effects that are pairs."""
    for record in shape(size):
        effects = list(record["write_values"].items())
        sets = {"read_set": [*record["read_values"]], "write_set": [*record["write_values"]]}
        tools = {"planned_tool": None, "tools_visible_at_read": ["code", "search"], "tools_used": []}
        yield {"txn": record.pop("id"), **record, **sets, **tools, "io": effects, "co": effects}


def shuffled(size: int) -> Iterator[Record]:
    """Every field, and the lines in random order."""
    lines = list(map(json.dumps, every_field(size)))  # as text, they take far less memory
    Random(0).shuffle(lines)
    return map(json.loads, lines)


def _one_cell(n: int, began: int, seen: Any, written: Any) -> Record:
    return {
        "id": n,
        "agent": f"agent-{n % 32}",
        "read_time": began,
        "write_time": n + 1,
        "read_values": {"counter": seen},
        "write_values": {"counter": written},
    }


def hot_cell(size: int) -> Iterator[Record]:
    """Every operation loses an update."""
    return (_one_cell(n, max(0, n - 8), n - 9 if n > 8 else None, n) for n in range(size))


def long_windows(size: int, width: int = 1000) -> Iterator[Record]:
    """Every operation reads at the start of the run."""
    for record in mixed(size, width):
        yield record | {"read_time": 0, "read_values": dict.fromkeys(record["read_values"]), "preds": []}


def all_in_skew(size: int) -> Iterator[Record]:
    """The same on 32 cells, so that nearly every operation has every kind of race, at any size."""
    return long_windows(size, 32)


def shared_log(size: int) -> Iterator[Record]:
    """The same, but all write to one log too. So each has thousands of near partners, and none is in skew."""
    for record in all_in_skew(size):
        yield record | {"write_values": record["write_values"] | {"log": record["id"]}}


def reordered(size: int) -> Iterator[Record]:
    """Every field, and the effects of every operation land in the wrong order."""
    return (record | {"co": record["io"][::-1]} for record in every_field(size))


def prose(size: int, sentences: int = 4) -> Iterator[Record]:
    """Each value is a paragraph of about 220 bytes."""
    start = "The quarterly plan was revised after the review. " * sentences + "See also the "
    return _with_values(size, lambda draft: start + draft)


def objects(size: int) -> Iterator[Record]:
    """Each value is an object of four fields."""
    return _with_values(size, lambda draft: {"title": draft, "open": True, "tags": ["a", "b"], "score": 0.5})


def _with_values(size: int, value: Callable[[str], Any]) -> Iterator[Record]:
    for record in mixed(size):
        sides = {side: record[side].items() for side in ("read_values", "write_values")}
        yield record | {side: {cell: v and value(v) for cell, v in items} for side, items in sides.items()}


def pages(size: int) -> Iterator[Record]:
    """Each value is a page of 2 kB. A million of these fill 6 GB of disk."""
    return prose(size, 40)


def long_effects(size: int) -> Iterator[Record]:
    """The same in the paper's records, where each effect holds a page too. These fill 10 GB."""
    return paper(size, pages)


def wide(size: int) -> Iterator[Record]:
    """Each operation reads 20 of 1,000 cells, and writes 5 of those."""
    random = Random(0)
    state: dict[str, int] = {}
    for n in range(size):
        cells = [f"doc/{cell}" for cell in random.sample(range(1000), 20)]
        seen, written = {cell: state.get(cell) for cell in cells}, dict.fromkeys(cells[:5], n)
        yield _one_cell(n, max(0, n - random.randrange(32)), None, None) | {
            "read_values": seen,
            "write_values": written,
        }
        state |= written


def coarse(size: int) -> Iterator[Record]:
    """A slow clock, on which a thousand operations share each time."""
    for record in mixed(size):
        yield record | {name: record[name] // 1000 for name in ("read_time", "write_time")}


def rewrites(size: int) -> Iterator[Record]:
    """One cell, one value, and windows that span the run: every pair overlaps, and none is an anomaly."""
    return (_one_cell(n, min(n, 1), "same" if n else None, "same") for n in range(size))


def hot_prefix(size: int) -> Iterator[Record]:
    """Windows that span the run, and one prefix. All miss the first write, and found every other."""
    for n, record in enumerate(rewrites(size)):
        yield record | {"read_time": 0, "searched": ["co"]} | ({} if n else {"write_values": {"cold": 1}})


def inserts(size: int) -> Iterator[Record]:
    """Each operation searches one prefix from the start of the run, and adds a cell of its own under it."""
    for n in range(size):
        yield _one_cell(n, 0, None, None) | {"write_values": {f"doc/{n}": n}, "searched": ["doc/"]}


def cached(size: int) -> Iterator[Record]:
    """One cell and one key. Every read is of the first value, and every effect rests on it."""
    for n in range(size):
        yield _one_cell(n, n, 0, n) | {"co": ["mail"], "effect_keys": ["mail"], "basis": ["counter"]}


def queued(size: int) -> Iterator[Record]:
    """One agent's blind writes of one cell last to the end of the run, and its reads overtake them all."""
    for n in range(size):
        record = _one_cell(n, n, None, n) | {"agent": "flow"}
        yield record | ({"write_values": {}} if n % 2 else {"read_values": {}, "write_time": size + n})


def chain(size: int) -> Iterator[Record]:
    """Each operation builds on the last, and the first is retracted."""
    for n in range(size):
        yield _one_cell(n, n, n - 1 if n else None, n) | {"preds": [n - 1] if n else [], "aborted": n == 0}


def _named(*shapes: Shape) -> dict[str, Shape]:
    return {shape.__name__.replace("_", "-"): shape for shape in shapes}


GROUPS = {
    "usual": _named(mixed, every_field, keyed, hot_cell, coarse),
    "spellings": _named(timestamps, uuids, paper, shuffled, prose, objects),
    "awkward": _named(chain, rewrites, long_windows, all_in_skew, shared_log, reordered)
    | _named(hot_prefix, inserts, cached, queued),
    "huge": _named(pages, long_effects, wide),
}
SHAPES = {name: shape for group in GROUPS.values() for name, shape in group.items()}
