"""One plain run of TLC, for a benchmark to set beside the other engines."""

from latticework.proofs.tlc.driver import Config, Options, check
from latticework.proofs.tlc.layout import module
from latticework.proofs.tlc.machines import constants
from latticework.spec.sorts import Bounds

_CLAIM = module("Race", ["Levels", "Anomalies"], ["NoA1 == ~StaleGeneration(History)"])


def l1_prevents_a1(bounds: Bounds, seconds: float, workers: int = 1) -> tuple[int, bool]:
    """The distinct states that TLC visits in that time, and whether those were all."""
    config = Config("L1Spec", constants(bounds), ["NoA1"])
    run = check("Race", config, {"Race": _CLAIM}, Options(seconds, workers, long=True))
    if run.violations or (run.error and not run.crashed and not run.timed_out):
        raise AssertionError(run.error or run.violations[0].message)
    return run.states, run.holds
