"""Has CrossHair run the detector's own code, and the definition's, down every path.

A shape says which cells each operation reads and writes, how many effects it has, and its agent, tools and
predecessors. Within a shape the times, values, effects and abort flags are symbolic.
"""

from collections.abc import Collection
from dataclasses import replace as changed
from inspect import BoundArguments, Signature
from typing import Any

from crosshair.core import deep_realize, explore_paths
from crosshair.core_and_libs import NoTracing  # importing this module loads CrossHair's models of the library
from crosshair.libimpl.builtinslib import SymbolicBool, SymbolicBoundedInt
from crosshair.options import DEFAULT_OPTIONS
from crosshair.statespace import RootNode, StateSpace, VerificationStatus, context_statespace

from latticework.proofs.detectors.claim import Claim, Search
from latticework.proofs.detectors.exhaustive import NEVER_FIRES, around, radius, relevant
from latticework.proofs.detectors.focus import focus
from latticework.proofs.detectors.histories import ABSENT, LISTS, MAPS, Ops, Slot, places
from latticework.proofs.obligation import Outcome
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import Operation
from latticework.spec.sorts import Bounds

ANY = 0  # in a shape, stands for any value or effect
MOST_PATHS = 5000  # of one shape

OPTIONS = DEFAULT_OPTIONS.overlay(
    analysis_kind=(), max_iterations=MOST_PATHS, max_uninteresting_iterations=0, per_path_timeout=30.0
)


def search(claim: Claim, scope: Bounds) -> Search:
    """`scope["shapes"]` is about as many as may be tried: those nearest to the shape of a smallest witness."""
    seen = focus(claim.anomaly, claim.detector)
    centre = tuple(map(_shape, seen.witness))
    slots = [
        (place, _of_shapes(slot))
        for place, slot in places(centre, seen.bounds, seen.fields)
        if slot.field != "aborted"
    ]
    changes = radius([slots], scope["shapes"], least=0)
    shapes = list(around(centre, slots, changes))
    bounds = relevant(seen.bounds, seen.fields) | {"shapes": len(shapes)}
    fired = False
    for shape in shapes:
        run = _Run(claim, shape, seen.fields, seen.bounds["values"])
        if (counterexample := run.counterexample()) is not None and claim.fails(counterexample):
            return Search(Outcome("refuted", bounds), counterexample)
        if not run.confirmed:
            return Search(
                Outcome("unknown", bounds, "CrossHair could not follow every path of the detector.")
            )
        fired |= run.fired
    if not fired:
        return Search(Outcome("unknown", bounds, NEVER_FIRES))
    which = f"each shape at most {changes} from" if changes else "the shape of"
    scope_in_words = "every shape" if changes >= len(slots) else f"{which} a smallest witness"
    detail = f"Confirmed over all paths for {scope_in_words}, with symbolic times, values, effects and flags."
    return Search(Outcome("exhausted", bounds, detail))


def _shape(op: Operation) -> Operation:
    maps = {field: Map({cell: v and ANY for cell, v in getattr(op, field).items()}) for field in MAPS}
    return replace(op, **maps, **{field: (ANY,) * len(getattr(op, field)) for field in LISTS})


def _of_shapes(slot: Slot) -> Slot:
    if slot.field in MAPS:
        return changed(slot, options=(ABSENT, ANY, None))
    if slot.field in LISTS:
        return changed(slot, options=tuple(each for each in slot.options if set(each) <= {ANY}))
    return slot


class _Run:
    """CrossHair on one shape."""

    def __init__(self, claim: Claim, shape: Ops, fields: Collection[str], values: int) -> None:
        self._claim, self._shape, self._fields, self._values = claim, shape, fields, values
        self._ops: Ops = ()
        self.fired = self.confirmed = False

    def counterexample(self) -> Ops | None:
        root = RootNode()
        paths = explore_paths(self._path, Signature(), OPTIONS, root, self._finish)
        found: Ops | None = next(iter(paths), None)
        status = root.child.get_result().verification_status
        self.confirmed = found is None and paths.exhausted and status is VerificationStatus.CONFIRMED
        return found

    def _path(self, _: BoundArguments) -> bool:
        with NoTracing():
            self._ops = self._symbolic()
        holds, fires = self._claim.judge(self._ops)
        self.fired |= fires
        return holds

    def _finish(
        self, space: StateSpace, before: Any, after: Any, holds: bool | None, *error: Any
    ) -> Ops | None:
        if holds:
            return None
        space.detach_path()
        return tuple(map(_concrete, self._ops))

    def _symbolic(self) -> Ops:
        # Everything is bounded, so that the paths still end when the detector hashes a value.
        space, last = context_statespace(), 2 * len(self._shape) - 1

        def number(most: int) -> Any:
            return SymbolicBoundedInt(f"n{space.uniq()}", int, 0, most)

        ops: list[Any] = []
        for op in self._shape:
            fields: dict[str, Any] = {"read_time": number(last), "write_time": number(last)}
            for field in MAPS:
                cells = getattr(op, field).items()
                fields[field] = Map({cell: v if v is None else number(self._values - 1) for cell, v in cells})
            for field in LISTS:
                fields[field] = tuple(number(1) for _ in getattr(op, field))
            if "aborted" in self._fields:
                fields["aborted"] = SymbolicBool(f"b{space.uniq()}", bool)
            for earlier in (fields["read_time"], *(each.write_time for each in ops[-1:])):
                space.add(earlier.var <= fields["write_time"].var)
            ops.append(replace(op, **fields))
        return tuple(ops)


def _concrete(op: Operation) -> Operation:
    scalars = {
        field: deep_realize(getattr(op, field)) for field in ("read_time", "write_time", "aborted", *LISTS)
    }
    maps = {field: {cell: deep_realize(v) for cell, v in getattr(op, field).items()} for field in MAPS}
    with NoTracing():
        return replace(op, **scalars, **{field: Map(maps[field].items()) for field in MAPS})
