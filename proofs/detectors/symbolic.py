"""Has CrossHair run the detector's own code, and the definition's, down every path.

A shape says which cells each operation reads and writes, how many effects it has, and its agent, tools and
predecessors. Within a shape the times, values, effects and abort flags are symbolic.
"""

# mypy: allow-untyped-calls

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace as changed
from functools import partial
from inspect import BoundArguments, Signature
from itertools import islice, product
from typing import Any
from unittest.mock import patch

from crosshair.core import deep_realize, explore_paths
from crosshair.options import DEFAULT_OPTIONS
from crosshair.statespace import RootNode, StateSpace, VerificationStatus, context_statespace

from latticework.proofs.detectors.claim import Claim, Search
from latticework.proofs.detectors.exhaustive import NEVER_FIRES, around, filled, radius, relevant
from latticework.proofs.detectors.focus import focus, with_a_twin
from latticework.proofs.detectors.histories import ABSENT, FLAGS, LISTS, TIMES, Ops, Slot, places
from latticework.proofs.obligation import Outcome
from latticework.runtimes.contracts import kept_on
from latticework.runtimes.detectors.arrays import NULL, Things, objects
from latticework.runtimes.detectors.columns import Columns
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import MAPS, Operation
from latticework.spec.shapes import Shape
from latticework.spec.sorts import VALUE, Bounds

with kept_on():  # this loads CrossHair's models of the library, and would switch off every contract
    from crosshair.core_and_libs import NoTracing
    from crosshair.libimpl.builtinslib import SymbolicBool, SymbolicBoundedInt

ANY = 0  # in a shape, stands for any value or effect
MOST_PATHS = 20_000  # of one shape
MOST_TRIED = 100_000  # histories of a refuted shape, in looking for its first counterexample

OPTIONS = DEFAULT_OPTIONS.overlay(
    analysis_kind=(), max_iterations=MOST_PATHS, max_uninteresting_iterations=0, per_path_timeout=30.0
)


def search(claim: Claim, scope: Bounds) -> Search:
    """Tries the shapes nearest to that of a smallest witness, and that one with an operation copied.

    `shapes` is about how many may be tried if each has two operations. The copy is made if the shape then has
    at most `longest` operations, and at most `unknowns` unknowns besides its times.
    """
    seen = focus(claim.anomaly, claim.detector)
    centre = tuple(map(_shape, seen.witness))
    slots = [
        (place, _of_shapes(slot))
        for place, slot in places(centre, seen.bounds, seen.fields)
        if slot.field not in FLAGS
    ]
    # Paths multiply by about ten with each operation, and are few where only the times are unknown.
    budget = scope["shapes"] // 10 ** max(0, len(centre) - 2) * (1 if _unknowns(centre, seen.fields) else 8)
    changes = radius([slots], budget, least=0)
    longer = [
        shape
        for shape in with_a_twin(centre)
        if len(shape) <= scope["longest"] and _unknowns(shape, seen.fields) <= scope["unknowns"]
    ]
    shapes = [*around(centre, slots, changes), *longer]
    bounds = relevant(seen.bounds, seen.fields) | {"ops": len(shapes[-1]), "shapes": len(shapes)}
    fired = concrete = False
    for shape in shapes:
        run = _Run(claim, shape, seen.fields, seen.bounds["values"])
        counterexample = run.counterexample(concrete)
        if not counterexample and not run.confirmed and not concrete:
            # The detector does something that CrossHair has no model of, such as handing a value to C.
            counterexample = run.counterexample(concrete := True)
        if counterexample:
            return Search(Outcome("refuted", bounds), run.first() or counterexample)
        if not run.confirmed:
            return Search(
                Outcome("unknown", bounds, "CrossHair could not follow every path of the detector.")
            )
        fired |= run.fired
    if not fired:
        return Search(Outcome("unknown", bounds, NEVER_FIRES))
    near = (
        f"each at most {changes} from that of a smallest witness" if changes else "that of a smallest witness"
    )
    which = f"all of size {len(centre)}" if changes >= len(slots) else near
    more = f", and {len(longer)} with one of its operations copied" if longer else ""
    how = "each value tried in turn, as the detector cannot run on symbolic" if concrete else "symbolic"
    detail = f"Confirmed over all paths, with {how} times, values, effects and flags. Shapes: {which}{more}."
    return Search(Outcome("exhausted", bounds, detail))


