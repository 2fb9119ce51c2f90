"""The anomalies of one operation's tool and effects. Each is linear in the number of effects."""

from collections import Counter
from collections.abc import Hashable, Sequence

from latticework.runtimes.detectors.arrays import ints, where
from latticework.runtimes.detectors.blame import Blame, on_table
from latticework.runtimes.detectors.table import Table

Effects = Sequence[Hashable]


@on_table("A2")
def phantom_tool(table: Table) -> Blame:
    tools = table.fields(table.changed("write_registry"), "planned_tool", "read_registry", "write_registry")
    blamed = [i for i, tool, then, now in tools if tool not in now and tool in then]
    return Blame((ints(blamed),), finding=lambda i: (i, i.planned_tool))


@on_table("A6")
def effect_reordering(table: Table) -> Blame:
    return Blame((ints([i for i, io, co in table.not_as_issued if _permuted(io, co)]),))


@on_table("duplicate-effect")
def duplicate_effect(table: Table) -> Blame:
    blamed = [i for i, io, co in table.not_as_issued if len(set(co)) < len(co) and _repeated(io, co)]
    return Blame((ints(blamed),), finding=lambda i: (i, *_repeated(i.io, i.co)[0]))


@on_table("partial-batch")
def partial_batch(table: Table) -> Blame:
    blamed = [i for i, io, co in table.not_as_issued if not table.aborted[i] and _lacking(io, co)]
    return Blame((ints(blamed),), finding=lambda i: (i, _lacking(i.io, i.co)[0]))


@on_table("leaked-effect")
def leaked_effect(table: Table) -> Blame:
    retracted = table.fields(where(table.aborted), "co", "compensated")
    blamed = [i for i, co, compensated in retracted if _lacking(co, compensated)]
    return Blame((ints(blamed),), finding=lambda i: (i, _lacking(i.co, i.compensated)[0]))


def _permuted(io: Effects, co: Effects) -> bool:
    landed = set(co)  # much quicker than counting, and enough unless an effect is repeated
    return len(co) == len(io) and landed == set(io) and (len(landed) == len(co) or Counter(co) == Counter(io))


def _repeated(io: Effects, co: Effects) -> list[tuple[Hashable, int]]:
    issued = Counter(io)
    return [(effect, times) for effect, times in Counter(co).items() if times > max(1, issued[effect])]


def _lacking(effects: Effects, among: Effects) -> Effects:
    present = set(among)
    return [effect for effect in effects if effect not in present]
