"""That a model's real code does what its machine does."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from latticework.models.machine import Step
from latticework.proofs import explore
from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.pair import Divergence, Pair, diverges, witness
from latticework.proofs.model import Claim, Code, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import Scope, Scopes, listed
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds
from latticework.spec.source import error_at

STEPS = 6  # up to here the explorer goes through every run, unless the bounds say
_MERGED = " Two runs count as one if they leave the state and the driver's Python objects alike."
_UNSTEADY = "A new driver does not repeat this. Drivers may share state, or depend on a clock or on chance."


@dataclass(frozen=True, kw_only=True, eq=False)
class LockStep(Claim):
    code: Code  # the model's own, or the same machine's in another setting

    cost = 2

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        model, bounds = replace(model, code=self.code), Map(steps=STEPS) | bounds
        _check_start(model)
        try:
            states, accepted, refused, is_cut = exhaust(model, bounds)
        except Divergence as found:
            return _refuted(model, bounds, found)
        if model.driver and not refused and _shows_nothing(model, bounds):
            said = "No step changes a field that `abstract` returns, and none was tried that must be refused"
            return Outcome("unknown", bounds, f"{said}, so any code would pass. Return more of the state.")
        counts = f"{states} states, {accepted} steps taken and {refused} refused"
        up_to = f" of up to {bounds['steps']} steps, and one to each other state of the machine"
        # `steps` stays even if this search was not cut, as these bounds stand for the claim's other scopes.
        detail = f"{counts}: every run{up_to if is_cut else ''}.{_MERGED if model.driver else ''}"
        return Outcome("exhausted", bounds, detail + _unseen(model))

    def by_hypothesis(self, model: Model, bounds: Bounds) -> Outcome:
        from latticework.proofs.lockstep.sample import sample  # Hypothesis is slow to load

        model = replace(model, code=self.code)
        _check_start(model)
        try:
            sample(model, bounds, bounds["runs"], bounds["steps"])
        except Divergence as found:
            return _refuted(model, bounds, found)
        return Outcome(
            "sampled", bounds, f"Results and states were compared after every step.{_unseen(model)}"
        )


def _check_start(model: Model) -> None:
    """A new driver of a user's must stand for the first state, or no run of it means anything."""
    if not model.driver:
        return
    with closing(Pair(model)) as pair:
        real = pair.real()
    for name in pair.state.__struct_fields__:
        if (theirs := getattr(real, name)) != (ours := getattr(pair.state, name)):
            problem = f"a new driver has {theirs!r} for `{name}`, where the first state has {ours!r}"
            hint = "make the real thing afresh in `__init__`, sharing nothing, and return the model's types"
            raise error_at(model.driver.abstract, problem, hint)


def _compared(model: Model) -> list[str]:
    with closing(Pair(model)) as pair:
        seen = pair.driver.abstract()
    return [name for name in pair.state.__struct_fields__ if not isinstance(seen, dict) or name in seen]


def _shows_nothing(model: Model, bounds: Bounds) -> bool:
    first, names = model.machine.initial, _compared(model)
    states = (state for state, _ in explore.remembered(model.machine, bounds))
    return all(getattr(state, name) == getattr(first, name) for state in states for name in names)


def _refuted(model: Model, bounds: Bounds, found: Divergence) -> Outcome:
    _check_start(model)  # again, as the runs so far may have left something behind
    outcome = Outcome("refuted", bounds, found.problem, witness(model, found))
    if not model.driver:
        return outcome
    cause = [f"It raised {found.__cause__!r}."] if found.__cause__ and found.__cause__.args else []
    again = diverges(model, found.steps)
    unsteady = [] if again and again.steps == found.steps else [_UNSTEADY]
    detail = "\n".join([found.problem, *getattr(found, "__notes__", ()), *cause, *unsteady])
    return replace(outcome, detail=detail, paste=_as_test(model.origin, found.steps) if model.origin else "")


def _as_test(origin: tuple[str, str], steps: Sequence[Step]) -> str:
    module, name = origin
    listed = "".join(f"        ({_literal(step.action)}, {_literal(step.args)}),\n" for step in steps)
    return (
        f"from latticework import assert_lock_step\nfrom {module} import {name}\n\n\n"
        f"def test_{steps[-1].action}_keeps_to_the_model():\n"
        f"    steps = [\n{listed}    ]\n    assert_lock_step({name}, steps)\n"
    )


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, frozenset):
        return "[" + ", ".join(map(_literal, sorted(value))) + "]"
    return json.dumps(value) if isinstance(value, str) else repr(value)


def _unseen(model: Model) -> str:
    """What a user's driver leaves out of the comparison."""
    if not model.driver:
        return ""
    compared, assumed = _compared(model), [each.__name__ for each in model.driver.assumed]
    fields = [name for name in model.machine.initial.__struct_fields__ if name not in compared]
    said = (("Not compared", fields), ("Assumed", assumed))
    return "".join(f" {label}: `{'`, `'.join(names)}`." for label, names in said if names)


def shallow(scopes: Scopes) -> list[Scope]:
    """For code whose hidden state multiplies with each step. A deep run goes as far as any other."""
    return [
        replace(each, bounds={**each.bounds, "steps": 4}, deep={**each.deep, "steps": STEPS})
        for each in listed(scopes)
    ]


def sampled(code: Code) -> LockStep:
    runs = Scope({**code.sampled, "runs": code.sampled.get("runs", 20), "steps": 40}, deep={"runs": 1000})
    said = f"On random runs, the real {{machine}}{code.setting} does just what its machine does."
    return LockStep(
        code=code, kind="refines", name=code.name, sentence=said, engines=["hypothesis"], within=runs
    )


def explored(code: Code) -> LockStep:
    said = (
        f"From each state, the real {{machine}}{code.setting} takes the steps of its machine, and no other."
    )
    return LockStep(
        code=code, kind="refines", name=code.name, sentence=said, engines=["explore"], within=code.explored
    )
