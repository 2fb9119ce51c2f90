"""The search for lemmas.

In a small instance, Z3 finds a step that breaks the claim or a lemma, from a state where all of them hold.
The simplest lemma that rules that state out, and no reachable sample, is added. If there is none, no lemma
can tell the state from a reachable one: so the state after the step is taken for a sample too, and the lemmas
that it breaks are dropped. This is Houdini over DistAI's clauses, listing only those that are called for.

The budget counts work and not time, and Z3's answers are made canonical, so every run finds the same lemmas.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

from latticework.models.machine import Invariant, Machine
from latticework.proofs.inference import atoms
from latticework.proofs.inference.atoms import Cube, Literal
from latticework.proofs.inference.samples import Samples, visits
from latticework.proofs.solver import bmc
from latticework.proofs.solver.induction import induction
from latticework.proofs.solver.window import Window
from latticework.proofs.symbolic.first_order import Node, walk
from latticework.proofs.symbolic.steps import constants, state_shape
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds

ROUNDS, WORK = 150, 150_000_000
SHORT = 3  # literals, counting the loops


@dataclass(frozen=True)
class Goal:
    invariant: Invariant | None = None  # besides the machine's lemmas
    abstract: Machine | None = None  # that must match every step
    as_lemma: str = ""  # the invariant as Python, if the user has no function for it


class GaveUp(Exception):
    """Says why, in a sentence."""


@lru_cache(maxsize=4)
def _reached(machine: Machine, bounds: Bounds) -> list[Any]:
    return list(dict.fromkeys(state for state, _ in visits(machine, bounds)))


def _fields(formulas: Iterable[Node]) -> frozenset[str]:
    leaves = (node.label for each in formulas for node in walk(each) if node.kind == "leaf")
    return frozenset(name for root, *path in leaves if root == "s" for name in path)


class Search:
    def __init__(self, machine: Machine, goal: Goal, largest: Bounds, thorough: bool) -> None:
        self.thorough = thorough  # any literal may be tried
        self.machine, self.goal, self.largest = machine, goal, Map(largest)
        self.claims = tuple(dict.fromkeys(filter(None, (*machine.lemmas, goal.invariant))))
        self.cubes: list[Cube] = []
        self.rounds = 0
        self._names = atoms.namespace(state_shape(machine))
        self._lemma = cache(lambda cube: self.defined("lemma", cube)[0])
        self._holds = cache(lambda view, claim: view.t.holds(claim))
        self._breaks = cache(lambda view, claim: view.t.g.any(*view.breaks(self._holds(view, claim))))
        self._unmatched = cache(lambda abstract, sizes: bmc.unmatched_step(self._bare, abstract, sizes)[1])
        self._bare = replace(machine, lemmas=())

    def defined(self, name: str, cube: Cube) -> tuple[Invariant, str]:
        text = atoms.source(name, type(self.machine.initial).__name__, cube)
        return atoms.defined(name, text, self._names), text

    @cached_property
    def samples(self) -> Samples:
        states = _reached(self._bare, self.largest)
        for claim in self.claims:
            if not all(map(claim, states)):
                raise GaveUp(f"`{claim.__name__}` is false in a reachable state.")
        # Of the base machine, the constants would only tell small instances from larger ones.
        numbers = set() if self.machine.history else {0, *constants(self.machine, self.claims, compared=True)}
        return Samples(state_shape(self.machine), self.largest, states, numbers)

    def strengthen(self, sizes: Bounds) -> None:
        """Adds lemmas until the goal is inductive in that instance."""
        while found := next(self._failures(Map(sizes), self.cubes, Window.emptiest), None):
            self.rounds += 1
            if self.rounds > ROUNDS or self.samples.work > WORK:
                raise GaveUp("The search for lemmas used up its budget.")
            broken, (before, step) = found
            if cube := self._excluding(before, broken, step.action):
                self.cubes.append(cube)
                continue
            after = self.machine.take(before, step)
            if broken is None or not all(claim(after) for claim in self.claims):
                raise GaveUp(
                    f"No lemma that was tried rules out a state from which `{step.action}` goes wrong."
                )
            self.samples.add(after)
            self.cubes = [each for each in self.cubes if self._lemma(each)(after)]

    def _excluding(self, state: Any, broken: Invariant | None, action: str) -> Cube | None:
        """A long lemma is likely a coincidence of the samples, so then a wider vocabulary gets its turn."""
        found = []
        for usable in self._vocabularies(broken, action):
            if cube := self.samples.excluding(state, usable):
                found.append(cube)
                if len(cube) <= SHORT:
                    break
        return min(found, key=len, default=None)

    def _vocabularies(self, broken: Invariant | None, name: str) -> Iterator[Callable[[Literal], bool]]:
        """First what the claim and the guards read, then what the step reads on the way to the claim."""
        prover, action = induction(self._bare), self.machine.action(name)
        assert action is not None
        if broken:
            formulas = prover.keeping(broken, action).formulas
        else:
            assert self.goal.abstract is not None
            formulas = next(
                each for each in prover.matching(self.goal.abstract) if each.action == action
            ).formulas
        for fields in dict.fromkeys((_fields(formulas[:2]), _fields(formulas))):
            yield lambda each: each.fields <= fields and not atoms.is_emptiness(each)  # noqa: B023
        if self.thorough:
            yield lambda _: True

    def floors(self, cubes: Iterable[Cube]) -> list[Cube]:
        """Those about the fields that the lemmas read. A user's numbers can be negative in every engine."""
        fields = {name for cube in cubes for each in cube for name in each.fields}
        return (
            [each for each in self.samples.floors() if each[0].fields <= fields]
            if self.machine.history
            else []
        )

    def fewest(self, instances: Sequence[Bounds]) -> list[Cube]:
        """The lemmas, less each that the others can do without."""
        kept = self.cubes
        for cube in sorted(kept, key=len)[::-1]:
            rest = [each for each in kept if each is not cube]
            if all(
                next(self._failures(Map(sizes), rest, Window.allows), None) is None for sizes in instances
            ):
                kept = rest
        return kept

    def _failures(
        self, sizes: Bounds, cubes: Iterable[Cube], ask: Callable[[Window, int], Any]
    ) -> Iterator[tuple[Invariant | None, Any]]:
        """The newest lemma is tried first, so that a wrong one is dropped before more is built on it."""
        view, every = bmc.window(self._bare, sizes), (*self.claims, *map(self._lemma, cubes))
        assumed = view.t.g.all(*[self._holds(view, each) for each in every])
        for claim in (*reversed(every), *[None] * bool(self.goal.abstract)):
            wrong = self._breaks(view, claim) if claim else self._unmatched(self.goal.abstract, sizes)
            if found := ask(view, view.t.g.all(assumed, wrong)):
                yield claim, found
