"""What a run of a scenario leaves behind: its steps, what each touched, and how it ended."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from latticework.spec.errors import UsageError

# Two reads commute, and so do two additions. Any other two accesses to one place conflict.
Mode = Literal["read", "write", "add"]
END = "\0"  # ends each part of a path, so that only a listing is a prefix of a sibling
OUTSIDER = "a thread that was started before it, and so cannot be scheduled. Start the thread in the scenario"


class ScenarioError(UsageError):
    """The scenario cannot be given a verdict."""


class Place(NamedTuple):
    """A part of some shared thing. It covers every place whose path starts with its own."""

    thing: Hashable
    path: str = ""

    def overlaps(self, other: "Place") -> bool:
        return self.thing == other.thing and (
            self.path.startswith(other.path) or other.path.startswith(self.path)
        )


class Access(NamedTuple):
    place: Place
    mode: Mode


def read(thing: Hashable, path: str = "") -> Access:
    return Access(Place(thing, path), "read")


def write(thing: Hashable, path: str = "") -> Access:
    return Access(Place(thing, path), "write")


def add(thing: Hashable, path: str = "") -> Access:
    return Access(Place(thing, path), "add")


def clash(one: Mode, other: Mode) -> bool:
    return one != other or one == "write"


def conflict(some: Iterable[Access], others: Iterable[Access]) -> bool:
    return any(clash(a.mode, b.mode) and a.place.overlaps(b.place) for a in some for b in others)


EVERYTHING = "everything"  # each step reads it, so a step that writes it commutes with none
LOOP = "loop"  # each step of a task reads its own, and one that leaves it held up writes it
TIMERS = "timers"  # whether a time-out is set before a sleep ends decides which of them comes first
ENDS = "end"  # a hint, and a place: the scenario can tell in which order its threads and tasks end
ANY_ORDER = "any"  # a hint: it does not matter in which order parallel tool calls take effect


def is_state(access: Access) -> bool:
    """It is to the scenario's own state, and not to the scheduler's."""
    return access.place.thing not in (EVERYTHING, ENDS, LOOP, TIMERS)


class Line(NamedTuple):
    file: str
    number: int


def located(line: Line | None) -> str:
    return f" at {line.file}:{line.number}" if line else ""


class Option(NamedTuple):
    """A step that could be taken. A scenario that repeats has the same options after the same steps."""

    actor: int
    verb: str
    line: Line | None


class Note(NamedTuple):
    """Something that happened, in the user's terms."""

    who: str
    what: str
    line: Line | None


@dataclass
class Step:
    """One actor's access, and all that follows from it until every actor has come to a stop."""

    actor: int
    options: tuple[Option, ...]
    free: bool  # the last actor could not go on, or had gone to sleep: no choice here is a preemption
    usual: int  # the actor that is chosen if nobody cares
    places_before: int  # how many places had been seen
    after: int  # as bits, the earlier steps without which it could not have happened
    since: int  # the step before which its actor came to it
    accesses: dict[Access, None] = field(default_factory=dict)  # in the order of first touch
    disabled: set[int] = field(default_factory=set)  # actors that could go on before it, and no longer
    takes: Hashable = None  # the lock for which it would have waited
    releases: Hashable = None
    thread: int = 0
    lineage: tuple[tuple[int, int], ...] = ()  # of its actor: which child each was, and before which step
    joined: bool = False  # a task made an access without letting other threads in
    notes: list[Note] = field(default_factory=list)

    @property
    def enabled(self) -> list[int]:
        return [option.actor for option in self.options]

    @property
    def preempts(self) -> bool:
        return not self.free and self.actor != self.usual


@dataclass
class Run:
    steps: list[Step] = field(default_factory=list)
    unfinished: list[Step] = field(default_factory=list)  # what actors were still waiting to do at the end
    places: dict[Place, int] = field(default_factory=dict)  # numbered as they were first seen
    paths: list[tuple[int, ...]] = field(default_factory=list)  # of each actor; the same in other orders
    merges: bool = False  # parallel nodes of a graph have updated one key of its state
    error: BaseException | None = None  # that the scenario or one of its threads raised
    deadlock: list[Note] = field(default_factory=list)  # who waits for what
    hints: set[str] = field(default_factory=set)  # see `Execution.hinted`
    histories: list[list[Any]] = field(default_factory=list)  # the recorder's, and each runtime's

    @property
    def preemptions(self) -> int:
        return sum(step.preempts for step in self.steps)
