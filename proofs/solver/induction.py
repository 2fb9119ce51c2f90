"""Induction: a claim holds at first, and every action keeps it, given the machine's lemmas.

There is one query for each action and claim, so that a failure has an address.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from latticework.models.machine import Action, Condition, Invariant, Machine
from latticework.proofs.solver.quantified import Translation, contradictory
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.first_order import FirstOrder, Node, Path, walk
from latticework.proofs.symbolic.interpreter import holds
from latticework.proofs.symbolic.variables import variable

# Z3 finds these proofs at once or wanders off, so several short tries beat one long one.
QUICK = (100_000, 400_000, 1_000_000)
PATIENT = (3_000_000, 3_000_000, 10_000_000)


@dataclass(frozen=True)
class Query:
    """Formulas that must be contradictory."""

    action: Action
    formulas: tuple[Node, ...]


class Induction:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.g = g = FirstOrder()
        self.translation = Translation()
        self.state = variable(g, g.leaf, steps.state_shape(machine), ("s",))
        self._before = cache(lambda claim: holds(g, claim, self.state))
        self.lemmas = [self._before(lemma) for lemma in machine.lemmas]
        self.topics = {lemma: _topics([lemma]) for lemma in self.lemmas}
        self.args = {action: steps.unknowns(g, action) for action in machine.actions}
        self.enabled = {
            action: steps.enabled(g, action, self.state, args) for action, args in self.args.items()
        }
        self.after = {
            action: steps.successor(g, action, self.state, args) for action, args in self.args.items()
        }

    def keeping(self, claim: Invariant, action: Action) -> Query:
        """The action does not break the claim."""
        after = holds(self.g, claim, self.after[action])
        return Query(action, (self._before(claim), self.enabled[action], self.g.negate(after)))

    def matching(self, abstract: Machine) -> Iterator[Query]:
        """The abstract machine matches every action."""
        for action, args in self.args.items():
            matched = steps.simulated(self.g, abstract, action, self.state, args)
            yield Query(action, (self.enabled[action], self.g.negate(matched)))

    def enabling(self, action: Action, when: Condition) -> Query:
        """The action is enabled whenever the condition holds."""
        given = steps.enabled(self.g, Action(action.update, (when,)), self.state, self.args[action])
        return Query(action, (given, self.g.negate(self.enabled[action])))

    def closes(self, query: Query, efforts: Sequence[int]) -> bool:
        """Every other try leaves out the lemmas that speak of something which the query does not."""
        topics = _topics(query.formulas)
        relevant = [lemma for lemma, about in self.topics.items() if about <= topics]
        return any(
            contradictory(self.translation, (*lemmas, *query.formulas), effort, seed)
            for seed, effort in enumerate(efforts)
            for lemmas in (relevant, self.lemmas)
        )


def _topics(formulas: Sequence[Node]) -> set[Path]:
    leaves = {node.label for formula in formulas for node in walk(formula) if node.kind == "leaf"}
    # Which operations are begun, open and logged bears on everything.
    return {path for path in leaves if len(path) > 4 or path[-1] != "has"}


induction = lru_cache(maxsize=12)(Induction)


@cache
def readily_keeps(machine: Machine, claim: Invariant, action: Action) -> bool:
    """Z3 soon shows that the action keeps the claim. Most machines share most of these proofs."""
    if (shared := _shared(machine, claim, action)) and readily_keeps(*shared):
        return True
    prover = induction(machine)
    return prover.closes(prover.keeping(claim, action), QUICK)


def _shared(machine: Machine, claim: Invariant, action: Action) -> tuple[Machine, Invariant, Action] | None:
    """The same question about the machine's parent, if that assumes no more and is likely to have a proof."""
    parent = machine.parent
    theirs = parent and parent.action(action.name)
    if not (parent and theirs and set(parent.lemmas) <= set(machine.lemmas)):
        return None
    if (theirs.update, theirs.then) != (action.update, action.then):
        return None
    if claim in parent.lemmas:
        fits = set(theirs.guards) <= set(action.guards)
    else:  # a further guard is probably there for the sake of the claim
        fits = theirs.guards == action.guards and type(parent.initial) is type(machine.initial)
    return (parent, claim, theirs) if fits else None
