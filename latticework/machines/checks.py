"""Refuses, with its line, whatever in a user's model an engine could not read or would read wrongly."""

from collections import Counter
from typing import Any

from latticework.machines.drivers import check_driver
from latticework.machines.functions import check_action, check_arguments, check_condition
from latticework.machines.place import Place
from latticework.machines.states import WORD, WORD_HINT, check_state
from latticework.models.machine import Machine
from latticework.proofs.claims.liveness import LeadsTo
from latticework.proofs.model import Model
from latticework.proofs.symbolic import steps
from latticework.spec.errors import blaming, suggest
from latticework.spec.immutable import Record
from latticework.spec.sorts import Enumerated, Sized
from latticework.spec.source import error_at


def check_model(model: Model, at: Place) -> None:
    machine = model.machine
    check_machine(machine, at)
    said = (model.invariants, model.goals, model.claims)
    at.require(
        all(isinstance(each, list | tuple) for each in said), "a list is needed", "write `invariants=[f]`"
    )
    hint = "give it `invariants`, `goals`, `claims` or a `driver`"
    at.require(any(said) or model.driver, f"the model claims nothing of {machine.name}", hint)
    functions: Any = (*model.invariants, *model.goals)
    for function in functions:
        check_condition(machine, function, at, {})
    _check_distinct("invariants or goals", [each.__name__ for each in functions], at)
    for goal in functions[len(model.invariants) :]:
        with blaming(goal):
            if goal(machine.initial):
                hint = "a goal is what some run must come to; what holds all along goes in `invariants`"
                raise error_at(goal, f"the goal `{goal.__name__}` is met before any step", hint)
    for claim in model.claims:
        if not isinstance(claim, LeadsTo):
            raise at.error("`claims` holds only `LeadsTo`", "list a function in `invariants`")
        _check_progress(machine, claim, at)
    for name in ("about", "assumes"):
        hint = "write sentences for the reader; an assumption that restricts the machine is a guard"
        at.require(isinstance(getattr(model, name) or "", str), f"`{name}` is not a string", hint)
    for name in ("tla", "code", "mutants", "small"):
        hint = "TLA+ is generated, and real code is named by `driver=`"
        at.require(not getattr(model, name), f"`{name}` is only for Latticework's own models", hint)
    if model.driver:
        check_driver(machine, model.driver, at)


def check_machine(machine: Any, at: Place) -> None:
    at.require(
        isinstance(machine, Machine), "this needs a machine", 'write `Machine("name", State(), [...])`'
    )
    hint = "write `State()`, of a class `State(Record)` whose fields have defaults"
    at.require(isinstance(machine.initial, Record), "the first state is not a `Record`", hint)
    at.require(machine.actions, f"{machine.name} has no actions", "list a function from a state to the next")
    check_state(machine.initial, at)
    for action in machine.actions:
        check_action(machine, action, at)
    for lemma in machine.lemmas:
        check_condition(machine, lemma, at, {})
    _check_distinct("actions", [each.name for each in machine.actions], at)
    _check_distinct("types", [each.name.lower() for each in steps.sorts(machine)], at)
    for sort in steps.sorts(machine):
        at.require(WORD.fullmatch(sort.name), f"TLA+ cannot spell `{sort.name}`", WORD_HINT)
        if machine.history:
            hint = "over the base machine, use the types of `latticework.base`, `bool` or a `StrEnum`"
            at.require(not isinstance(sort, Sized), f"the base machine has no bound for `{sort.name}`", hint)
        else:
            hint = 'make your own, as in `Job = NewType("Job", str)`'
            is_own = isinstance(sort, Sized | Enumerated)
            at.require(is_own, f"`{sort.name}` is a type of the base machine", hint)


def _check_distinct(what: str, names: list[str], at: Place) -> None:
    for name, count in Counter(names).items():
        at.require(count == 1, f"two {what} are named `{name}`", "rename one, or list it once")


def _check_progress(machine: Machine, claim: LeadsTo, at: Place) -> None:
    given = check_arguments(claim.when, at).arguments
    for each in (claim.when, claim.then):
        check_condition(machine, each, at, given, claim.when.__name__)
    check_arguments(claim.then, at)
    for each in claim.fair:
        names = [action.name for action in machine.actions]
        at.require(
            each.__name__ in names,
            f"{machine.name} has no action `{each.__name__}`",
            suggest(each.__name__, names),
        )
