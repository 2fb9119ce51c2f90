"""A scene is a few agents' programs, to be run side by side, and what goes wrong meanwhile."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Any

CELLS = ("x", "y")
# What `gated` is told of each tool. To any other runtime they are all alike.
TOOLS = {"charge": "pivot", "book": "reversible", "mail": "irreversible"}
FAULTS = ("fail", "stall", "commit", "upgrade", "misname", "forget", "refused", "lost", "rush")
NESTING = ("run", "start", "detach")

Step = tuple[str, Any]  # a method of `play.Actor`, and its argument


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    queue: tuple[str, ...] = ()
    attempts: int = 5
    starts: float = 0
    cancelled: float | None = None  # so long after its start

    def has(self, *verbs: str) -> bool:
        return any(verb in verbs for verb, _ in self.steps)


@dataclass(frozen=True)
class Scene:
    programs: tuple[Program, ...]
    is_calm: bool  # no fault is in it, and every run has attempts to spare
    outage: range = range(0)  # the store refuses these atomic sections, counted from 0

    def smaller(self) -> Iterator["Scene"]:
        """The same without one program, or without one step."""
        for place, program in enumerate(self.programs):
            before, after = self.programs[:place], self.programs[place + 1 :]
            yield replace(self, programs=before + after)
            for index in range(len(program.steps)):
                steps = program.steps[:index] + program.steps[index + 1 :]
                yield replace(self, programs=(*before, replace(program, steps=steps), *after))


def _calm(*steps: tuple[Step, ...], queue: tuple[str, ...] = ()) -> Scene:
    """Each program starts a moment after the one before. The first queues."""
    programs = (Program(each, () if place else queue, 6, place / 20) for place, each in enumerate(steps))
    return Scene(tuple(programs), is_calm=True)


_ASK, _CHARGE, _BOOK = ("ask", "book"), ("call", "charge"), ("call", "book")
_READ, _ADD, _READ_Y, _ADD_Y = ("read", "x"), ("add", "x"), ("read", "y"), ("add", "y")
# What chance seldom draws.
RARE = (
    _calm((_READ, _CHARGE, _ASK), (_ADD,)),  # a blind write meets a point of no return
    _calm((_CHARGE, _ASK, _ASK, _ASK, _BOOK), (_BOOK,)),  # after a pivot, it comes late to a resource
    _calm((("detach", Program((_ADD,))), ("ponder", 10)), queue=("x",)),  # a task outwaits its parent
    _calm(
        (_READ, _READ_Y, _ASK, _ASK), (_ADD,), (_ASK, _ASK, _ASK, _ASK, _ADD_Y)
    ),  # a retry holds both cells
    _calm((("peek", "x"),)),
    # After its point of no return it tires of waiting for one cell, and must keep the other.
    _calm((("ponder", 2),), (_READ, _CHARGE, ("glance", "y")), queue=("y",)),
    # The task of a lost attempt still waits to make its call when that of the next attempt comes to it.
    _calm(
        (("ponder", 2),),
        (_READ, ("detach", Program((_ADD_Y, _CHARGE))), _ASK, _READ_Y, ("ponder", 4)),
        (_ADD,),
        queue=("y",),
    ),
    # Only the second attempt gets as far as an operation of its own, which calls one tool twice.
    _calm((_READ, _ASK, _READ_Y, ("run", Program((_CHARGE, _CHARGE)))), (_ADD,)),
)


def scene(random: Random, agents: int, steps: int) -> Scene:
    is_calm, nests = random.random() < 0.5, random.random() < 0.4
    programs = tuple(_program(random, steps, is_calm, nests) for _ in range(random.randint(2, agents)))
    if is_calm or random.random() < 0.6:
        return Scene(programs, is_calm)
    first = random.randrange(12)
    return Scene(programs, is_calm, range(first, first + random.randint(1, 3)))


def _program(random: Random, length: int, is_calm: bool, nests: bool) -> Program:
    def step() -> Step:
        roll = random.random()
        if nests and roll > 0.7:
            return random.choice(NESTING), _program(random, 2, is_calm, nests=False)
        if not is_calm and roll < 0.25:
            return random.choice(FAULTS), random.choice(list(TOOLS))
        verb = random.choice(("read", "bump", "bump", "add", "call", "call", "ask"))
        return verb, random.choice(list(TOOLS) if verb in ("call", "ask") else CELLS)

    return Program(
        tuple(step() for _ in range(random.randint(1, length))),
        queue=(random.choice(CELLS),) if random.random() < 0.15 else (),
        attempts=6 if is_calm else random.choice((1, 2, 5)),
        starts=random.randrange(8) / 20,
        cancelled=None if is_calm or random.random() < 0.85 else random.randrange(1, 16) / 20,
    )
