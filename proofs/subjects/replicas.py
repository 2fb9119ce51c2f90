"""Reading from one append-only primary prevents A4, and a lagging secondary admits it."""

from functools import partial
from typing import Any

from latticework.models import replicated
from latticework.models.base import BASE
from latticework.models.machine import Machine
from latticework.models.state import State, history
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.claims.safety import Never
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.replicas import ReplicaDriver
from latticework.proofs.model import Code, Model, Mutant
from latticework.proofs.plan import bounds
from latticework.proofs.scope import Scope
from latticework.proofs.solver.unbounded import SMALL
from latticework.spec.anomalies.a4_split_view import split_view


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


def _replicated(machine: Machine, **claims: Any) -> Model:
    deep = {"agents": 2, "cells": 2, "ops": 5, "replicas": 3, "steps": 12}
    code = Code(
        partial(ReplicaDriver, machine.name),
        sampled=bounds(cells=2, values=2, ops=4, replicas=2, deletes=1),
        explored=(
            bounds(ops=2, replicas=1),
            Scope(bounds(ops=2, replicas=2), deep_only=True),
            Scope(bounds(ops=3, replicas=1), deep_only=True),
        ),
    )
    scope = Scope(bounds(cells=2, values=2, ops=3, replicas=2, deletes=1, steps=8), deep)
    return Model(machine, scope, code=code, engines=("z3-bmc", "z3-induction"), small=SMALL, **claims)


def _taking(action: str, source: Machine) -> Machine:
    """The primary, with that action as another machine has it."""
    own = [each.name for each in replicated.PRIMARY.actions if each.name == action]
    theirs = [each for each in source.actions if each.name == action]
    return replicated.PRIMARY.extended("primary", without=own, actions=theirs)


PRIMARY = _replicated(
    replicated.PRIMARY,
    about="""
    Replicas pass every read on to one primary, so two of them never give different answers.

    A replica is a copy of the memory that catches up when it will. The primary is the original, and each
    operation is sent to a replica.

    Assumed: The primary only appends, so nothing is retracted.
    """,
    invariants=[Never(split_view, sentence="Reading from one append-only primary prevents A4.")],
    goals=[both_replicas_serve],
    mutants=[
        Mutant(
            "primary-retracts",
            "the primary's log is not append-only",
            _taking("retract", BASE),
            caught_by="prevents/primary/A4/z3-bmc",
        ),
        Mutant(
            "forwards-first-reads",
            "only an operation's first reads go to the primary",
            _taking("read", replicated.SECONDARY),
            caught_by="prevents/primary/A4/z3-induction",
        ),
        bugs.answers_locally,
    ],
)
SECONDARY = _replicated(
    replicated.SECONDARY,
    about="""
    Replicas answer reads themselves. This model is here to show that two of them can then disagree.

    A replica is a copy of the memory that catches up when it will. The primary is the original, and each
    operation is sent to a replica.
    """,
    goals=[Sometimes(split_view, sentence="A lagging secondary admits A4, on the real runtime too.")],
)
