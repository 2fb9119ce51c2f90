"""Derives the obligations of a model: one for each claim and engine, and one for each mutant."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from latticework.models.machine import Machine
from latticework.proofs import subjects
from latticework.proofs.claims.code import LockStep, lock_step
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.claims.safety import Always
from latticework.proofs.model import Claim, Model, Mutant, Patch
from latticework.proofs.obligation import Engine, Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.proofs.scope import Scope
from latticework.spec.discovery import declared
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY, Map

# The method of a claim that puts it to each engine.
METHODS: dict[Engine, str] = {
    "explore": "by_explorer",
    "z3-bmc": "by_bmc",
    "z3-induction": "by_induction",
    "hypothesis": "by_hypothesis",
}
STEPS = 10  # how far bounded Z3 unrolls, unless the bounds say


def derive(plan: Plan) -> Iterator[Obligation]:
    for model in declared(subjects, Model):
        yield from obligations(model, plan)


def obligations(model: Model, plan: Plan) -> Iterator[Obligation]:
    for claim, engine in _asked(model):
        yield obligation(model, claim, engine, plan)
    for mutant in model.mutants:
        if plan.deep or not mutant.deep_only:
            yield from _catching(model, mutant, plan)


def _asked(model: Model) -> Iterator[tuple[Claim, Engine]]:
    """Each claim about the model, with each engine that is to decide it."""
    for claim in (
        *(each if isinstance(each, Claim) else Always(each) for each in model.invariants),
        *(each if isinstance(each, Claim) else Sometimes(each) for each in model.goals),
        *model.claims,
        *(lock_step(model.code) if model.code else ()),
    ):
        engines = claim.engines or [each for each in model.engines if hasattr(claim, METHODS[each])]
        if not engines or not all(hasattr(claim, METHODS[each]) for each in engines):
            raise UsageError(f"{model.name}: `{claim.name}` is not put to engines that can decide it")
        yield from ((claim, engine) for engine in engines)


def _id(model: Model, claim: Claim, engine: Engine) -> str:
    return f"{claim.kind}/{claim.subject or model.name}/{claim.name}/{engine}"


def obligation(model: Model, claim: Claim, engine: Engine, plan: Plan) -> Obligation:
    decide = getattr(claim, METHODS[engine])
    if engine == "z3-induction":
        discharge = partial(decide, model)
    elif scopes := plan.scopes(claim.within or model.bounds):
        discharge = partial(_in_scopes, model, claim, engine, scopes)
    else:
        raise UsageError(f"{_id(model, claim, engine)} has no bounds")
    assert claim.kind is not None
    return Obligation(
        claim.kind,
        claim.subject or model.name,
        claim.name,
        engine,
        _sentence(model, claim, engine),
        lambda: _with_ending(model, discharge()),
        claim.batch or _batch(model, claim, engine),
        claim.cost,
        claim.undecided,
    )


def _sentence(model: Model, claim: Claim, engine: Engine) -> str:
    said = claim.sentence.replace("{machine}", model.name)
    if engine == "z3-induction":
        said = f"{said.removesuffix('.')}, at any size."
    return said if isinstance(claim, LockStep) else f"{said} {model.assumes}".strip()


def _batch(model: Model, claim: Claim, engine: Engine) -> str:
    """An engine keeps what it has worked out about a machine. The lock step has nothing to keep."""
    if isinstance(claim, LockStep):
        return ""
    return model.name if engine == "z3-bmc" else f"{model.name} by {engine}"


def _in_scopes(model: Model, claim: Claim, engine: Engine, scopes: Sequence[Scope]) -> Outcome:
    decide: Callable[..., Outcome] = getattr(claim, METHODS[engine])
    outcomes = []
    for scope in scopes:
        bounds = Map(scope.bounds)
        if engine == "z3-bmc":
            bounds = bounds | {"steps": bounds.get("steps", STEPS)}
        outcome = decide(replace(model, machine=scope.part_of(model.machine)), bounds)
        if outcome.ok == claim.needs_a_witness or len(scopes) == 1:
            return outcome
        outcomes.append(outcome)
    details = (f"With {scope}: {each.detail}" for scope, each in zip(scopes, outcomes, strict=True))
    return replace(outcomes[0], detail=" ".join(details))


def _with_ending(model: Model, outcome: Outcome) -> Outcome:
    if not (model.ending and outcome.witness and outcome.witness.frames):
        return outcome
    sentence = f"{outcome.witness.sentence} {model.ending(outcome.witness.frames[-1].state)}".strip()
    return replace(outcome, witness=replace(outcome.witness, sentence=sentence))


def _catching(model: Model, mutant: Mutant, plan: Plan) -> Iterator[Obligation]:
    # A user's smaller bounds could hide a bug, which would say nothing about the obligations.
    plan = replace(plan, overrides=EMPTY, deep=False)
    glob = mutant.caught_by or f"refines/{model.name}/{model.code and model.code.name}/explore"
    catchers = [each for each in _asked(model) if fnmatchcase(_id(model, *each), glob)]
    if not catchers:
        raise UsageError(f"{model.name} has no obligation {glob} to catch the mutant {mutant.name}")
    mutated = replace(model, machine=mutant.change) if isinstance(mutant.change, Machine) else model
    for claim, engine in catchers:
        ordinary = obligation(mutated, replace(claim, within=mutant.within or claim.within), engine, plan)
        if isinstance(mutant.change, Patch):
            ordinary = replace(ordinary, discharge=partial(_patched, mutant.change, ordinary), cost=0.3)
        yield caught(mutant.name, mutant.bug, ordinary)


def _patched(change: Patch, ordinary: Obligation) -> Outcome:
    from unittest.mock import patch  # which is slow to load

    with patch.object(change.owner, change.attribute, change.replacement):
        return ordinary.discharge()
