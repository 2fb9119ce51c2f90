"""Derives the obligations of a model: one for each claim and engine, and one for each mutant."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from latticework.models.machine import Machine
from latticework.proofs import subjects
from latticework.proofs.claims.code import LockStep, explored, sampled
from latticework.proofs.claims.progress import EveryActionHappens
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.claims.safety import Always
from latticework.proofs.claims.tla import SameCount
from latticework.proofs.matrix.rows import with_rows
from latticework.proofs.model import Claim, Edit, Model, Mutant, Patch
from latticework.proofs.obligation import Engine, Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.proofs.scope import Scope, listed, of_any_length
from latticework.proofs.tlc.batch import Batch, seconds
from latticework.proofs.tlc.twins import edited, twin_of
from latticework.spec.discovery import declared
from latticework.spec.errors import UsageError, blaming
from latticework.spec.immutable import EMPTY, Map

# The method of a claim that puts it to each engine.
METHODS: dict[Engine, str] = {
    "explore": "by_explorer",
    "z3-bmc": "by_bmc",
    "z3-induction": "by_induction",
    "hypothesis": "by_hypothesis",
    "tlc": "by_tlc",
}
STEPS = 10  # how far bounded Z3 unrolls, unless the bounds say


def derive(plan: Plan) -> Iterator[Obligation]:
    return obligations(
        with_rows([*declared_models(), *map(_deepened, plan.catalogue.models.values())], plan), plan
    )


def _deepened(model: Model) -> Model:
    """A deep run of a user's model has one more of everything."""
    if not isinstance(model.bounds, Mapping):
        return model
    return replace(
        model, bounds=Scope(model.bounds, deep={name: size + 1 for name, size in model.bounds.items()})
    )


def declared_models() -> list[Model]:
    """Those that a module of proofs/subjects has a name for, alone or in a tuple."""
    found = (*declared(subjects, Model), *(each for group in declared(subjects, tuple) for each in group))
    return list({id(each): each for each in found if isinstance(each, Model)}.values())


def obligations(models: Iterable[Model], plan: Plan) -> Iterator[Obligation]:
    batches: dict[str, Batch] = defaultdict(partial(Batch, plan))
    for model in models:
        for claim, engine in _asked(model, plan):
            yield _obligation(model, claim, engine, plan, batches)
        for mutant in model.mutants:
            if plan.deep or not mutant.deep_only:
                yield from _catching(model, mutant, plan)


def _asked(model: Model, plan: Plan) -> Iterator[tuple[Claim, Engine]]:
    """Each claim about the model, with each engine that is to decide it."""
    for claim in (
        *(each if isinstance(each, Claim) else Always(each) for each in model.invariants),
        *(each if isinstance(each, Claim) else Sometimes(each) for each in model.goals),
        *model.claims,
        *_every_action(model),
        *([SameCount(seconds(plan), name=model.tla.counted)] if model.tla and model.tla.counted else ()),
        *((sampled(model.code), explored(model.code)) if model.code else ()),
    ):
        usual = [each for each in model.engines if hasattr(claim, METHODS[each])]
        engines: Sequence[Engine] = claim.engines or ([*usual, "tlc"] if claim.tla else usual)
        able = all(hasattr(claim, METHODS[each]) and (each != "tlc" or model.tla) for each in engines)
        if not (engines and able):
            raise UsageError(f"{model.name}: `{claim.name}` is not put to engines that can decide it")
        yield from ((claim, engine) for engine in engines)


def _every_action(model: Model) -> Iterator[Claim]:
    """Unless the model says itself where to look, it is in the whole of its machine."""
    if not any(isinstance(claim, EveryActionHappens) for claim in model.claims):
        whole = [replace(scope, without=(), limits=()) for scope in listed(model.bounds)]
        yield EveryActionHappens(
            engines=["explore" if "explore" in model.engines else "z3-bmc"], within=whole
        )


def _id(model: Model, claim: Claim, engine: Engine) -> str:
    return f"{claim.kind}/{claim.subject or model.name}/{claim.name}/{engine}"


