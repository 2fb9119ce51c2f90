"""Who can take a step, what each wants to do next, and which of them may."""

import _thread
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.polling import Polls
from latticework.proofs.schedules.steps import Access, Line

PATIENT_POLLS = 200  # after so many, each takes twice the time of the last, so that any deadline is reached
MOST_POLLS = PATIENT_POLLS + 40


def always() -> bool:
    return True


def never() -> bool:
    return False


@dataclass(eq=False)
class Intent:
    """What an actor has stopped in front of."""

    verb: str
    accesses: Sequence[Access] = ()
    possible: Callable[[], bool] = always
    deadline: float = math.inf  # when it gives up, if it is still not possible
    wakes: float | None = None  # for a sleep
    takes: Hashable = None
    releases: Hashable = None
    lock: Hashable = None  # that it uses in any way, which is no progress for one who polls
    begin: Callable[[], object] = tuple  # lets a task go on
    line: Line | None = None
    since: int = 0
    polling: bool = False  # the actor has been here before, and nothing has changed since
    expired: bool = False


@dataclass(eq=False)
class Actor:
    """A thread, an item of a pool, a task, or a callback of an event loop."""

    path: tuple[int, ...]  # its parent's, and which child it is; the order of arrival never names anything
    title: str
    strand: Any = None  # on which it runs
    after: int = 0  # as bits, steps that must come before its next
    time: float = 0  # each has its own clock, so that sleeps side by side do not add up
    number: int | None = None  # from its first choice on
    children: int = 0
    born: tuple[int, ...] = ()  # along its path, the number of steps that there had been
    alias: str | None = None  # the node or tool that it was last seen to run
    intent: Intent | None = None
    waiting: Callable[[], str] | None = None  # says for what
    line: Line | None = None  # at which it waits
    origin: Line | None = None  # the user's line that led to its start
    granted: bool = False  # a task has been chosen, and has not yet run
    done: bool = False
    by_user: bool = False  # the user's own code started it
    polls: Polls = field(default_factory=Polls)

    def child(self, title: str, strand: Any = None) -> "Actor":
        self.children += 1
        born = (*self.born, len(self.strand.execution.run.steps))
        path, strand = (*self.path, self.children), strand or self.strand
        return Actor(path, title, strand, self.after, self.time, born=born, origin=self.origin)

    def start(self, title: str) -> "Actor":
        """A child that is a thread, an item of a pool or a task, and may run none of the user's code."""
        child = self.child(title)
        child.origin = callers.user_line() or self.origin
        return child

    def follow(self, after: int, time: float) -> None:
        """It has waited for something, and could not have gone on without."""
        self.after, self.time = self.after | after, max(self.time, time)

    def descends_from(self, other: "Actor") -> bool:
        return self is not other and self.path[: len(other.path)] == other.path

    def forget_polls(self) -> None:
        self.polls = Polls()
        if self.intent:
            self.intent.polling = False


class Strand:
    """A real thread. It runs only while it has the baton, so one runs at a time."""

    def __init__(self, execution: Any, actor: Actor, daemon: bool) -> None:
        self.execution, self.owner, self.daemon = execution, actor, daemon
        self.actor = actor  # a task, while one runs on this thread
        actor.strand = self
        self.ident = 0
        self.baton = _thread.allocate_lock()
        self.baton.acquire(False)
        self.ready: Callable[[], bool] | None = always  # None while it runs
        self.inside = 0  # above 0, the hooks let everything through
        self.sections = 0  # of a runtime's store that it is in
        self.doomed = False  # it is to raise `Abandoned` when it wakes
        self.loop: Any = None  # while its event loop has nothing to do
        self.hint: str | None = None  # of the step of a task that it runs, if nobody chose that
        self.chosen = False  # that step was chosen, and the thread has not stopped since
        self.entry: FrameType | None = None  # the call of a runtime that its current step belongs to

    def __enter__(self) -> None:
        self.inside += 1

    def __exit__(self, *exception: object) -> None:
        self.inside -= 1


def eligible(actors: Sequence[Actor]) -> tuple[list[Actor], list[Actor]]:
    """Those that may take the next step, and which of them would do so by running out of time.

    A sleep orders nothing, so a sleeper may wake at any point, unless a time-out is due before. A time-out
    comes only when nothing can happen earlier. One who polls in vain goes last.
    """
    ready, timed, polling = [], [], []
    for actor in actors:
        intent = actor.intent
        assert intent is not None
        if intent.begin is not tuple and actor.strand.loop is None:
            continue  # its event loop is held up
        if not intent.possible():
            timed += [(intent.deadline, actor)] * (intent.deadline < math.inf)
        elif not intent.polling:
            ready.append((actor.time if intent.wakes is None else intent.wakes, actor))
        elif actor.polls.in_vain < MOST_POLLS:
            polling.append((actor.time, actor))
    first = min((deadline for deadline, _ in timed), default=math.inf)
    ready = [(time, actor) for time, actor in ready if time <= max(first, actor.time)]
    if not ready and polling:
        time, actor = min(polling, key=lambda each: each[0])
        if time < first:
            return [actor], []
    due = all(time >= first for time, _ in ready)
    expiring = [actor for deadline, actor in timed if due and deadline == first]
    return [actor for _, actor in ready] + expiring, expiring
