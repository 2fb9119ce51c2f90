"""The lock step as an assertion, for a user's own tests."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from latticework.machines.checks import check_model
from latticework.machines.place import Place
from latticework.models.machine import Machine, Step
from latticework.proofs.claims.code import LockStep, explored
from latticework.proofs.lockstep.pair import Pair
from latticework.proofs.model import Model
from latticework.proofs.tlc.states import decode
from latticework.spec.errors import UsageError, suggest
from latticework.spec.immutable import Map


def assert_lock_step(model: Model, steps: Iterable[tuple[str, Mapping[str, Any]]] | None = None) -> None:
    """Fails unless the model's driver does what its machine does: on these steps, or else on every run."""
    from latticework.machines.completion import completed  # which loads the solver

    __tracebackhide__ = True
    if not model.driver:
        raise UsageError("the model has no `driver`")
    check_model(model, at := Place(f"the model {model.name}", 1))
    model = completed(model, at)
    assert model.code is not None
    if steps is None:
        claim: LockStep = explored(model.code)
        found = claim.by_explorer(model, model.code.explored)  # type: ignore[arg-type]
        if not found.ok:
            told = (f"  {frame.text}" for frame in found.witness.frames[1:]) if found.witness else ()
            raise AssertionError("\n".join([found.detail, *told]))
        return
    with closing(Pair(model)) as pair:
        for action, args in steps:
            pair.take(_step(model.machine, action, args))


def _step(machine: Machine, name: str, args: Mapping[str, Any]) -> Step:
    if (action := machine.action(name)) is None:
        names = [each.name for each in machine.actions]
        raise UsageError(f"{machine.name} has no action `{name}`; {suggest(name, names)}")
    if args.keys() != action.arguments.keys():
        raise UsageError(f"`{name}` takes {', '.join(action.arguments) or 'no arguments'}")
    return Step(name, Map({key: decode(shape, args[key]) for key, shape in action.arguments.items()}))
