"""The point of no return and the fair queue keep their promises where a whole prefix is held."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from latticework.models.remedies import irrevocable, queue, scanning
from latticework.models.remedies.scanning import SCAN, SCANNING, can_take_them
from latticework.proofs.lockstep.drivers.scanning import PrefixQueueDriver, ScanningDriver
from latticework.proofs.model import Code, Model, Mutant, in_code
from latticework.proofs.scope import Scope
from latticework.runtimes.core import overlaps
from latticework.runtimes.core.searches import Searches
from latticework.runtimes.records import Claim
from latticework.spec.sorts import Cell, OpId

_first_ahead = overlaps.first_ahead


def _only_the_first(op: OpId) -> bool:
    return op == 0


def _only_the_second(op: OpId) -> bool:
    return op == 1


def _only_one_cell(cell: Cell) -> bool:
    return cell == "c2"


# One lists and the other writes. Two that both list, and all the rest, are left to the random runs.
LISTER_AND_WRITER = Scope(
    {"cells": 2, "ops": 2},
    without=("read", "abandon", "expire", "retract", "enqueue"),
    limits=(("scan", _only_the_first), ("write", _only_the_second), ("write", _only_one_cell)),
)


@in_code(Searches, "lines_for")
def holds_only_what_it_found(searches: Searches, cells: Iterable[str]) -> set[str]:
    """before a call, the cells that a scan found are taken, and not its prefix"""
    return set(cells)


@in_code(overlaps, "lines_over")
def writes_under_a_held_prefix(lines: Collection[str], lengths: Iterable[int]) -> set[str]:
    """a writer looks only at the line of its own cell"""
    return set()


@in_code(overlaps, "first_ahead")
def overlooks_held_cells(own: overlaps.Rank | None, firsts: Mapping[str, tuple[str, Claim]]) -> str | None:
    """a prefix is taken although another operation holds a cell under it"""
    return _first_ahead(own, {line: firsts[line] for line in firsts if overlaps.prefixes_in([line])})


@in_code(overlaps, "first_ahead")
def gives_way_to_latecomers(own: overlaps.Rank | None, firsts: Mapping[str, tuple[str, Claim]]) -> str | None:
    """whoever is first in an overlapping line is in the way, though it came later"""
    return _first_ahead(None, firsts)


POINT_OF_NO_RETURN = Model(
    SCANNING,
    about=scanning.__doc__,
    bounds=LISTER_AND_WRITER,
    invariants=[irrevocable.never_stale_after_a_call, irrevocable.holders_are_alone],
    goals=[irrevocable.loser_has_called_nothing],
    engines=("explore", "z3-induction"),
    code=Code(
        ScanningDriver,
        sampled={"cells": 2, "ops": 6},
        explored=(LISTER_AND_WRITER, Scope({"cells": 2, "ops": 2}, deep_only=True)),
    ),
    mutants=[
        Mutant(
            "takes-no-later-prefix",
            "a prefix that is first scanned after the call is not taken",
            SCANNING.extended("scanning", without=["scan"], actions=[replace(SCAN, then=())]),
            caught_by="lemma/scanning/never-stale-after-a-call/explore",
        ),
        Mutant(
            "scans-over-a-holder",
            "after its call, an operation takes a prefix although another holds a cell under it",
            SCANNING.replacing(can_take_them),
            caught_by="lemma/scanning/holders-are-alone/explore",
        ),
        holds_only_what_it_found,
        writes_under_a_held_prefix,
        overlooks_held_cells,
    ],
)
QUEUE = Model(
    queue.QUEUE.extended("prefix-queue", limits=[("enqueue", SCAN.limits[0])]),
    about="""
    The fair queue keeps its order when an operation waits for all the cells under a prefix.

    This is the model `queue`, whose promises it inherits, with each request limited to what a prefix can
    cover. What is checked here is that the real queue, given prefixes, does what that model does.
    """,
    bounds={"cells": 2, "ops": 2},
    engines=("explore",),
    code=Code(
        PrefixQueueDriver,
        sampled={"cells": 2, "ops": 8},
        explored=(
            Scope({"cells": 2, "ops": 2, "steps": 4}, without=("expire",)),
            Scope({"cells": 2, "ops": 3}, deep_only=True),
        ),
    ),
    mutants=[gives_way_to_latecomers],
)
