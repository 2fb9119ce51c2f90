"""A detector that weighs tied commits, against itself on each order of them."""

from collections.abc import Iterator
from itertools import chain, groupby, permutations, product
from random import Random

import numpy as np

from latticework.runtimes.detectors.blame import Blame, TableDetector
from latticework.runtimes.detectors.table import Table
from latticework.spec.immutable import Map
from latticework.spec.operation import Operation
from latticework.spec.sorts import Value


def ties_are_weighed(detector: TableDetector, random: Random, ops: int) -> Iterator[str]:
    """Where no commits tie, `sound` and `complete` hold the detector to its definition."""
    assert detector.in_some_order is not None
    times = sorted(random.choices((1, 2, 3), k=ops))
    history = tuple(_operation(id, time, random) for id, time in enumerate(times))
    table = Table.of(history)
    ties = (permutations(tie) for _, tie in groupby(range(ops), times.__getitem__))
    orders = (table.rearranged(np.array([*chain(*chosen)]), untied=True) for chosen in product(*ties))
    blamed = [_ids(order, detector.blame(order)) for order in orders]
    if wrong := _ids(table, detector.blame(table)) - set.intersection(*blamed):
        yield f"operations {sorted(wrong)} are blamed, but not in every order of {history}"
    if (possible := _ids(table, detector.in_some_order(table))) != set.union(*blamed):
        yield f"some order blames {sorted(set.union(*blamed))}, and not {sorted(possible)}, in {history}"


def _operation(id: int, time: int, random: Random) -> Operation:
    """All are on one cell, and each has an effect that rests on what it read."""
    reads, writes = (
        Map[str, Value]({"c": random.randrange(2)} if random.random() < 0.7 else {}) for _ in range(2)
    )
    return Operation(
        id, "a", random.randint(0, time), time, reads, writes, io=(0,), co=(0,), basis=frozenset(reads)
    )


def _ids(table: Table, blame: Blame) -> set[int]:
    return {int(op.id) for op in table.operations(blame.ops[0])}
