"""Free-form agreement fails, and two protocols do not. Their runtimes are checked in proofs/lockstep."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from latticework.models.agreement import coordinator, king
from latticework.models.agreement.free_form import Talk, free_form, has_dissolved, is_split
from latticework.models.agreement.group import Consensus
from latticework.models.machine import Invariant, Machine
from latticework.proofs import explore
from latticework.proofs.consensus import checker
from latticework.proofs.consensus.checker import Model
from latticework.proofs.obligation import Kind, Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.proofs.tlc.batch import seconds
from latticework.proofs.witness import Witness, of_run
from latticework.spec.immutable import Map
from latticework.spec.sentence import summary
from latticework.spec.sorts import VALUE

Size = Map[str, int]
KINDS: dict[str, Kind] = {"agreement": "lemma", "validity": "lemma", "termination": "progress"}


def size(members: int, faulty: int, values: int) -> Size:
    return Map(members=members, faulty=faulty, values=values)


SMALL = size(4, 1, 2)


def derive(plan: Plan) -> Iterator[Obligation]:
    yield from _free_form(plan)
    for build, n, f, values, deep in (  # docs/agreement.md says what so few values cover
        (coordinator.coordinator, 4, 1, 4, 4),
        (coordinator.coordinator, 7, 2, 3, 5),
        (king.phase_king, 4, 1, 4, 6),
        (king.phase_king, 7, 2, 3, 5),
    ):
        group, scope = build(n, f), plan.scope(size(n, f, values), {"values": deep})
        yield from (_by_z3(group, promise, scope) for promise in KINDS)
    for group, module, sort in (
        (coordinator.coordinator(4, 1), "Coordinator", coordinator.PROPOSAL),
        (king.phase_king(4, 1), "PhaseKing", VALUE),
    ):
        model = Model(module, group.machine, sort, plan.scope(SMALL, {"values": 4}), seconds=seconds(plan))
        yield from (_by_tlc(group, promise, model) for promise in KINDS)
        yield _same_count(model)
    yield from _they_do_work()
    yield _too_small(
        coordinator.coordinator(3, 1), "validity", "if one honest proposal is missing, a liar decides"
    )
    yield _too_small(king.phase_king(3, 1), "agreement", "one that is faulty splits the other two")
    yield _by_explorer(king.phase_king(4, 1))
    yield from _king_mutants(plan)
    yield from _coordinator_mutants()


def _claim(group: Consensus, promise: str, scope: Size) -> tuple[Kind, str, str, str]:
    n, f = scope["members"], scope["faulty"]
    words = (
        "It ends, whatever the faulty do." if promise == "termination" else summary(getattr(group, promise))
    )
    return (
        KINDS[promise],
        group.machine.name,
        f"{promise}-n{n}-f{f}",
        f"{n} agents, up to {f} faulty. {words}",
    )


def _by_z3(group: Consensus, promise: str, scope: Size) -> Obligation:
    def discharge() -> Outcome:
        from latticework.proofs.consensus import solver

        if promise == "termination":
            return solver.terminates(group, scope)
        return solver.always(group.machine, scope, getattr(group, promise))

    kind, subject, object, claim = _claim(group, promise, scope)
    batch, cost = f"z3 {subject} {scope['members']}", scope["faulty"] ** 2 / 3
    return Obligation(kind, subject, object, "z3-bmc", claim, discharge, batch, cost)


def _by_tlc(group: Consensus, promise: str, model: Model) -> Obligation:
    kind, subject, object, claim = _claim(group, promise, model.bounds)
    discharge = partial(checker.keeps, model, promise.capitalize(), f"This run breaks {promise}.")
    return Obligation(kind, subject, object, "tlc", claim, discharge, f"tlc {subject}")


def _same_count(model: Model) -> Obligation:
    name, claim = model.machine.name, f"{model.module}.tla and its Python machine reach as many states."
    return Obligation(
        "agrees", name, "states", "tlc", claim, partial(checker.same_count, model), f"tlc {name}"
    )


def _broken(refute: Callable[[], Outcome], sentence: str) -> Outcome:
    """A promise is expected to fail, with a run that shows how."""
    outcome = refute()
    if outcome.witness:
        return replace(outcome, verdict="witnessed", witness=_told(outcome.witness, sentence))
    return replace(outcome, verdict="refuted") if outcome.ok else outcome


def _told(witness: Witness, sentence: str) -> Witness:
    """A diagram shows what each step changes, so the sentence adds who decided what."""
    s = witness.frames[-1].state
    deciders = s.stopped if isinstance(s, Talk) else s.value if isinstance(s, king.Court) else ()
    decisions = " and ".join(f"{agent} decides {s.value[agent]}" for agent in sorted(deciders))
    return replace(witness, sentence=f"{sentence} In the end {decisions}." if decisions else sentence)


def _too_small(group: Consensus, promise: str, story: str) -> Obligation:
    claim = f"Three agents are too few: {story}."
    ordinary = _by_z3(group, promise, size(3, 1, 2))
    discharge = partial(_broken, ordinary.discharge, claim)
    return Obligation(
        "admits", ordinary.subject, f"no-{ordinary.object}", "z3-bmc", claim, discharge, cost=0.5
    )


def _search(kind: Kind, object: str, machine: Machine, scope: Size, goal: Invariant) -> Obligation:
    """The goal's docstring says what happens. Under `prevents`, it never does."""

    def discharge() -> Outcome:
        run = explore.search(machine, scope, goal)
        if run is None:
            return Outcome("exhausted" if kind == "prevents" else "refuted", scope, "No run ends that way.")
        witness = _told(of_run(machine, run, ""), summary(goal))
        return Outcome("refuted" if kind == "prevents" else "witnessed", scope, witness=witness)

    claim = f"With {scope['faulty']} faulty, this {'never happens' if kind == 'prevents' else 'can happen'}."
    return Obligation(kind, machine.name, object, "explore", f"{claim} {summary(goal)}", discharge, cost=0.1)


