"""Free-form agreement fails, and two protocols do not. docs/agreement.md says what so few values cover."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from latticework.models.agreement import coordinator, king
from latticework.models.agreement.free_form import Talk, free_form, has_dissolved, is_split
from latticework.models.machine import Invariant, Machine
from latticework.proofs.claims.progress import EveryActionHappens, MayNever, Terminates
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.claims.safety import Always, Never
from latticework.proofs.goals import negated
from latticework.proofs.lockstep.drivers.agreement import CoordinatorDriver, KingDriver
from latticework.proofs.model import Claim, Code, Model, Mutant, Tla
from latticework.proofs.obligation import Engine
from latticework.proofs.scope import Scope
from latticework.spec.immutable import Map
from latticework.spec.sorts import VALUE, Bounds, Sort


def size(members: int, faulty: int, values: int) -> Bounds:
    """With room for phase king's longest run. The coordinator's are shorter."""
    return Map(members=members, faulty=faulty, values=values, steps=3 * (faulty + 1) * members + 1)


SMALL = Scope(size(4, 1, 2), fixed=True)
_ENDS = "It ends, whatever the faulty do."


def _constants(values: Sort, bounds: Bounds) -> Mapping[str, Any]:
    return {"N": bounds["members"], "F": bounds["faulty"], "Values": frozenset(values.elements(bounds))}


def _tla(module: str, values: Sort) -> Tla:
    return Tla(
        module,
        fairness="Fairness",
        constants=partial(_constants, values),
        bounds=Scope(SMALL.bounds, deep={"values": 4}),
        counted="states",
    )


def _who_decides(s: Any) -> str:
    """A diagram shows what each step changes, so the sentence adds who decided what."""
    has_decided = isinstance(s, king.Court) and s.round == king.Round.DECIDED
    deciders = s.stopped if isinstance(s, Talk) else s.value if has_decided else ()
    decisions = " and ".join(f"{agent} decides {s.value[agent]}" for agent in sorted(deciders))
    return f"In the end {decisions}." if decisions else ""


def _group(machine: Machine, scope: Scope, engine: Engine = "z3-bmc", **more: Any) -> Model:
    assumes = "There are {members} agents, up to {faulty} of them faulty.".format_map(scope.bounds)
    acts = EveryActionHappens(name="every-action-n{members}-f{faulty}".format_map(scope.bounds))
    claims = [*more.pop("claims", ()), acts]
    return Model(
        machine, scope, claims=claims, engines=[engine], assumes=assumes, ending=_who_decides, **more
    )


def _promises(
    scope: Scope, agreement: Invariant, validity: Invariant, ends: Terminates, in_tla: bool
) -> list[Claim]:
    return [
        replace(
            claim,
            name="{}-n{members}-f{faulty}".format(claim.name, **scope.bounds),
            tla=claim.name.capitalize() if in_tla else "",
        )
        for claim in (Always(agreement), Always(validity), ends)
    ]


def _too_few(machine: Machine, promise: Invariant, story: str) -> Model:
    told = f"Three agents are too few: {story}."
    broken = Sometimes(
        negated(promise), told, kind="admits", name=f"no-{promise.__name__}-n3-f1", sentence=told
    )
    return _group(machine, Scope(size(3, 1, 2), fixed=True), goals=[broken])


def _decides(goal: Invariant) -> Sometimes:
    return Sometimes(goal, kind="inhabited", name="decision", engines=["explore"], within=SMALL)


# Free form

_FREE_FORM = Tla("FreeForm", constants=partial(_constants, VALUE), counted="states")
HONEST = _group(
    free_form(4, 0),
    Scope(size(4, 0, 2), fixed=True),
    invariants=[Never(is_split, name="split-without-faults")],
    goals=[Sometimes(has_dissolved, kind="admits", name="dissolving")],
    claims=[
        MayNever(
            name="never-deciding",
            sentence="No agent is faulty, each gives way to another in every round, and they never decide.",
            tla="Termination",
        )
    ],
    tla=replace(_FREE_FORM, next="Oblige", fairness="WF_vars(Oblige)", counted=None),
    engine="explore",
)
SPOILED = _group(
    free_form(4, 1),
    SMALL,
    "explore",
    goals=[Sometimes(is_split, kind="admits", name="split")],
    tla=_FREE_FORM,
)


# The coordinator


def outvotes(s: coordinator.Board) -> bool:
    """A faulty agent proposes less than the others, and an honest proposal is decided."""
    return any(d > s.proposals[agent] for d in s.decided for agent in s.faulty if agent in s.proposals)


def _coordinator(scope: Scope, **more: Any) -> Model:
    n, f = scope.bounds["members"], scope.bounds["faulty"]
    ends = Terminates(coordinator.rank, coordinator.is_waiting, coordinator.FAIR, sentence=_ENDS)
    promises = _promises(scope, coordinator.agreement, coordinator.validity_among(n), ends, "tla" in more)
    return _group(coordinator.coordinator(n, f), scope, claims=promises, **more)


def _coordinator_mutants() -> Iterator[Mutant]:
    needing = partial(coordinator.coordinator, 4, 1)
    patient = needing().extended("agreement-coordinator", without=["expire"])
    fickle = needing().replacing(coordinator.is_undecided)
    for name, bug, machine, promise in (
        ("small-quorum", "n - f - 1 proposals are enough to decide", needing(quorum=2), "validity"),
        ("large-quorum", "deciding takes all n proposals", needing(quorum=4), "validity"),
        ("few-backers", "f backers are enough for a choice", needing(backers=1), "validity"),
        ("many-backers", "a choice needs f + 2 backers", needing(backers=3), "validity"),
        ("no-deadline", "the wait has no deadline", patient, "termination"),
        ("decides-again", "a decision does not close the topic", fickle, "agreement"),
    ):
        yield Mutant(f"agreement-{name}", bug, machine, f"*/{promise}-n4-f1/z3-bmc", size(4, 1, 3))


COORDINATOR = _coordinator(
    Scope(size(4, 1, 4)),
    goals=[_decides(outvotes)],
    tla=_tla("Coordinator", coordinator.PROPOSAL),
    code=Code(
        CoordinatorDriver,
        sampled={"members": 4, "values": 4},
        explored=(
            Scope({"members": 4, "values": 2}, without=("corrupt", "forfeit")),
            Scope({"members": 4, "values": 4}, without=("corrupt",), deep_only=True),
        ),
    ),
    mutants=list(_coordinator_mutants()),
)
COORDINATOR_OF_SEVEN = _coordinator(Scope(size(7, 2, 3), deep={"values": 5}))
COORDINATOR_OF_THREE = _too_few(
    coordinator.coordinator(3, 1),
    coordinator.validity_among(3),
    "if one honest proposal is missing, a liar decides",
)


# Phase king


def unites(s: king.Court) -> bool:
    """The first king is faulty and the honest agents start apart, yet they decide."""
    return s.round == king.Round.DECIDED and 1 not in s.value and s.unanimous is None


def wrong_decisions(s: king.Court) -> bool:
    """The decisions break agreement or validity."""
    return not (king.agreement(s) and king.validity(s))


def _king(scope: Scope, **more: Any) -> Model:
    ends = Terminates(king.rank, king.is_waiting, king.FAIR, sentence=_ENDS)
    promises = _promises(scope, king.agreement, king.validity, ends, "tla" in more)
    return _group(
        king.phase_king(scope.bounds["members"], scope.bounds["faulty"]), scope, claims=promises, **more
    )


def _king_mutants() -> Iterator[Mutant]:
    """Z3 takes seconds to unroll two phases, so it is given only the shortest unless the run is deep."""
    for name, bug, change, promise in (
        ("backs-too-soon", "n - f - 1 votes are enough to back a value", {"to_back": 2}, "agreement"),
        ("backs-too-late", "backing a value takes all n votes", {"to_back": 4}, "validity"),
        ("adopts-too-soon", "f backers are enough to adopt a value", {"to_adopt": 1}, "validity"),
        ("adopts-too-late", "adopting a value takes f + 2 backers", {"to_adopt": 3}, "agreement"),
        ("firm-too-soon", "n - f - 1 backers make an agent firm", {"to_be_firm": 2}, "agreement"),
        ("firm-too-late", "being firm takes all n backers", {"to_be_firm": 4}, "validity"),
        ("a-phase-short", "there are only f phases", {"phases": 1}, "agreement"),
    ):
        machine = king.phase_king(4, 1, **change)
        mutant = Mutant(f"agreement-{name}", bug, machine, "*/wrong-decisions/explore", SMALL)
        if two_phases := "phases" not in change:
            yield mutant
        yield replace(mutant, caught_by=f"*/{promise}-n4-f1/z3-bmc", deep_only=two_phases)


KING = _king(
    Scope(size(4, 1, 4), deep={"values": 6}),
    invariants=[Never(wrong_decisions, engines=["explore"], within=SMALL)],
    goals=[_decides(unites)],
    tla=_tla("PhaseKing", VALUE),
    code=Code(
        KingDriver,
        sampled={"members": 4, "values": 2},
        explored=({"members": 4, "values": 2}, Scope({"members": 4, "values": 3}, deep_only=True)),
    ),
    mutants=list(_king_mutants()),
)
KING_OF_SEVEN = _king(Scope(size(7, 2, 3), deep={"values": 5}))
KING_OF_THREE = _too_few(king.phase_king(3, 1), king.agreement, "one that is faulty splits the other two")