def _obligation(
    model: Model, claim: Claim, engine: Engine, plan: Plan, batches: dict[str, Batch]
) -> Obligation:
    decide, batch = getattr(claim, METHODS[engine]), claim.batch or _batch(model, claim, engine)
    for_tlc = model.tla.bounds if model.tla and engine == "tlc" else ()
    scopes = plan.scopes(claim.within or for_tlc or model.bounds or plan.z3_bounds)
    discharge: Callable[[], Outcome]
    if engine == "z3-induction":
        discharge = partial(decide, model)
    elif engine == "tlc":
        if any(scope.without or scope.limits for scope in scopes):
            raise UsageError(f"{_id(model, claim, engine)}: TLC cannot search only a part of a machine")
        inquire = partial(decide, model, [of_any_length(scope.bounds) for scope in scopes])
        discharge = batches[batch].add(inquire, plan.selects(_id(model, claim, engine)))
    else:
        discharge = partial(_in_scopes, model, claim, engine, scopes)
    assert claim.kind is not None
    return Obligation(
        claim.kind,
        claim.subject or model.name,
        claim.name,
        engine,
        _sentence(model, claim, engine),
        lambda: _with_ending(model, _blaming(model, discharge)),
        batch,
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
    if engine == "tlc" and model.tla and model.tla.batch:
        return model.tla.batch
    return model.name if engine == "z3-bmc" else f"{model.name} by {engine}"


def _in_scopes(model: Model, claim: Claim, engine: Engine, scopes: Sequence[Scope]) -> Outcome:
    decide: Callable[..., Outcome] = getattr(claim, METHODS[engine])
    outcomes = []
    for scope in scopes:
        bounds = Map(scope.bounds)
        if engine == "z3-bmc":
            bounds = bounds | {"steps": bounds.get("steps", STEPS)}
        outcome = decide(replace(model, machine=scope.part_of(model.machine)), bounds)
        if outcome.ok == claim.needs_a_witness or (len(scopes) == 1 and not scope.without):
            return outcome
        outcomes.append(outcome)
    searched = (replace(scope, bounds=each.bounds) for scope, each in zip(scopes, outcomes, strict=True))
    details = (f"With {scope}: {each.detail}" for scope, each in zip(scopes, outcomes, strict=True))
    return replace(outcomes[0], detail=" ".join(details), scopes=tuple(map(str, searched)))


def _blaming(model: Model, discharge: Callable[[], Outcome]) -> Outcome:
    """What a function of the user's raises is reported at its line."""
    if not model.origin:
        return discharge()
    said = [
        each for claim in (*model.invariants, *model.goals, *model.claims) for each in vars(claim).values()
    ]
    steps = [each for action in model.machine.actions for each in (action.update, *action.guards)]
    functions = (
        each for each in (*said, *steps, *vars(model.driver or object).values()) if inspect.isfunction(each)
    )
    with ExitStack() as stack:
        for each in {each.__code__.co_filename: each for each in functions}.values():
            if not each.__module__.startswith("latticework."):
                stack.enter_context(blaming(each))
        return discharge()


def _with_ending(model: Model, outcome: Outcome) -> Outcome:
    if not (model.ending and outcome.witness and outcome.witness.frames):
        return outcome
    sentence = f"{outcome.witness.sentence} {model.ending(outcome.witness.frames[-1].state)}".strip()
    return replace(outcome, witness=replace(outcome.witness, sentence=sentence))


def _catching(model: Model, mutant: Mutant, plan: Plan) -> Iterator[Obligation]:
    # A user's smaller bounds could hide a bug, which would say nothing about the obligations.
    plan = replace(plan, overrides=EMPTY, deep=False)
    glob = mutant.caught_by or f"refines/{model.name}/{model.code and model.code.name}/explore"
    catchers = [each for each in _asked(model, plan) if fnmatchcase(_id(model, *each), glob)]
    if not catchers:
        raise UsageError(f"{model.name} has no obligation {glob} to catch the mutant {mutant.name}")
    if isinstance(mutant.change, Machine):
        model = replace(model, machine=mutant.change)
    elif isinstance(mutant.change, Edit):
        model = replace(model, tla=edited(twin_of(model).tla, mutant.change))
    for claim, engine in catchers:
        narrowed = replace(claim, within=mutant.within or claim.within)
        ordinary = _obligation(model, narrowed, engine, plan, defaultdict(partial(Batch, plan)))
        if isinstance(mutant.change, Patch):
            ordinary = replace(ordinary, discharge=partial(_patched, mutant.change, ordinary), cost=0.3)
        yield caught(mutant.name, mutant.bug, ordinary)


def _patched(change: Patch, ordinary: Obligation) -> Outcome:
    from unittest.mock import patch  # which is slow to load

    with patch.object(change.owner, change.attribute, change.replacement):
        return ordinary.discharge()
