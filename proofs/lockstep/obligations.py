"""The two ways in which a refinement is checked, as obligations."""

from dataclasses import replace

from latticework.proofs.lockstep.driver import Refinement, Search
from latticework.proofs.lockstep.exhaust import exhaust
from latticework.proofs.lockstep.pair import Divergence, witness
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan


def explored(plan: Plan, refinement: Refinement) -> Obligation:
    chosen = (*refinement.explored, *(refinement.deep if plan.deep else ()))
    searches = [replace(search, bounds=plan.scope(search.bounds)) for search in chosen]

    def discharge() -> Outcome:
        lines = []
        for search in searches:
            try:
                states, accepted, refused = exhaust(refinement, search)
            except Divergence as found:
                return Outcome("refuted", search.bounds, found.problem, witness(refinement, found))
            lines.append(f"{_scope(search)}: {states} states, {accepted} steps taken and {refused} refused.")
        return Outcome("exhausted", searches[0].bounds, " ".join(lines))

    name = refinement.machine.name
    claim = (
        f"From each state of its machine, the real {name} allows the same steps and reaches the same states."
    )
    return Obligation("refines", name, refinement.object, "explore", claim, discharge, cost=2)


def sampled(plan: Plan, refinement: Refinement) -> Obligation:
    bounds = plan.scope({**refinement.sampled, "runs": 20, "steps": 40}, {"runs": 1000})

    def discharge() -> Outcome:
        from latticework.proofs.lockstep.sample import sample

        try:
            sample(refinement, bounds, bounds["runs"], bounds["steps"])
        except Divergence as found:
            return Outcome("refuted", bounds, found.problem, witness(refinement, found))
        return Outcome("sampled", bounds, "Results and states were compared after every step.")

    name = refinement.machine.name
    claim = f"On random runs, the real {name} does just what its machine does."
    return Obligation("refines", name, refinement.object, "hypothesis", claim, discharge)


def _scope(search: Search) -> str:
    sizes = ", ".join(f"{name}={size}" for name, size in search.bounds.items() if size)
    return f"With {sizes}" + (f", and no {' or '.join(search.without)}" if search.without else "")
