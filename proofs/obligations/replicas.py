"""Reading from one append-only primary prevents A4, and a lagging secondary admits it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from latticework.models.base import BASE
from latticework.models.machine import Invariant, Machine
from latticework.models.replicated import PRIMARY, SECONDARY
from latticework.models.state import State, history
from latticework.proofs import lockstep
from latticework.proofs.goals import exhibits, free_of
from latticework.proofs.lockstep.drivers.replicas import REAL_PRIMARY
from latticework.proofs.lockstep.obligations import explored
from latticework.proofs.obligation import Obligation, Outcome, caught
from latticework.proofs.plan import Plan, bounds
from latticework.runtimes.replicated import Replicated
from latticework.spec.anomaly import Anomaly
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds

USUAL = bounds(values=2, ops=3, replicas=2, steps=8)
BATCH = "replicas"


def both_replicas_serve(s: State) -> bool:
    """Two operations on different replicas, one of them behind, read the same write at the same time."""
    return any(
        i.replica is not None
        and i.replica != j.replica
        and s.applied.get(i.replica, 0) < i.read_time == j.read_time
        and i.preds & j.preds
        for i in history(s)
        for j in history(s)
    )


def derive(plan: Plan) -> Iterator[Obligation]:
    a4 = plan.catalogue.anomalies["A4"]
    scope = plan.scope(USUAL, {"agents": 2, "cells": 2, "ops": 5, "replicas": 3, "steps": 12})
    yield _searched(PRIMARY, a4, scope)
    yield _proved(PRIMARY, a4)
    claim = "A lagging secondary admits A4, on the real runtime too."
    admits = partial(_happens, SECONDARY, scope, exhibits(SECONDARY, a4), a4)
    yield Obligation("admits", SECONDARY.name, a4.name, "z3-bmc", claim, admits, BATCH)
    claim = summary(both_replicas_serve)
    serves = partial(_happens, PRIMARY, scope, both_replicas_serve, claim)
    yield Obligation("progress", PRIMARY.name, "both-replicas-serve", "z3-bmc", claim, serves, BATCH)

    rewriting = PRIMARY.extended(
        PRIMARY.name, actions=[each for each in BASE.actions if each.name == "retract"]
    )
    yield caught("primary-retracts", "the primary's log is not append-only", _searched(rewriting, a4, USUAL))
    local = [each for each in SECONDARY.actions if each.name == "read"]
    forgetful = PRIMARY.extended(PRIMARY.name, without=["read"], actions=local)
    bug = "only an operation's first reads go to the primary"
    yield caught("forwards-first-reads", bug, _proved(forgetful, a4))
    ordinary = explored(Plan(plan.catalogue), REAL_PRIMARY)
    yield caught("answers-locally", "a replica answers reads that belong to the primary", _local(ordinary))


def _searched(machine: Machine, a4: Anomaly, scope: Bounds) -> Obligation:
    def discharge() -> Outcome:
        from latticework.proofs.solver import bounded

        return bounded.never(machine, scope, exhibits(machine, a4), a4)

    claim = "Reading from one append-only primary prevents A4."
    return Obligation("prevents", machine.name, a4.name, "z3-bmc", claim, discharge, BATCH)


def _proved(machine: Machine, a4: Anomaly) -> Obligation:
    def discharge() -> Outcome:
        from latticework.proofs.solver import unbounded

        return unbounded.always(machine, free_of(machine, a4))

    claim = "Reading from one append-only primary prevents A4, with any number of replicas."
    return Obligation("prevents", machine.name, a4.name, "z3-induction", claim, discharge, BATCH)


def _happens(machine: Machine, scope: Bounds, goal: Invariant, shows: Anomaly | str) -> Outcome:
    from latticework.proofs.solver import bounded

    outcome = bounded.sometimes(machine, scope, goal, shows)
    if outcome.witness is None:
        return outcome
    try:
        lockstep.perform(machine.name, outcome.witness.steps)
    except lockstep.Divergence as divergence:
        return replace(outcome, verdict="refuted", detail=str(divergence))
    return replace(
        outcome, detail="Replayed on the real runtime, which was in the same state after each step."
    )


def _local(ordinary: Obligation) -> Obligation:
    def discharge() -> Outcome:
        from unittest.mock import patch

        with patch.object(Replicated, "_source", Replicated._replica):
            return ordinary.discharge()

    return replace(ordinary, discharge=discharge, cost=0.2)
