"""The everyday obligations that Z3 discharges, for any machine. Mutants are held to the same ones."""

from dataclasses import replace

from latticework.models.machine import Machine
from latticework.proofs.goals import exhibits, free_of
from latticework.proofs.lockstep import pair as lockstep
from latticework.proofs.obligation import Engine, Kind, Obligation, Outcome
from latticework.proofs.solver import bounded, unbounded
from latticework.spec.anomaly import Anomaly
from latticework.spec.sorts import Bounds


def prevents(machine: Machine, anomaly: Anomaly, bounds: Bounds | None) -> Obligation:
    """Within the bounds, or with none at any size."""

    def discharge() -> Outcome:
        if bounds is None:
            return unbounded.always(machine, free_of(machine, anomaly))
        return bounded.never(machine, bounds, exhibits(machine, anomaly), anomaly)

    claim = f"{machine.name} prevents {anomaly.name}{_scope(bounds)}."
    return Obligation(
        "prevents",
        machine.name,
        anomaly.name,
        _engine(bounds),
        claim,
        discharge,
        _batch(machine, bounds),
        0.5,
    )


def admits(machine: Machine, anomaly: Anomaly, bounds: Bounds, *, for_real: bool = False) -> Obligation:
    """`for_real`: the runtime of the machine's name must then produce the anomaly too."""

    def discharge() -> Outcome:
        found = bounded.sometimes(
            machine, bounds, exhibits(machine, anomaly), anomaly, bounded.shortest(anomaly, bounds)
        )
        return reproduced(machine.name, anomaly, found) if for_real else found

    claim = f"{machine.name} admits {anomaly.name}."
    return Obligation("admits", machine.name, anomaly.name, "z3-bmc", claim, discharge, machine.name, 0.2)


def refines(kind: Kind, concrete: Machine, abstract: Machine, bounds: Bounds | None) -> Obligation:
    """`refines/concrete/abstract`, or the same claim as `includes/abstract/concrete`."""

    def discharge() -> Outcome:
        return (
            unbounded.refines(concrete, abstract)
            if bounds is None
            else bounded.refines(concrete, abstract, bounds)
        )

    subject, other = (concrete, abstract) if kind == "refines" else (abstract, concrete)
    claim = f"Whatever {concrete.name} can do, {abstract.name} can do{_scope(bounds)}."
    return Obligation(
        kind, subject.name, other.name, _engine(bounds), claim, discharge, _batch(concrete, bounds), 0.5
    )


def reproduced(runtime: str, anomaly: Anomaly, found: Outcome) -> Outcome:
    """The outcome, once the real runtime has taken the witness's steps and recorded the anomaly."""
    if found.witness is None:
        return found
    try:
        history = lockstep.perform(lockstep.refinements()[runtime], found.witness.steps)
    except lockstep.Divergence as divergence:
        return replace(found, verdict="refuted", detail=str(divergence))
    if not anomaly.fires(history):
        return replace(found, verdict="refuted", detail=f"The real {runtime} did not record {anomaly.name}.")
    return replace(
        found, detail=f"The real {runtime} runtime took the same steps and recorded the same history."
    )


def _engine(bounds: Bounds | None) -> Engine:
    return "z3-induction" if bounds is None else "z3-bmc"


def _scope(bounds: Bounds | None) -> str:
    return ", at any size" if bounds is None else ""


def _batch(machine: Machine, bounds: Bounds | None) -> str:
    return f"{machine.name} by induction" if bounds is None else machine.name
