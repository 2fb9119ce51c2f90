"""Time and reach of each engine on one claim, "L1 prevents A1", on the same machine and bounds.

Each run has a fresh process and one worker. An engine stops climbing at the first bounds that it cannot
finish. Tools, effects, replicas, drafts and deletes are off, except in the last row.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable

from latticework.models.levels import level_machine
from latticework.proofs import explore
from latticework.proofs.claims.safety import Never
from latticework.proofs.goals import exhibits
from latticework.proofs.model import Model
from latticework.proofs.plan import bounds
from latticework.proofs.solver import bmc
from latticework.proofs.tlc.launch import Config, Options, check
from latticework.proofs.tlc.layout import module
from latticework.proofs.tlc.twins import constants
from latticework.spec.anomalies.a1_stale_generation import stale_generation
from latticework.spec.sorts import Bounds

L1 = level_machine("L1")
HAS_A1 = exhibits(L1, stale_generation)
SIZES = (
    (2, 2, 2, 2),
    (2, 1, 2, 3),
    (3, 1, 2, 3),
    (2, 2, 1, 3),
    (2, 2, 2, 3),
    (3, 2, 2, 3),
    (3, 2, 2, 4),
    (3, 3, 3, 9),
)
LADDER = [bounds(agents=a, cells=c, values=v, ops=ops, steps=2 * ops) for a, c, v, ops in SIZES]
LADDER.append(LADDER[-1] | {"tools": 2, "effects": 2, "replicas": 2, "drafts": 1, "deletes": 1})

# An engine returns a remark for the table, or None if it did not finish.
Engine = Callable[[Bounds, float], str | None]


def tlc(sizes: Bounds, limit: float) -> str | None:
    """One plain run, without the harness that lets claims share a JVM."""
    claim = module("Race", ["Levels", "Anomalies"], ["NoA1 == ~StaleGeneration(History)"])
    run = check(
        "Race", Config("L1Spec", constants(sizes), ["NoA1"]), {"Race": claim}, Options(limit, long=True)
    )
    if run.violations or (run.error and not run.crashed and not run.timed_out):
        raise AssertionError(run.error or run.violations[0].message)
    return f" ({run.states:,} states)" if run.holds else None


def explorer(sizes: Bounds, limit: float) -> str:
    assert explore.search(L1, sizes, HAS_A1) is None
    return ""


def unrolled(sizes: Bounds, limit: float) -> str:
    assert bmc.unroll(L1, sizes, HAS_A1) is None
    return ""


def bounded(sizes: Bounds, limit: float) -> str:
    assert Never(stale_generation).by_bmc(Model(L1), sizes).verdict == "exhausted"
    return ""


def induction(sizes: Bounds, limit: float) -> str:
    assert Never(stale_generation).by_induction(Model(L1)).verdict == "proved"
    return ""


def timed(engine: Engine, sizes: Bounds, limit: float) -> str | None:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        started = time.perf_counter()
        try:
            # TLC stops its own JVM at the limit, and is given time to.
            remark = pool.apply_async(engine, (sizes, limit)).get(limit + 30 * (engine is tlc))
        except multiprocessing.TimeoutError:
            return None
        return None if remark is None else f"{time.perf_counter() - started:.2f} s{remark}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tlc-limit", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--limit", type=float, default=10, metavar="SECONDS", help="for the other engines")
    args = parser.parse_args()
    climbing: dict[Engine, bool] = dict.fromkeys((tlc, explorer, unrolled, bounded), True)
    print("| Agents, cells, values, ops | TLC | Explorer | Z3, unrolled only | Bounded Z3 |")
    print("|---|---|---|---|---|")
    for sizes in LADDER:
        cells = []
        for engine, still in climbing.items():
            limit = args.tlc_limit if engine is tlc else args.limit
            result = timed(engine, sizes, limit) if still else None
            cells.append(result or (f"over {limit:g} s" if still else ""))
            climbing[engine] = result is not None
        name = ", ".join(str(sizes[each]) for each in ("agents", "cells", "values", "ops"))
        print(f"| {name}{', every feature on' * sizes['drafts']} | {' | '.join(cells)} |", flush=True)
    print(f"\nInduction, at any size and with every feature: {timed(induction, LADDER[0], args.limit)}")


if __name__ == "__main__":
    main()
