"""Fills in a user's model: its bounds, its TLA+, and the checks against a vacuous pass."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from latticework.machines.place import Place
from latticework.models.machine import Action, Machine, Refused
from latticework.proofs.claims.liveness import LeadsTo
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.claims.safety import Always
from latticework.proofs.claims.vacuity import EveryActionActs, SaysSomething
from latticework.proofs.driver import Driver
from latticework.proofs.model import Claim, Code, Model
from latticework.proofs.obligation import Engine
from latticework.proofs.scope import of_any_length
from latticework.proofs.symbolic import steps
from latticework.proofs.tlc import generated
from latticework.spec.errors import suggest
from latticework.spec.immutable import Map
from latticework.spec.sentence import summary
from latticework.spec.shapes import contents, parts
from latticework.spec.sorts import Sized

NAMES, NUMBERS, STEPS = 2, 3, 10  # the bounds, unless the model gives others
LARGEST_CONSTANT = 12  # the default bound on numbers leaves room to pass any constant up to this
ENGINES: tuple[Engine, ...] = ("explore", "z3-bmc", "z3-induction", "tlc")


def completed(model: Model, at: Place) -> Model:
    """The model has passed `check_model`."""
    engines = ENGINES if model.engines is Model.engines else model.engines
    for each in engines:
        at.require(each in ENGINES, f"a model has no engine `{each}`", suggest(str(each), ENGINES))
    at.require(engines, "no engine would check the model", "leave `engines` out")
    functions: Any = (*model.invariants, *model.goals)
    if model.machine.history:
        hint = "the matrix searches the base machine with Z3 alone, and with bounds of its own"
        for name in ("bounds", "claims", "driver"):
            at.require(not getattr(model, name), f"a model over the base machine takes no `{name}`", hint)
        return replace(
            model, invariants=[_always(each) for each in model.invariants], engines=("z3-bmc", "z3-induction")
        )
    machine = replace(model.machine, actions=[replace(each, clipped=True) for each in model.machine.actions])
    progress = [each for each in model.claims if isinstance(each, LeadsTo)]
    bounds, in_tla = _bounds(model, at), "tlc" in engines
    conditions = [
        *functions[: len(model.invariants)],
        *(f for each in progress for f in (each.when, each.then)),
    ]
    at.require(
        len({f.__name__ for f in conditions}) == len(set(conditions)),
        "two claims have one name",
        "rename one",
    )
    claims: list[Claim] = [
        *(
            replace(
                each,
                tla=_leads_to(machine, each) if in_tla else "",
                engines=("explore", "tlc") if in_tla else ("explore",),
            )
            for each in progress
        ),
        *map(SaysSomething, functions[: len(model.invariants)]),
        EveryActionActs(),
    ]
    return replace(
        model,
        machine=machine,
        bounds=bounds,
        invariants=[_always(each, in_tla) for each in model.invariants],
        # Only the explorer can tell that a goal is never met: Z3 stops at `steps`.
        goals=[Sometimes(each, engines=["explore"]) for each in functions[len(model.invariants) :]],
        claims=claims,
        tla=generated.generated(machine, conditions) if in_tla else None,
        code=_code(model.driver, machine, of_any_length(bounds)) if model.driver else None,
        engines=[each for each in engines if each != "tlc"],
    )


def _always(invariant: Any, in_tla: bool = False) -> Always:
    sentence = summary(invariant) or f"`{invariant.__name__}` always holds."
    return Always(
        invariant, kind="invariant", sentence=sentence, tla=generated.holds(invariant) if in_tla else ""
    )


def _leads_to(machine: Machine, claim: LeadsTo) -> str:
    fair = [generated.fair(each) for each in machine.actions if each.name in (f.__name__ for f in claim.fair)]
    leads = generated.over(
        r"\A", Action(claim.when), f"{generated.holds(claim.when)} ~> {generated.holds(claim.then)}"
    )
    return "(" + " /\\ ".join(fair) + f") => {leads}" if fair else leads


def _bounds(model: Model, at: Place) -> Map[str, int]:
    machine, functions = model.machine, [each for each in (*model.invariants, *model.goals) if callable(each)]
    at.require(
        isinstance(model.bounds or {}, Mapping), "`bounds` is not a dict", "write `bounds={Client: 3}`"
    )
    given = {getattr(key, "__name__", key): size for key, size in dict(model.bounds).items()}  # type: ignore[arg-type]
    named = [abs(each) + 1 for each in steps.constants(machine, functions) if abs(each) <= LARGEST_CONSTANT]
    at_first = list(contents(steps.state_shape(machine), machine.initial))
    sorts = steps.sorts(machine)
    usual = {
        sort.name: max([NUMBERS, *named, *(abs(x) + 1 for own, x in at_first if own is sort)])
        if sort.numeric
        else NAMES
        for sort in sorts
        if isinstance(sort, Sized)
    }
    bounds = Map(usual) | {"steps": STEPS}
    for name, size in given.items():
        at.require(name in bounds, f"there is no bound `{name}`", suggest(str(name), bounds))
        at.require(
            type(size) is int and size > 0, f"the bound `{name}` is {size!r}", "give a whole number from 1 up"
        )
    chosen = {
        part.name
        for action in machine.actions
        for shape in action.arguments.values()
        for part in parts(shape)
        if isinstance(part, Sized)
    }
    for name in sorted(chosen - given.keys()):  # each step would have so many choices that no search ends
        size = bounds[name]
        problem = f"the first state holds {size - 1}, so each step would try every `{name}` up to that"
        hint = f"start from a small number such as 3, or insist with `bounds={{{name}: {size}}}`"
        at.require(size <= LARGEST_CONSTANT + 1, problem, hint)
    bounds = bounds | given
    for sort, element in at_first:
        if isinstance(sort, Sized):
            hint = f"within the bounds there are {', '.join(map(repr, sort.elements(bounds)))}"
            hint += f"; `bounds={{{sort.name}: ...}}` gives more"
            at.require(
                element in sort.elements(bounds), f"the first state has the {sort.name} {element!r}", hint
            )
    return bounds


def _code(driver: type[Driver], machine: Machine, bounds: Map[str, int]) -> Code:
    larger = Map({name: size + 1 for name, size in bounds.items()})
    counters = {sort.name: 2 * larger[sort.name] for sort in steps.sorts(machine) if sort.numeric}
    return Code(partial(_made, driver), larger | counters | {"runs": 50}, bounds, name="code")


def _made(driver: type[Driver], url: str | None) -> Driver:
    made = driver()
    made.refusals = (*made.refusals, Refused)  # so a step that the machine refuses is always tried
    return made
