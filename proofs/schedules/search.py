"""Which schedules to try: all that differ, some at random, or those with few preemptions."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from latticework.proofs.schedules.execution import Strategy
from latticework.proofs.schedules.order import pasts, races, sharing
from latticework.proofs.schedules.steps import (
    END,
    Access,
    Option,
    Place,
    Run,
    ScenarioError,
    Step,
    clash,
    located,
)

Execute = Callable[[Strategy], Run]


def unrepeatable(difference: str) -> ScenarioError:
    return ScenarioError(
        f"the scenario does not repeat: {difference}. It must make all of its state afresh each time, "
        "and what it does must not depend on chance or on the real time"
    )


def following(steps: Sequence[Step], then: Strategy | None = None, last: int | None = None) -> Strategy:
    """Takes these steps again. `last` is another actor for the last of them."""

    def choose(run: Run, step: Step) -> int:
        index = len(run.steps)
        if index >= len(steps):
            return then(run, step) if then else step.usual
        if step.options != steps[index].options:
            before, now = _told(steps[index].options, step.options), _told(step.options, steps[index].options)
            raise unrepeatable(f"after the same {index} steps, one run came to {before} and one to {now}")
        return last if last is not None and index == len(steps) - 1 else steps[index].actor

    return choose


def _told(options: Sequence[Option], others: Sequence[Option]) -> str:
    own = [each for each in options if each not in others]
    return f"`{own[0].verb}`{located(own[0].line)}" if own else "nothing more"


def require_followed(run: Run, steps: int) -> None:
    if len(run.steps) < steps:
        raise unrepeatable(f"one run ended after {len(run.steps)} steps, from which another had gone on")


def require_fresh(first: Run, again: Run) -> None:
    """Other values may differ by chance, as ids do. But one that the first run wrote was left by it."""
    notes = [[note for step in run.steps for note in step.notes] for run in (first, again)]
    written = [f"{note.what} " for note in notes[0] if note.what.startswith(("writes ", "commits "))]
    for before, now in zip(*notes, strict=False):
        verb, _, item = now.what.partition(" ")
        if (
            verb == "reads"
            and now != before
            and any(re.search(f" {re.escape(item)}[ ,]", w) for w in written)
        ):
            raise unrepeatable(f"a run {now.what}{located(now.line)}, which the run before it had left")


def deviating(choices: Mapping[int, int]) -> Strategy:
    """Chooses as usual, except at these steps."""

    def choose(run: Run, step: Step) -> int:
        actor = choices.get(len(run.steps), step.usual)
        if actor not in step.enabled:
            raise ScenarioError(f"the schedule does not fit this scenario, from step {len(run.steps) + 1} on")
        return actor

    return choose


def alternating(run: Run, step: Step) -> int:
    """Another actor at each step, in turn."""
    last = run.steps[-1].actor if run.steps else -1
    return next((actor for actor in step.enabled if actor > last), step.enabled[0])


@dataclass(frozen=True)
class Sleeper:
    """A step that has been tried already. Until something conflicts with it, taking it gives nothing new."""

    accesses: tuple[tuple[Access, int], ...]  # each with the number of its place
    known: int  # so many places were seen before, and have the same numbers in every run that comes this way
    disabled: frozenset[int]

    @classmethod
    def of(cls, run: Run, step: Step) -> "Sleeper":
        accesses = tuple((each, run.places[each.place]) for each in step.accesses)
        return cls(accesses, step.places_before, frozenset(step.disabled))

    def woken_by(self, run: Run, step: Step) -> bool:
        """It is from another run, whose objects and random keys were others. In doubt it wakes."""
        places = list(run.places)
        return step.actor in self.disabled or any(
            clash(own.mode, other.mode)
            and (
                places[number].overlaps(other.place)
                if number < self.known
                else _may_overlap(own.place, other.place, run.places[other.place] >= self.known)
            )
            for own, number in self.accesses
            for other in step.accesses
        )


def _may_overlap(new: Place, other: Place, both_new: bool) -> bool:
    if isinstance(new.thing, str) or isinstance(other.thing, str):  # these have one name in all runs
        if new.thing != other.thing:
            return False
    listing = not (new.path.endswith(END) and other.path.endswith(END))
    return both_new or listing or new.overlaps(Place(new.thing, other.path))


@dataclass
class Node:
    """A point of choice on the way to the current run."""

    asleep: dict[int, Sleeper]
    wanted: set[int] = field(default_factory=set)


def distinct(execute: Execute) -> Iterator[Run]:
    """A run of every class of schedules that differ only in the order of steps that commute.

    This is partial-order reduction with source sets and sleep sets (Abdulla, Aronis, Jonsson, Sagonas, 2014).
    """
    nodes: list[Node] = []
    redundant = False

    def onward(run: Run, step: Step) -> int:
        nonlocal redundant
        if redundant:  # it is only run to its end
            return step.usual
        asleep = {}
        if nodes:
            last = run.steps[-1]
            for actor, sleeper in nodes[-1].asleep.items():
                if actor in step.enabled and not sleeper.woken_by(run, last):
                    asleep[actor] = sleeper
        awake = [actor for actor in (step.usual, *step.enabled) if actor not in asleep]
        redundant = not awake
        nodes.extend([Node(asleep)] if awake else [])
        return awake[0] if awake else step.usual

    strategy, branch = following((), onward), 0
    while True:
        redundant = False
        run = execute(strategy)
        require_followed(run, branch)
        yield run
        for node, step in zip(nodes, run.steps, strict=False):
            node.wanted |= step.disabled
        for index, starters in races(run, branch - 1):
            if index < len(nodes):
                _want(nodes[index], run.steps[index], starters)
        while nodes:
            node, step = nodes[-1], run.steps[len(nodes) - 1]
            node.asleep[step.actor] = Sleeper.of(run, step)
            if left := node.wanted - node.asleep.keys():
                branch = len(nodes)
                strategy = following(run.steps[:branch], onward, min(left))
                break
            nodes.pop()
        else:
            return


def _want(node: Node, step: Step, starters: Sequence[int]) -> None:
    """Somebody must go first who leads to the other order. If it is not known who could, all are tried."""
    if not starters:
        node.wanted.update(step.enabled)
    elif node.wanted.isdisjoint(starters) and node.asleep.keys().isdisjoint(starters):
        node.wanted.add(starters[-1])


def every(execute: Execute, preemptions: int | None = None) -> Iterator[Run]:
    """With no reduction: every schedule, or each that has at most so many preemptions."""
    todo: list[tuple[list[Step], int | None]] = [([], None)]
    while todo:
        prefix, actor = todo.pop()
        run = execute(following(prefix, None, actor))
        require_followed(run, len(prefix))
        yield run
        spare = preemptions is None or run.preemptions < preemptions
        for index, step in enumerate(run.steps):
            if index >= len(prefix) and (spare or step.free):
                todo += [(run.steps[: index + 1], other) for other in step.enabled if other != step.actor]


def at_random(execute: Execute, length: int, seed: int = 0) -> Iterator[Run]:
    """PCT (Burckhardt, Kothari, Musuvathi, Nagarakatte, 2010): random priorities, lowered at a few steps."""
    chance = random.Random(seed)
    while True:
        drops = {chance.randrange(length + 1) for _ in range(chance.randint(1, 3))}
        run = execute(_by_priority(chance, drops))
        length = max(length, len(run.steps))
        yield run


def _by_priority(chance: random.Random, drops: set[int]) -> Strategy:
    priorities: dict[int, float] = {}

    def choose(run: Run, step: Step) -> int:
        for actor in step.enabled:
            priorities.setdefault(actor, chance.random())
        chosen = max(step.enabled, key=priorities.__getitem__)
        if len(run.steps) in drops or step.options[step.enabled.index(chosen)].verb == "sleeps":
            priorities[chosen] = chance.random() - (len(run.steps) in drops)  # a sleeper must starve nobody
        return chosen

    return choose


def untangled(run: Run) -> Strategy:
    """The same steps in an order that means the same, and is easier to follow.

    An actor goes on for as long as it can, and none begins before it is needed.
    """
    before, left = pasts(run.steps), dict(enumerate(run.steps))
    telling = [index for index, _ in sharing(run)]

    def choose(now: Run, step: Step) -> int:
        actors = {now.paths[actor]: actor for actor in step.enabled}
        able = {
            index: actors[run.paths[each.actor]]
            for index, each in left.items()
            if run.paths[each.actor] in actors and not any(before[index] >> other & 1 for other in left)
        }
        goal = next((before[index] | 1 << index for index in telling if index in left), 0)
        index = min(
            able, key=lambda each: (step.free or able[each] != step.usual, not goal >> each & 1), default=None
        )
        if index is None:
            return step.usual
        del left[index]
        return able[index]

    return choose
