"""The anomalies of one operation's effects."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from latticework.runtimes.detectors.arrays import Bools
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.table import Items, Table
from latticework.spec.anomaly import Finding
from latticework.spec.operation import Operation


@on_table("A6")
def effect_reordering(table: Table) -> Blame:
    io, co = table.items("io"), table.items("co")
    permuted = _permuted(io, co, len(table))
    io, co = io[permuted[io.op]], co[permuted[co.op]]
    return Blame((io.op[io.code != co.code],)).one_each()


@on_table("duplicate-effect")
def duplicate_effect(table: Table) -> Blame:
    io, co = table.items("io"), table.items("co")
    return Blame((co.op[co.count(co) > np.maximum(1, io.count(co))],), finding=_repeated).one_each()


@on_table("partial-batch")
def partial_batch(table: Table) -> Blame:
    io = table.items("io")
    lost = table.surviving[io.op] & (table.items("co").count(io) == 0)
    return Blame((io.op[lost],), finding=lambda i: (i, _first_lacking(i.io, i.co))).one_each()


@on_table("leaked-effect")
def leaked_effect(table: Table) -> Blame:
    co = table.items("co")
    co = co[table.aborted[co.op]]
    leaked = table.items("compensated").count(co) == 0
    return Blame((co.op[leaked],), finding=lambda i: (i, _first_lacking(i.co, i.compensated))).one_each()


def _permuted(io: Items, co: Items, size: int) -> Bools:
    """For each operation, whether just its effects landed, each as often as it was issued."""
    permuted: Bools = np.bincount(io.op, minlength=size) == np.bincount(co.op, minlength=size)
    permuted[io.op[io.count(io) != co.count(io)]] = False
    return permuted


def _repeated(i: Operation) -> Finding:
    issued = Counter(i.io)
    return next(
        (i, effect, times) for effect, times in Counter(i.co).items() if times > max(1, issued[effect])
    )


def _first_lacking(effects: Sequence[Hashable], among: Sequence[Hashable]) -> Hashable:
    present = set(among)
    return next(effect for effect in effects if effect not in present)