def _free_form(plan: Plan) -> Iterator[Obligation]:
    honest, unspoiled, spoiled = free_form(4, 0), size(4, 0, 2), free_form(4, 1)
    obliging = Model(
        "FreeForm", honest, VALUE, unspoiled, ("Termination",), "Obliging", seconds=seconds(plan)
    )
    claim = "No agent is faulty, each gives way to another in every round, and they never decide."
    discharge = partial(_broken, partial(checker.keeps, obliging, "Termination", claim), claim)
    yield Obligation("admits", honest.name, "never-deciding", "tlc", claim, discharge)
    yield _search("admits", "dissolving", honest, unspoiled, has_dissolved)
    yield _search("admits", "split", spoiled, SMALL, is_split)
    yield _search("prevents", "split-without-faults", honest, unspoiled, is_split)
    yield _same_count(Model("FreeForm", spoiled, VALUE, SMALL, (), seconds=seconds(plan)))


def _they_do_work() -> Iterator[Obligation]:
    def outvotes(s: coordinator.Board) -> bool:
        """A faulty agent proposes less than the others, and an honest proposal is decided."""
        return any(d > s.proposals[agent] for d in s.decided for agent in s.faulty if agent in s.proposals)

    def unites(s: king.Court) -> bool:
        """The first king is faulty and the honest agents start apart, yet they decide."""
        return s.round == king.Round.DECIDED and 1 not in s.value and s.unanimous is None

    yield _search("inhabited", "decision", coordinator.coordinator(4, 1).machine, SMALL, outvotes)
    yield _search("inhabited", "decision", king.phase_king(4, 1).machine, SMALL, unites)


def _by_explorer(group: Consensus) -> Obligation:
    def goes_wrong(s: Any) -> bool:
        """The decisions break agreement or validity."""
        return not (group.agreement(s) and group.validity(s))

    return _search("prevents", "wrong-decisions", group.machine, SMALL, goes_wrong)


def _king_mutants(plan: Plan) -> Iterator[Obligation]:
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
        group = king.phase_king(4, 1, replace(king.thresholds(4, 1), **change))
        if "phases" not in change:
            yield caught(f"agreement-{name}", bug, _by_explorer(group))
        if "phases" in change or plan.deep:
            yield caught(f"agreement-{name}", bug, _by_z3(group, promise, SMALL))


def _coordinator_mutants() -> Iterator[Obligation]:
    def needing(**change: int) -> Consensus:
        return coordinator.coordinator(4, 1, replace(coordinator.thresholds(4, 1), **change))

    sound = needing()
    patient = replace(sound, machine=sound.machine.extended(sound.machine.name, without=["expire"]))
    reopening = [
        replace(action, guards=tuple(each for each in action.guards if each is not coordinator.is_undecided))
        for action in sound.machine.actions
    ]
    fickle = replace(sound, machine=replace(sound.machine, actions=tuple(reopening)))
    for name, bug, group, promise in (
        ("small-quorum", "n - f - 1 proposals are enough to decide", needing(quorum=2), "validity"),
        ("large-quorum", "deciding takes all n proposals", needing(quorum=4), "validity"),
        ("few-backers", "f backers are enough for a choice", needing(backers=1), "validity"),
        ("many-backers", "a choice needs f + 2 backers", needing(backers=3), "validity"),
        ("no-deadline", "the wait has no deadline", patient, "termination"),
        ("decides-again", "a decision does not close the topic", fickle, "agreement"),
    ):
        yield caught(f"agreement-{name}", bug, _by_z3(group, promise, size(4, 1, 3)))
