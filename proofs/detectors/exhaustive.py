"""Tries every small history, and then every history that is a few changes away from a witness.

The first reaches about two operations. The second reaches one operation and one cell more than the anomaly
needs, and spends its effort at the edge of the definition, where a detector goes wrong.
"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain, combinations_with_replacement, product
from math import prod

from latticework.proofs.detectors.claim import Claim, Search, searched
from latticework.proofs.detectors.focus import focus, with_a_twin
from latticework.proofs.detectors.histories import (
    LISTS,
    TIMES,
    Ops,
    Slot,
    blank,
    in_commit_order,
    places,
    put,
    ranked,
)
from latticework.proofs.obligation import Outcome
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import MAPS, Operation
from latticework.spec.sorts import Bounds

# Operations, cells and values, of which the first that fits the budget is taken.
SIZES = ((4, 1, 1), (3, 2, 2), (3, 1, 2), (3, 1, 1), (2, 2, 2), (2, 1, 2), (2, 1, 1), (1, 2, 2), (1, 1, 1))

Places = list[tuple[int, Slot]]


def search(claim: Claim, scope: Bounds) -> Search:
    """`scope["histories"]` is about as many as each of the two parts may try."""
    seen = focus(claim.anomaly, claim.detector)
    small = _largest(seen.fields, scope["histories"])
    used = {cell for op in seen.witness for cell in op.read_set | op.write_set}
    near = seen.bounds | {"cells": max(2, seen.bounds["cells"], len(used) + 1), "ops": len(seen.witness) + 1}
    centres = [ranked(each, 2, 1) for each in (seen.witness, *with_a_twin(seen.witness)) if each]
    balls = [(centre, _places_and_times(centre, near, seen.fields)) for centre in centres]
    changes = radius([each for _, each in balls], scope["histories"], least=2)
    nearby = chain.from_iterable(around(centre, each, changes) for centre, each in balls)
    histories = chain(_all(small, seen.fields), map(in_commit_order, filter(_is_history, nearby)))
    counterexample, tried, firing = searched(claim, histories)
    bounds = relevant(small, seen.fields) | {"ops_near_witness": near["ops"], "changes": changes}
    if not firing:
        return Search(Outcome("unknown", bounds, NEVER_FIRES), counterexample)
    wider = ", ".join(f"{name}={size}" for name, size in relevant(near, seen.fields).items())
    detail = (
        f"{tried:,} histories, {firing:,} with the anomaly: all within the bounds, and all within {wider} "
        f"that are at most {changes} changes from a smallest witness, with or without a copy of one of its "
        f"operations. Varied: {', '.join(('times', *seen.fields))}."
    )
    return Search(Outcome("exhausted", bounds, detail), counterexample)


NEVER_FIRES = "No history that was tried has the anomaly, so a detector that finds nothing would pass."


def relevant(bounds: Bounds, fields: Collection[str]) -> Map[str, int]:
    """The bounds that limit any of those fields."""
    limits = {"agents": {"agent"}, "cells": {*MAPS}, "values": {*MAPS}, "effects": {*LISTS}}
    return Map(
        {name: size for name, size in bounds.items() if name not in limits or limits[name] & {*fields}}
    )


def around(centre: Ops, slots: Places, changes: int) -> Iterator[Ops]:
    """The centre with at most that many slots changed, each such history once."""
    yield centre
    for passed, (place, slot) in enumerate(slots if changes else (), start=1):
        held = slot.get(centre[place])
        for option in slot.options:
            if option != held:
                yield from around(put(centre, place, slot, option), slots[passed:], changes - 1)


def radius(balls: list[Places], budget: int, least: int) -> int:
    """The most changes with which the histories around all the centres fit the budget."""
    changes = least
    while changes < max(map(len, balls), default=0):
        if sum(_volume(slots, changes + 1) for slots in balls) > budget:
            break
        changes += 1
    return changes


def _volume(slots: Places, changes: int) -> int:
    exactly = [1] + [0] * changes
    for _, slot in slots:
        exactly[1:] = [exactly[n + 1] + exactly[n] * (len(slot.options) - 1) for n in range(changes)]
    return sum(exactly)


def _places_and_times(centre: Ops, bounds: Bounds, fields: Collection[str]) -> Places:
    """The centre's times are odd, so a time can move onto any other, between any two, or past them all."""
    times = tuple(range(int(max(op.write_time for op in centre)) + 2))
    moves = [(place, Slot(field, times)) for place in range(len(centre)) for field in TIMES]
    return [*places(centre, bounds, fields), *moves]


def _is_history(ops: Ops) -> bool:
    return all(op.read_time <= op.write_time for op in ops)


def _largest(fields: Collection[str], budget: int) -> Map[str, int]:
    for ops, cells, values in SIZES:
        bounds = Map(ops=ops, agents=2, cells=cells, values=values, effects=3 if ops == 1 else 2)
        contents = prod(len(slot.options) for _, slot in _free(blank(ops), bounds, fields))
        if contents * 10 ** (ops - 1) <= budget and contents * len(_windows(ops)) <= budget:
            break
    return bounds


def _free(ops: Ops, bounds: Bounds, fields: Collection[str]) -> Places:
    """Agents are only names, so the first operation's is fixed."""
    return [
        (place, slot) for place, slot in places(ops, bounds, fields) if (place, slot.field) != (0, "agent")
    ]


def _all(bounds: Bounds, fields: Collection[str]) -> Iterator[Ops]:
    for plain in map(blank, range(bounds["ops"] + 1)):
        yield from filled(plain, _free(plain, bounds, fields))


def filled(ops: Ops, slots: Places) -> Iterator[Ops]:
    """The operations with every option in each of the slots, and their events in every order."""
    contents: list[list[Operation]] = [[op] for op in ops]
    for place, slot in slots:
        contents[place] = [slot.put(op, option) for op in contents[place] for option in slot.options]
    for windows in _windows(len(ops)):
        timed = [
            [replace(op, read_time=began, write_time=ended) for op in alike]
            for alike, (began, ended) in zip(contents, windows, strict=True)
        ]
        yield from product(*timed)


@cache
def _windows(size: int) -> list[tuple[tuple[int, int], ...]]:
    """Every way in which the reads and commits of that many operations, in commit order, can fall or tie."""
    return [
        tuple(zip(reads, writes, strict=True))
        for writes in combinations_with_replacement(range(2 * size), size)
        for reads in product(*(range(write + 1) for write in writes))
        if len({*reads, *writes}) == max(writes, default=-1) + 1
    ]
