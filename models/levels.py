"""A level's machine is the base machine plus guards and, from L5 up, the ledger."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

from latticework.models.base import BASE
from latticework.models.base.operations import committed
from latticework.models.guards import GUARDS, LEMMAS
from latticework.models.ledger import with_ledger
from latticework.models.machine import Condition, Invariant, Machine, is_about_states
from latticework.models.state import State, Writes, history
from latticework.spec.immutable import Map
from latticework.spec.levels import CHAIN, Guard, Lemma, Level
from latticework.spec.operation import History
from latticework.spec.sorts import OpId, Position

F = TypeVar("F", bound=Callable[..., Any])
Told = Callable[[Any], History]  # how a machine tells its history
_CHAIN = Map({level.name: level for level in CHAIN})


def attach(guard: Guard, told: Told | None = None) -> tuple[str, Condition]:
    """A guard as a condition on a step of the base machine, shown only what a runtime could know."""
    return _attach(guard, told or history)


@cache
def _attach(guard: Guard, history: Told) -> tuple[str, Condition]:
    allows = guard.allows

    def commit(s: State, op: OpId, writes: Writes) -> bool:
        return allows(history(s), committed(s, op, writes))

    def retract(s: State, ids: frozenset[OpId]) -> bool:
        return allows(history(s), ids)

    def land(s: State, op: OpId, effect: Position) -> bool:
        return allows(s.ops[op], effect)

    conditions: dict[str, Condition] = {"commit": commit, "retract": retract, "land": land}
    return guard.action, _named_after(allows, conditions[guard.action])


@cache
def of_history(lemma: Lemma, history: Told = history) -> Invariant:
    """A claim about histories as a claim about states. An inferred lemma is one already."""
    if is_about_states(lemma):
        return lemma

    def invariant(s: State) -> bool:
        return lemma(history(s))

    return _named_after(lemma, invariant)


def _named_after(original: Callable[..., Any], function: F) -> F:
    function.__name__, function.__doc__ = original.__name__, original.__doc__
    return function


def guarding(name: str, anomalies: Iterable[str], below: Machine = BASE) -> Machine:
    """The machine with the built-in mechanisms against these anomalies added."""
    anomalies = tuple(anomalies)
    if "A7" in anomalies:
        below = _ledgered(below)
    return below.extended(
        name,
        guards=[attach(guard) for anomaly in anomalies for guard in GUARDS[anomaly]],
        lemmas=[lemma for anomaly in anomalies for lemma in LEMMAS.get(anomaly, ())],
    )


@cache  # one parent for all that keep the ledger, so that they share the proofs about it
def _ledgered(machine: Machine) -> Machine:
    return with_ledger(machine, f"{machine.name} with the ledger")


def level_guards(name: str, levels: Mapping[str, Level]) -> tuple[Guard, ...]:
    """Every guard of the named level, those of the levels below it first."""
    level = levels[name]
    own = (
        tuple(guard for anomaly in level.adds for guard in GUARDS[anomaly])
        if level in CHAIN
        else level.guards
    )
    return (*(level_guards(level.above, levels) if level.above else ()), *own)


def level_machine(name: str, levels: Mapping[str, Level] = _CHAIN) -> Machine:
    level = levels[name]
    if level.above is None:
        return BASE
    below = level_machine(level.above, levels)
    if level in CHAIN:
        return guarding(name, level.adds, below)
    guards = (attach(guard, below.history) for guard in level.guards)
    lemmas = (of_history(lemma, below.history) for lemma in level.lemmas or ())
    return below.extended(name, guards=guards, lemmas=lemmas)
