"""That a model's real code does what its machine does."""

from dataclasses import dataclass, replace

from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.pair import Divergence, witness
from latticework.proofs.model import Claim, Code, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import Scope, Scopes, listed
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds

STEPS = 6  # up to here the explorer goes through every run, unless the bounds say


@dataclass(frozen=True, kw_only=True, eq=False)
class LockStep(Claim):
    code: Code  # the model's own, or the same machine's in another setting

    cost = 2

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        model, bounds = replace(model, code=self.code), Map(steps=STEPS) | bounds
        try:
            states, accepted, refused, is_cut = exhaust(model, bounds)
        except Divergence as found:
            return Outcome("refuted", bounds, found.problem, witness(model, found))
        counts = f"{states} states, {accepted} steps taken and {refused} refused"
        up_to = f" of up to {bounds['steps']} steps, and one to each other state of the machine"
        # `steps` stays even if this search was not cut, as these bounds stand for the claim's other scopes.
        return Outcome("exhausted", bounds, f"{counts}: every run{up_to if is_cut else ''}.")

    def by_hypothesis(self, model: Model, bounds: Bounds) -> Outcome:
        from latticework.proofs.lockstep.sample import sample  # Hypothesis is slow to load

        model = replace(model, code=self.code)
        try:
            sample(model, bounds, bounds["runs"], bounds["steps"])
        except Divergence as found:
            return Outcome("refuted", bounds, found.problem, witness(model, found))
        return Outcome("sampled", bounds, "Results and states were compared after every step.")


def shallow(scopes: Scopes) -> list[Scope]:
    """For code whose hidden state multiplies with each step. A deep run goes as far as any other."""
    return [
        replace(each, bounds={**each.bounds, "steps": 4}, deep={**each.deep, "steps": STEPS})
        for each in listed(scopes)
    ]


def sampled(code: Code) -> LockStep:
    runs = Scope({**code.sampled, "runs": 20, "steps": 40}, deep={"runs": 1000})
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
