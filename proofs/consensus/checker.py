"""TLC on the TLA+ of agreement. Every trace that it finds is replayed on the Python machine."""

from dataclasses import dataclass, replace
from functools import cache

from latticework.models.machine import Machine, Refused
from latticework.proofs import explore
from latticework.proofs.obligation import Outcome
from latticework.proofs.tlc.driver import USUAL, Config, Options, check, inconclusive, source
from latticework.proofs.tlc.output import Run
from latticework.proofs.tlc.states import steps_of
from latticework.proofs.tlc.tools import Unavailable
from latticework.proofs.witness import Witness, of_run
from latticework.spec.immutable import Map
from latticework.spec.sorts import Sort

INVARIANTS = ("Agreement", "Validity")
PROMISES = (*INVARIANTS, "Termination")


@dataclass(frozen=True)
class Model:
    """A module of spec/tla at one size, and the Python machine that it stands beside."""

    module: str
    machine: Machine
    values: Sort
    bounds: Map[str, int]
    promises: tuple[str, ...] = PROMISES  # checked in one run, since a JVM takes a second to start
    specification: str = "Spec"
    edit: tuple[str, str] = ("", "")  # a mutant's old and new text
    seconds: float | None = USUAL.seconds


@cache
def _run(model: Model) -> Run | Unavailable:
    bounds, text = model.bounds, source(model.module)
    assert model.edit[0] in text, f"{model.module} has no `{model.edit[0]}`"
    config = Config(
        model.specification,
        {"N": bounds["members"], "F": bounds["faulty"], "Values": frozenset(model.values.elements(bounds))},
        [name for name in model.promises if name in INVARIANTS],
        [name for name in model.promises if name not in INVARIANTS],
    )
    try:
        return check(model.module, config, {model.module: text.replace(*model.edit)}, Options(model.seconds))
    except Unavailable as error:
        return error


def keeps(model: Model, promise: str, otherwise: str) -> Outcome:
    """`otherwise` tells the story of a run that breaks the promise."""
    run = _run(model)
    if isinstance(run, Run) and run.violations and model.promises != (promise,):
        return keeps(replace(model, promises=(promise,)), promise, otherwise)
    if isinstance(run, Unavailable) or not (run.holds or run.violations):
        return inconclusive(run, model.bounds)
    if run.holds:
        return Outcome("exhausted", model.bounds, f"TLC visited {run.states} states.")
    violation = run.violations[0]
    back = () if violation.loop is None else (violation.trace[violation.loop],)
    try:
        steps = steps_of(model.machine, (*violation.trace, *back), model.bounds)
    except Refused as error:
        return Outcome("refuted", model.bounds, f"TLC breaks {promise}, but {error}.")
    witness = of_run(model.machine, steps, otherwise)
    return Outcome("refuted", model.bounds, witness=_lasso(witness) if back else witness)


def _lasso(witness: Witness) -> Witness:
    """Cut where a state first comes back. A run that has no such state stays in its last one."""
    states = [frame.state for frame in witness.frames]
    end = next((n for n, state in enumerate(states) if state in states[:n]), len(states) - 1)
    return replace(witness, frames=witness.frames[: end + 1], loop=states.index(states[end]))


def same_count(model: Model) -> Outcome:
    run = _run(model)
    if isinstance(run, Run) and run.violations:
        run = _run(replace(model, promises=()))
    if isinstance(run, Unavailable) or not run.holds:
        return inconclusive(run, model.bounds)
    states = explore.count(model.machine, model.bounds)
    detail = f"TLC reaches {run.states} states, and the explorer {states}."
    return Outcome("exhausted" if states == run.states else "refuted", model.bounds, detail)
