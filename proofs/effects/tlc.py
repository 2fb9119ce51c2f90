"""What TLC checks of Outbox.tla. One run takes several bounds, as the values of a variable."""

from dataclasses import dataclass, replace
from functools import cache

from latticework.models.machine import Refused
from latticework.models.outbox import OUTBOX
from latticework.models.outbox.state import KINDS
from latticework.proofs.effects import explored
from latticework.proofs.effects.scopes import Scope, told
from latticework.proofs.obligation import Kind, Obligation, Outcome
from latticework.proofs.plan import bounds
from latticework.proofs.tlc import driver
from latticework.proofs.tlc.layout import module
from latticework.proofs.tlc.machines import constants
from latticework.proofs.tlc.output import Run, Violation
from latticework.proofs.tlc.states import steps_of
from latticework.proofs.tlc.tools import Unavailable
from latticework.proofs.tlc.values import Fields, write
from latticework.proofs.witness import Witness, of_run


@dataclass(frozen=True)
class Model:
    """Claims that share a run of TLC: names of invariants, and of temporal properties."""

    scopes: tuple[Scope, ...]
    seconds: float
    invariants: tuple[str, ...] = ()
    properties: tuple[str, ...] = ()
    edit: tuple[str, str] | None = None  # a passage of Outbox.tla, and what a mutant has in its place

    def only(self, name: str) -> "Model":
        if name in self.invariants:
            return replace(self, invariants=(name,), properties=())
        return replace(self, invariants=(), properties=(name,) if name else ())


def holds(model: Model, name: str, kind: Kind, object: str, claim: str) -> Obligation:
    def discharge() -> Outcome:
        run = _answer(model, name)
        if isinstance(run, Run) and run.violations:
            return _refuted(model, name, run.violations[0])
        if not (isinstance(run, Run) and run.holds):
            return driver.inconclusive(run, model.scopes[0])
        return Outcome(
            "exhausted", model.scopes[0], f"{name} holds over {run.states:,} states: {told(model.scopes)}."
        )

    return Obligation(kind, OUTBOX.name, object, "tlc", claim, discharge, _batch(model), 2)


def same_count(model: Model) -> Obligation:
    def discharge() -> Outcome:
        run, first = _answer(model, ""), model.scopes[0]
        if not (isinstance(run, Run) and run.holds):
            return driver.inconclusive(run, first)
        if run.states != (expected := explored.count(OUTBOX, model.scopes)):
            return Outcome(
                "refuted", first, f"TLC reaches {run.states:,} states, and the explorer {expected:,}."
            )
        return Outcome("exhausted", first, f"Both reach {expected:,} states: {told(model.scopes)}.")

    claim = "TLC, on the TLA+ of outbox, and the explorer, on its Python, reach as many states."
    return Obligation("agrees", OUTBOX.name, "explorer", "tlc", claim, discharge, _batch(model), 1)


def _batch(model: Model) -> str:
    return explored.BATCH if model.properties else "outbox invariants"


def _answer(model: Model, name: str) -> Run | Unavailable:
    """TLC stops at a violation, and does not say of which temporal property, so then each is asked alone."""
    run = _run(model)
    return _run(model.only(name)) if isinstance(run, Run) and run.violations else run


@cache
def _run(model: Model) -> Run | Unavailable:
    ids = f"0 .. {max(scope['ops'] for scope in model.scopes) - 1}"
    parts = [
        "VARIABLE scope",
        f"Scopes == {{{', '.join(write(_within(scope)) for scope in model.scopes)}}}",
        r"Spec == OutboxInit /\ scope \in Scopes /\ [][OutboxNext(scope) /\ UNCHANGED scope]_<<vars, scope>>",
        *(f"Checked{name} == {name}({ids})" for name in model.properties),
    ]
    text = driver.source("Outbox")
    if model.edit:
        assert text.count(model.edit[0]) == 1, f"Outbox.tla does not have `{model.edit[0]}` just once"
        text = text.replace(*model.edit)
    config = driver.Config(
        constants=constants(bounds()),  # Base declares them, and nothing here uses them
        invariants=model.invariants,
        properties=[f"Checked{name}" for name in model.properties],
    )
    modules = {"Outbox": text, "OutboxModel": module("OutboxModel", ["Outbox"], parts)}
    try:
        return driver.check("OutboxModel", config, modules, driver.Options(seconds=model.seconds))
    except Unavailable as lack:
        return lack


def _within(scope: Scope) -> Fields:
    return Fields(
        ops=scope["ops"],
        effects=scope["effects"],
        kinds=frozenset(KINDS[: scope["kinds"]]),
        resources=frozenset(f"r{n + 1}" for n in range(scope["resources"])),
        branches=scope["branches"] > 0,
    )


def _refuted(model: Model, name: str, violation: Violation) -> Outcome:
    searched = violation.trace[0].variables["scope"]
    scope = next(each for each in model.scopes if dict(_within(each)) == dict(searched))
    sentence = (
        f"This run breaks {name}." if violation.loop is None else f"This run never ends, and breaks {name}."
    )
    return Outcome("refuted", scope, sentence, _witness(violation, scope, sentence))


def _witness(violation: Violation, scope: Scope, sentence: str) -> Witness | None:
    try:
        steps = steps_of(OUTBOX, violation.trace, scope)
    except Refused:  # the TLA+ has a step that Python has not
        return None
    if violation.loop is None:
        return of_run(OUTBOX, steps, sentence)
    loop = len(steps_of(OUTBOX, violation.trace[: violation.loop + 1], scope))
    return replace(of_run(OUTBOX, steps, sentence), loop=loop)
