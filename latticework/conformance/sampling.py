"""Longer schedules, drawn by Hypothesis. They are the same on every run."""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from hypothesis import Phase, given
from hypothesis import strategies as st

from latticework.conformance.schedule import Schedule, Step
from latticework.proofs.sampling import quietly, repeatably
from latticework.spec.sorts import AGENT

T = TypeVar("T")

BOUNDS = {"agents": 4, "cells": 3, "ops": 5, "schedules": 100}

_AGENTS = AGENT.elements(BOUNDS)
_CELLS = [(), ("c1",), ("c1",), ("c2",), ("c3",), ("c1", "c2"), ("c2", "c1"), ("c2", "c3")]
_REPLICAS = ["r1", "r2"]
_OFFERS = [["t1@v1"], ["t1@v2"], ["t1@v1", "t2@v1"], []]
_BIT = st.booleans()


@cache
def samples(methods: frozenset[str]) -> tuple[Schedule, ...]:
    """Hypothesis only draws them: dropping steps finds shorter witnesses than its shrinking does."""
    drawn: list[Schedule] = []

    @quietly(BOUNDS["schedules"], phases=[Phase.generate])
    @given(_schedules(methods))
    def collect(schedule: Schedule) -> None:
        drawn.append(schedule)

    with repeatably():
        collect()
    return tuple(drawn)


def _pick(draw: st.DrawFn, options: Sequence[T]) -> T:
    """By bits. For an integer, Hypothesis would read the user's files and leave a cache among them."""
    bits = range((len(options) - 1).bit_length())
    return options[sum(draw(_BIT) << place for place in bits) % len(options)]


@st.composite
def _schedules(draw: st.DrawFn, methods: frozenset[str]) -> Schedule:
    threads = [_program(draw, op, methods) for op in range(_pick(draw, range(3, BOUNDS["ops"] + 1)))]
    schedule: list[Step] = []
    if "offer" in methods:
        schedule.append(("offer", ["t1@v1"]))
        threads.append([("offer", _pick(draw, _OFFERS))])
    if "sync" in methods:
        threads.append([("sync", _pick(draw, _REPLICAS)), ("sync", _pick(draw, _REPLICAS))])
    while threads := [thread for thread in threads if thread]:
        # In bursts, or every operation would begin before any commits, and none would see another.
        thread, burst = _pick(draw, threads), _pick(draw, (1, 2, 3, 5))
        schedule += thread[:burst]
        del thread[:burst]
    return tuple(schedule)


def _program(draw: st.DrawFn, op: int, methods: frozenset[str]) -> list[Step]:
    def uses(method: str) -> bool:
        return method in methods and draw(_BIT) and draw(_BIT)

    agent = _pick(draw, _AGENTS)
    begin = ("begin_on", op, agent, _pick(draw, _REPLICAS)) if uses("begin_on") else ("begin", op, agent)
    steps: list[Step] = [begin, *[("plan", op, "t1@v1")] * uses("plan")]
    steps += [("read", op, cell) for cell in _pick(draw, _CELLS)]
    writes = dict.fromkeys(_pick(draw, _CELLS), "same" if draw(_BIT) and draw(_BIT) else f"v{op}")
    if uses("write"):
        steps += [("write", op, cell, value) for cell, value in writes.items()]
    if uses("issue"):
        steps += [("issue", op, 0), ("issue", op, 1)]
        steps += [("ready", op, effect) for effect in _pick(draw, ((0, 1), (1, 0)))]
    if uses("abort"):
        return [*steps, ("abort", op)]
    return [*steps, ("commit", op, writes), *[("retract", op)] * uses("retract")]
