"""Starts from which a small search has two of everything that a guard ranges over.

With one predecessor, "every predecessor stands" is the same as "some predecessor does". But all runs with two
are millions of states. So TLC is led to each of these states, and searches all that can follow.
"""

from collections.abc import Iterator

from latticework.models.machine import Step, step
from latticework.proofs.plan import bounds
from latticework.proofs.tlc.harness import Search
from latticework.proofs.tlc.twins import Twin
from latticework.proofs.witness import refusal
from latticework.spec.immutable import Map
from latticework.spec.sorts import agent_name


def _begin(op: int, *cells: str) -> Step:
    return step("begin", op=op, agent=agent_name(op), cells=frozenset(cells), tool=None, replica=None)


def _commit(op: int, *cells: str) -> Step:
    return step("commit", op=op, writes=Map(dict.fromkeys(cells, "x")))


_ONE_CELL, _TWO_CELLS = bounds(agents=3, ops=3), bounds(agents=3, cells=2, ops=3)
CROWDS = {
    "two predecessors": (
        _TWO_CELLS,
        (_begin(0), _commit(0, "c1"), _begin(1), _commit(1, "c2"), _begin(2, "c1", "c2")),
    ),
    "two dependents": (
        _ONE_CELL,
        (_begin(0), _commit(0, "c1"), _begin(1, "c1"), _commit(1), _begin(2, "c1")),
    ),
    "a chain of dependents": (
        _ONE_CELL,
        (_begin(0), _commit(0, "c1"), _begin(1, "c1"), _commit(1, "c1"), _begin(2, "c1")),
    ),
    "two commits in a window, the first harmless": (
        _ONE_CELL,
        (_begin(0, "c1"), _begin(1), _commit(1), _begin(2)),
    ),
    "two commits in a window, the first not": (
        _ONE_CELL,
        (_begin(0, "c1"), _begin(1), _commit(1, "c1"), _begin(2)),
    ),
    "two readers of a cell": (_ONE_CELL, (_begin(0, "c1"), _begin(1, "c1"), _begin(2), _commit(2, "c1"))),
    "two to retract, one with an effect": (
        bounds(agents=2, ops=2, effects=1),
        (_begin(0), _commit(0, "c1"), _begin(1, "c1")),
    ),
}
# For a machine that keeps the ledger: an effect on a basis, released before its commit or not yet.
_RESTING = (_begin(0, "c1"), step("rest", op=0, cells=frozenset({"c1"})), step("issue", op=0, effect=0))
_RESTING_CROWDS = [
    (bounds(agents=2, ops=2, effects=1, bases=1), (*_RESTING, *released, _commit(0), _begin(1)))
    for released in ([step("land", op=0, effect=0)], [])
]


def searches(twin: Twin) -> Iterator[Search]:
    """From each start that the machine can get to."""
    for sizes, run in (*CROWDS.values(), *(_RESTING_CROWDS if "ledger" in twin.variables else ())):
        if refusal(twin.machine, run) is None:
            yield Search(twin, sizes, tuple(twin.machine.replay(run)[1:]))
