"""What a store holds. Values are JSON text, and an operation's id is its write time."""

from collections.abc import Mapping
from typing import Literal

from latticework.runtimes.values import NULL
from latticework.spec.immutable import Record

EPOCHS = "epochs"  # a table that is empty until `gated` has put something in the outbox


class Head(Record, frozen=True, gc=False):
    """The store as a whole. While this stays the same, so does the value and the writer of every cell."""

    clock: int = 0  # the number of operations logged
    horizon: int = 0  # operations up to here have been compacted away
    retractions: int = 0
    registry: str = ""  # a digest of the tools on offer; empty for none
    runtime: str = ""  # the strongest that has written; empty until one has opened the store
    prefix_lengths: tuple[int, ...] = ()  # of all prefixes that were ever held


class Version(Record, frozen=True, gc=False):
    """A cell as it is now."""

    value: str = NULL
    writer: int = 0  # the operation whose value this is; 0 for none
    changes: int = 0  # how often the value has changed, so that x to y and back shows
    agent: str = ""  # whose write, or whose retraction, made the last change
    restored: bool = False  # the last change was a retraction
    line: tuple[str, ...] = ()  # the front of its line, as tokens; the first holds the cell


Patch = tuple[str | tuple[int, int], ...]  # new text, and slices of the old


class Entry(Record, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """An operation in the log. It is stored as an array, so the order of fields is part of the schema."""

    id: int
    token: str  # known before the commit, and never used twice
    agent: str
    read_time: int
    reads: Mapping[str, str | int] = {}  # a long value is named by its writer
    writes: Mapping[str, str | Patch] = {}  # or is a patch of the one that it replaced
    replaced: dict[str, int] = {}  # noqa: RUF012  (for each cell written, its writer until then)
    preds: tuple[int, ...] = ()  # direct only, so that a long chain costs no more than a short one
    planned_tool: str | None = None
    read_registry: str = ""
    write_registry: str = ""
    io: tuple[str, ...] = ()
    co: tuple[str, ...] = ()
    compensated: tuple[str, ...] = ()
    aborted: bool = False
    searched: tuple[str, ...] = ()
    effect_keys: tuple[str, ...] = ()
    basis: tuple[str, ...] | None = None  # None unless its runtime tracks one
    flagged: bool = False


Stage = Literal["waiting", "running", "irrevocable"]


class Claim(Record, frozen=True, omit_defaults=True):
    """The cells that one operation has locked or is queued for, and when its lease on them ends."""

    agent: str
    deadline: float
    cells: tuple[str, ...]
    stage: Stage = "waiting"
    automatic: bool = False  # the runtime took them of its own accord
    # What to log should the operation never be heard of again. An effect counts from just before its call.
    read_time: int = 0
    io: tuple[str, ...] = ()
    co: tuple[str, ...] = ()
    effect_keys: tuple[str, ...] = ()
    tickets: dict[str, int] = {}  # noqa: RUF012  (by line, once a prefix has been held in the store)
    places: dict[str, int] = {}  # noqa: RUF012  (by line: where it waits, until it reaches the front)


Versions = Mapping[str, Version]
UNWRITTEN = Version()
