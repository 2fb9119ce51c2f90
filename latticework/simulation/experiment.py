"""Runs a workload many times on one runtime, has the detectors judge each history, and sums up."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from random import Random

from latticework.extensions import load
from latticework.runtimes.waiting.virtual import VirtualLoop
from latticework.simulation.agents import play
from latticework.simulation.intervals import Estimate, ratio, share, wilson
from latticework.simulation.settings import Settings
from latticework.simulation.workloads import WORKLOADS
from latticework.spec.anomaly import Detector
from latticework.spec.levels import excluded
from latticework.spec.operation import History
from latticework.spec.sorts import OpId

_COUNTED = excluded("L4")  # no workload names a basis, so none could show A7


@dataclass(frozen=True)
class Experiment:
    workload: str
    runtime: str
    runs: int
    settings: Settings


@dataclass(frozen=True)
class Measurement:
    workload: str
    runtime: str
    agents: int
    runs: int
    runs_with: dict[str, int]  # by anomaly
    anomalous_runs: Estimate  # the share of runs with any of those
    anomalous_operations: Estimate  # the share of the history that is to blame for one
    regenerations: Estimate  # generations that came to nothing, for each commit that stands
    seconds: Estimate
    completed: Estimate  # the share of tasks whose commit stands


def measure(experiment: Experiment) -> Measurement:
    script, settings = WORKLOADS[experiment.workload], experiment.settings
    runs_with: Counter[str] = Counter()
    blamed, wasted, seconds, completed = [], [], [], []
    with closing(VirtualLoop()) as loop:
        for number in range(experiment.runs):
            seed = f"{settings.seed}/{experiment.workload}/{number}"  # the same for every runtime
            tasks = script(settings, Random(f"{seed}/script"))
            loop.rewind()
            run = loop.run_until_complete(play(experiment.runtime, tasks, settings, seed))
            found = _to_blame(run.history)
            runs_with.update(name for name in found if found[name])
            blamed.append((len(set().union(*found.values())), len(run.history)))
            wasted.append((run.generations - run.completed, run.completed))
            seconds.append((run.seconds, 1))
            completed.append((run.completed, run.tasks))
    return Measurement(
        experiment.workload,
        experiment.runtime,
        len({task.agent for task in tasks}),
        experiment.runs,
        {name: runs_with[name] for name in _COUNTED},
        wilson(sum(count > 0 for count, _ in blamed) / experiment.runs, experiment.runs),
        share(blamed),
        ratio(wasted),
        ratio(seconds),
        share(completed),
    )


def _to_blame(history: History) -> dict[str, set[OpId]]:
    return {detector.anomaly: {finding[0].id for finding in detector(history)} for detector in _detectors()}


@cache
def _detectors() -> list[Detector]:
    detectors = load().detectors
    return [detectors[name] for name in _COUNTED]
