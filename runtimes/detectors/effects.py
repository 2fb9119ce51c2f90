"""The anomalies of effects."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from latticework.runtimes.detectors.arrays import Bools, joined, major, minor, where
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
    return Blame((where(table.aborted & table.out),), finding=_left_out)


@on_table("released-cascade")
def released_cascade(table: Table) -> Blame:
    i, j = table.links
    found = where(table.aborted[j] & table.out[i] & (i != j))
    return Blame((i, j), finding=_left_out)[found].one_each(-j[found])


@on_table("repeated-effect")
def repeated_effect(table: Table) -> Blame:
    """Among those with one key, each repeats the one before it, and the one after it if they tie."""
    keys = table.items("effect_keys")
    uses = np.sort(joined(keys.code, keys.op))
    again = where((major(uses[1:]) == major(uses[:-1])) & (uses[1:] != uses[:-1]))
    first, second = minor(uses[again]), minor(uses[again + 1])
    ties = table.earlier[first] == table.earlier[second]
    i, j = np.concatenate((second, first[ties])), np.concatenate((first, second[ties]))
    blame = Blame((i, j), finding=lambda i, j: (i, j, min(i.effect_keys & j.effect_keys)))
    return blame.one_each(np.where(j < i, j, -j))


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


def _left_out(i: Operation, *others: Operation) -> Finding:
    return i, *others, _first_lacking(i.co, i.compensated)


def _first_lacking(effects: Sequence[Hashable], among: Sequence[Hashable]) -> Hashable:
    present = set(among)
    return next(effect for effect in effects if effect not in present)
