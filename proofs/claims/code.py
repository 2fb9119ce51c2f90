"""That a model's real code does what its machine does. Both claims follow from the model's `code`."""

from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.pair import Divergence, witness
from latticework.proofs.model import Claim, Code, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import Scope
from latticework.spec.sorts import Bounds


class LockStep(Claim):
    cost = 2

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        try:
            states, accepted, refused = exhaust(model, bounds)
        except Divergence as found:
            return Outcome("refuted", bounds, found.problem, witness(model, found))
        return Outcome("exhausted", bounds, f"{states} states, {accepted} steps taken and {refused} refused.")

    def by_hypothesis(self, model: Model, bounds: Bounds) -> Outcome:
        from latticework.proofs.lockstep.sample import sample  # Hypothesis is slow to load

        try:
            sample(model, bounds, bounds["runs"], bounds["steps"])
        except Divergence as found:
            return Outcome("refuted", bounds, found.problem, witness(model, found))
        return Outcome("sampled", bounds, "Results and states were compared after every step.")


def lock_step(code: Code) -> tuple[LockStep, LockStep]:
    """By Hypothesis, and by the explorer."""
    runs = Scope({**code.sampled, "runs": 20, "steps": 40}, deep={"runs": 1000})
    sampled = "On random runs, the real {machine} does just what its machine does."
    explored = "From each state of its machine, the real {machine} allows the same steps, to the same states."
    return (
        LockStep(kind="refines", name=code.name, sentence=sampled, engines=["hypothesis"], within=runs),
        LockStep(
            kind="refines", name=code.name, sentence=explored, engines=["explore"], within=code.explored
        ),
    )
