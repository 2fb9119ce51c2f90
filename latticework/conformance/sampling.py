"""Longer schedules, drawn by Hypothesis. They are the same on every run."""

from functools import cache

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st

from latticework.conformance.schedule import Schedule, Step

BOUNDS = {"agents": 3, "cells": 3, "ops": 5, "schedules": 100}

_AGENTS = st.sampled_from([f"a{n + 1}" for n in range(BOUNDS["agents"])])
_CELLS = st.lists(st.sampled_from([f"c{n + 1}" for n in range(BOUNDS["cells"])]), max_size=2, unique=True)
_REPLICAS = st.sampled_from(["r1", "r2"])
_OFFERS = st.sampled_from([["t1@v1"], ["t1@v2"], ["t1@v1", "t2@v1"], []])
_SOMETIMES = st.sampled_from([False, False, False, True])


@cache
def samples(methods: frozenset[str]) -> tuple[Schedule, ...]:
    """Hypothesis only draws them: dropping steps finds shorter witnesses than its shrinking does."""
    drawn: list[Schedule] = []

    @settings(
        max_examples=BOUNDS["schedules"],
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(_schedules(methods))
    def collect(schedule: Schedule) -> None:
        drawn.append(schedule)

    collect()
    return tuple(drawn)


@st.composite
def _schedules(draw: st.DrawFn, methods: frozenset[str]) -> Schedule:
    threads = [_program(draw, op, methods) for op in range(draw(st.integers(3, BOUNDS["ops"])))]
    schedule: list[Step] = []
    if "offer" in methods:
        schedule.append(("offer", ["t1@v1"]))
        threads.append([("offer", draw(_OFFERS))])
    if "sync" in methods:
        threads.append([("sync", draw(_REPLICAS)), ("sync", draw(_REPLICAS))])
    while threads := [thread for thread in threads if thread]:
        # In bursts, or every operation would begin before any commits, and none would see another.
        place, burst = divmod(draw(st.integers(0, 4 * len(threads) - 1)), 4)
        schedule += threads[place][: burst + 1]
        del threads[place][: burst + 1]
    return tuple(schedule)


def _program(draw: st.DrawFn, op: int, methods: frozenset[str]) -> list[Step]:
    def uses(method: str) -> bool:
        return method in methods and draw(_SOMETIMES)

    agent = draw(_AGENTS)
    steps: list[Step] = [
        ("begin_on", op, agent, draw(_REPLICAS)) if uses("begin_on") else ("begin", op, agent)
    ]
    steps += [("plan", op, "t1@v1")] * uses("plan")
    steps += [("read", op, cell) for cell in draw(_CELLS)]
    writes = dict.fromkeys(draw(_CELLS), "same" if draw(_SOMETIMES) else f"v{op}")
    if uses("write"):
        steps += [("write", op, cell, value) for cell, value in writes.items()]
    if uses("issue"):
        steps += [("issue", op, 0), ("issue", op, 1)]
        steps += [("ready", op, effect) for effect in draw(st.permutations([0, 1]))]
    if uses("abort"):
        return [*steps, ("abort", op)]
    return [*steps, ("commit", op, writes), *[("retract", op)] * uses("retract")]
