"""The anomalies of one operation's tool and effects. Each is linear in the number of effects."""

from collections import Counter

from latticework.runtimes.detectors.index import index, indexed
from latticework.spec.anomaly import Finding
from latticework.spec.operation import History


@indexed("A2")
def phantom_tool(h: History) -> list[Finding]:
    return [
        (i, i.planned_tool)
        for i in index(h).as_stored
        if i.planned_tool not in i.write_registry and i.planned_tool in i.read_registry
    ]


@indexed("A6")
def effect_reordering(h: History) -> list[Finding]:
    return [(i,) for i in index(h).not_as_issued if Counter(i.co) == Counter(i.io)]


@indexed("duplicate-effect")
def duplicate_effect(h: History) -> list[Finding]:
    found: list[Finding] = []
    for i in index(h).not_as_issued:
        if len(set(i.co)) < len(i.co):
            issued = Counter(i.io)
            found += [(i, each, n) for each, n in Counter(i.co).items() if n > max(1, issued[each])][:1]
    return found


@indexed("partial-batch")
def partial_batch(h: History) -> list[Finding]:
    found: list[Finding] = []
    for i in index(h).not_as_issued:
        if not i.aborted:
            landed = set(i.co)
            found += [(i, effect) for effect in i.io if effect not in landed][:1]
    return found


@indexed("leaked-effect")
def leaked_effect(h: History) -> list[Finding]:
    found: list[Finding] = []
    for i in index(h).aborted:
        undone = set(i.compensated)
        found += [(i, effect) for effect in i.co if effect not in undone][:1]
    return found