def _unknowns(shape: Ops, fields: Collection[str]) -> int:
    """The symbolic values, effects and flags. The number of paths is exponential in it."""
    held = sum(len(getattr(op, field)) for op in shape for field in (*MAPS, *LISTS))
    return held + len(shape) * len({*FLAGS} & {*fields})


def _shape(op: Operation) -> Operation:
    maps = {field: Map({cell: v and ANY for cell, v in getattr(op, field).items()}) for field in MAPS}
    lists = {field: (ANY,) * len(getattr(op, field)) for field in LISTS}
    return replace(op, read_time=0, write_time=0, **dict.fromkeys(FLAGS, False), **maps, **lists)


def _of_shapes(slot: Slot) -> Slot:
    if slot.field in MAPS:
        return changed(slot, options=(ABSENT, ANY, None))
    if slot.field in LISTS:
        return changed(slot, options=tuple(each for each in slot.options if set(each) <= {ANY}))
    return slot


class _Run:
    """CrossHair on one shape."""

    def __init__(self, claim: Claim, shape: Ops, fields: Collection[str], values: int) -> None:
        self._claim, self._shape, self._values = claim, shape, values
        self._flags = [field for field in FLAGS if field in fields]
        self._ops: Ops = ()
        self.fired = self.confirmed = False

    def counterexample(self, concrete: bool) -> Ops | None:
        """One that CPython bears out, if there is one. `concrete` fixes every unknown beforehand."""
        root = RootNode()
        with patch.object(Columns, "coded", _coded_symbolically):
            paths = explore_paths(partial(self._path, concrete), Signature(), OPTIONS, root, self._finish)
            found: Ops | None = next(iter(paths), None)
        status = root.child.get_result().verification_status
        self.confirmed = found is None and paths.exhausted and status is VerificationStatus.CONFIRMED
        return found if found and self._claim.fails(found) else None

    def first(self) -> Ops | None:
        """The shape's first counterexample in a fixed order. Which one CrossHair meets varies by run."""
        return next(
            filter(self._claim.fails, islice(filled(self._shape, [*self._slots()]), MOST_TRIED)), None
        )

    def _slots(self) -> Iterator[tuple[int, Slot]]:
        """What `_symbolic` leaves unknown, besides the times."""
        for place, op in enumerate(self._shape):
            for field in MAPS:
                for cell, value in sorted(getattr(op, field).items()):
                    if value is not None:
                        yield place, Slot(field, tuple(range(self._values)), cell)
            for field in LISTS:
                yield place, Slot(field, tuple(product((0, 1), repeat=len(getattr(op, field)))))
            for field in self._flags:
                yield place, Slot(field, (False, True))

    def _path(self, concrete: bool, _: BoundArguments) -> bool:
        with NoTracing():
            self._ops = self._symbolic()
        if concrete:
            self._ops = tuple(map(_concrete, self._ops))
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
            for field in self._flags:
                fields[field] = SymbolicBool(f"b{space.uniq()}", bool)
            for earlier in (fields["read_time"], *(each.write_time for each in ops[-1:])):
                space.add(earlier.var <= fields["write_time"].var)
            ops.append(replace(op, **fields))
        return tuple(ops)


def _concrete(op: Operation) -> Operation:
    scalars = {field: deep_realize(getattr(op, field)) for field in (*TIMES, *FLAGS, *LISTS)}
    maps = {field: {cell: deep_realize(v) for cell, v in getattr(op, field).items()} for field in MAPS}
    with NoTracing():
        return replace(op, **scalars, **{field: Map(maps[field].items()) for field in MAPS})


_coded = Columns.coded


def _coded_symbolically(columns: Columns, part: Shape, things: Iterable[Any]) -> Things:
    """A value is a number here, and serves as its own code. Looking it up would try each number in turn.

    The other two engines run the look-up.
    """
    if part is not VALUE:
        return _coded(columns, part, things)
    return objects(NULL if value is None else value + NULL + 1 for value in things)
