"""What each kind of channel promises, that it still does work, and what goes wrong without it."""

from collections.abc import Iterator
from dataclasses import replace as changed

from latticework.models import channels
from latticework.models.channels import ADDITIVE, LAST_WRITE_WINS, VERSIONED, Channel
from latticework.models.machine import Invariant, Machine
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.spec.immutable import Map, replace
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds, OpId

USUAL = {"ops": 3, "steps": 8}


def drops_a_contribution(s: Channel) -> bool:
    """A write was accepted, and its item is no longer in the channel."""
    return not channels.nothing_is_dropped(s)


def accepts_an_old_write(s: Channel) -> bool:
    """A write was accepted, though another had been since its writer fetched."""
    return not channels.no_old_write_is_accepted(s)


def keeps_racing_writes(s: Channel) -> bool:
    """Two writers raced, both were accepted, and both items are in the channel."""
    return accepts_an_old_write(s) and channels.nothing_is_dropped(s)


def accepts_current_writes(s: Channel) -> bool:
    """Two writes were accepted, and both items are in the channel."""
    return any(one != other for one in s.accepted for other in s.accepted) and channels.nothing_is_dropped(s)


def derive(plan: Plan) -> Iterator[Obligation]:
    scope = plan.scope(USUAL, {"ops": 6, "steps": 14})
    yield _sometimes(LAST_WRITE_WINS, drops_a_contribution, scope)
    yield _sometimes(LAST_WRITE_WINS, accepts_an_old_write, scope)
    yield _sometimes(ADDITIVE, keeps_racing_writes, scope)
    yield _sometimes(VERSIONED, accepts_current_writes, scope)
    yield from _always(ADDITIVE, channels.nothing_is_dropped, scope)
    yield from _always(VERSIONED, channels.no_old_write_is_accepted, scope)
    yield from _always(VERSIONED, channels.nothing_is_dropped, scope)

    lenient = changed(LAST_WRITE_WINS, name=VERSIONED.name, lemmas=VERSIONED.lemmas)
    mutants = {
        "reduces-into-the-copy": (
            "the reducer adds to what the writer fetched, not to what the channel holds",
            ADDITIVE.extended(ADDITIVE.name, then=[("put", _add_to_the_copy)]),
            channels.nothing_is_dropped,
        ),
        "accepts-older-etags": (
            "the ETag is compared with `<=` for `==`",
            lenient.extended(VERSIONED.name, guards=[("put", _etag_is_not_ahead)]),
            channels.no_old_write_is_accepted,
        ),
        "keeps-its-version": (
            "a write leaves the version as it was",
            VERSIONED.extended(VERSIONED.name, then=[("put", _keep_the_version)]),
            channels.no_old_write_is_accepted,
        ),
    }
    for name, (bug, machine, promise) in mutants.items():
        for ordinary in _always(machine, promise, USUAL):
            yield changed(caught(name, bug, ordinary), batch=ordinary.batch)


def _add_to_the_copy(s: Channel, op: OpId) -> Channel:
    return replace(s, items=s.copy[op] | {op})


def _etag_is_not_ahead(s: Channel, op: OpId) -> bool:
    return s.etag[op] <= s.version


def _keep_the_version(s: Channel, before: Channel) -> Channel:
    return replace(s, version=before.version)


def _sometimes(machine: Machine, goal: Invariant, scope: Bounds) -> Obligation:
    def discharge() -> Outcome:
        from latticework.proofs.solver import bounded

        return bounded.sometimes(machine, scope, goal, summary(goal))

    claim = f"This can happen on the {machine.name} channel: {summary(goal)}"
    return Obligation("lemma", machine.name, _name(goal), "z3-bmc", claim, discharge, "channels", 0.1)


def _always(machine: Machine, promise: Invariant, scope: Bounds) -> Iterator[Obligation]:
    def is_broken(s: Channel) -> bool:
        return not promise(s)

    def search() -> Outcome:
        from latticework.proofs.solver import bounded

        return bounded.never(machine, scope, is_broken, f"This no longer holds: {summary(promise)}")

    def prove() -> Outcome:
        from latticework.proofs.solver import unbounded

        return unbounded.always(machine, promise, small=[Map(ops=2), Map(ops=3)])

    claim = f"This always holds of the {machine.name} channel: {summary(promise)}"
    yield Obligation("lemma", machine.name, _name(promise), "z3-bmc", claim, search, "channels", 0.1)
    yield Obligation("lemma", machine.name, _name(promise), "z3-induction", claim, prove, "channels", 0.1)


def _name(claim: Invariant) -> str:
    return claim.__name__.replace("_", "-")
