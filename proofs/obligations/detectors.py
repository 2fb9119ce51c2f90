"""Each detector is sound and complete against its definition, by three engines; its mutants are not."""

import importlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from latticework.proofs.detectors.claim import SIDES, Claim, Search, Side
from latticework.proofs.detectors.focus import WIDEST
from latticework.proofs.detectors.mutants import MUTANTS
from latticework.proofs.obligation import Engine, Obligation, Outcome, caught
from latticework.proofs.plan import Plan
from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.errors import blaming
from latticework.spec.immutable import Map

# For each engine: its module in proofs/detectors, its usual scope and its deep one.
ENGINES: dict[Engine, tuple[str, dict[str, int], dict[str, int]]] = {
    "explore": ("exhaustive", {"histories": 70_000}, {"histories": 1_000_000}),
    "crosshair": (
        "symbolic",
        {"shapes": 16, "longest": 3, "unknowns": 5},
        {"shapes": 100, "unknowns": 7},
    ),
    "hypothesis": (
        "sampled",
        {"ops": 16, "agents": 3, "cells": 3, "values": 3, "effects": 3, "examples": 600},
        {"ops": 40, "effects": 4, "examples": 3000},
    ),
}

CLAIMS = {
    "sound": "Each finding of the detector for {} is one that the definition yields.",
    "complete": "The detector for {} blames each operation that the definition blames.",
}


def derive(plan: Plan) -> Iterator[Obligation]:
    anomalies, detectors = plan.catalogue.anomalies, plan.catalogue.detectors
    for name in detectors:
        for engine in ENGINES:
            for side in SIDES:
                yield obligation(plan, side, anomalies[name], detectors[name], engine)
    for mutant in MUTANTS:
        side, name, engine = mutant.caught_by
        if name in detectors:
            ordinary = obligation(plan, side, anomalies[name], _twin(detectors[name]), engine)
            yield caught(
                mutant.name, mutant.bug, replace(ordinary, discharge=mutant.during(ordinary.discharge))
            )


def _twin(detector: Detector) -> Detector:
    """Searches are cached by detector, and a mutant's must not pass for those of the real one."""
    return Detector(detector.anomaly, lambda h: detector.find(h))


def obligation(plan: Plan, side: Side, anomaly: Anomaly, detector: Detector, engine: Engine) -> Obligation:
    module, usual, deep = ENGINES[engine]
    scope = plan.scope(usual, deep)

    @blaming(anomaly.definition)
    def discharge() -> Outcome:
        claim = Claim(anomaly, detector, (side,))
        # One search settles both sides, unless it stops at a counterexample to the other.
        search = _search(module, Claim(anomaly, detector), scope)
        if search.counterexample is not None and not claim.fails(search.counterexample):
            search = _search(module, claim, scope)
        return search.concluded(claim, {name: max(size, scope.get(name, 0)) for name, size in WIDEST.items()})

    claim, batch = CLAIMS[side].format(anomaly.name), f"detector/{anomaly.name}"
    return Obligation(side, anomaly.name, "detector", engine, claim, discharge, batch, cost=0.5)


@cache
def _search(module: str, claim: Claim, scope: Map[str, int]) -> Search:
    search: Search = importlib.import_module(f"latticework.proofs.detectors.{module}").search(claim, scope)
    return search
