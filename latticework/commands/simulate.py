"""`latticework simulate`: measure what each level costs on a workload."""

import argparse
import multiprocessing
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

from rich.console import Console
from rich.progress import track

from latticework.output.destinations import JSON_HELP, reserve
from latticework.runtimes.core.protocols import mechanisms_of
from latticework.simulation import reports
from latticework.simulation.experiment import Experiment, Measurement, measure
from latticework.simulation.intervals import FEWEST_RUNS
from latticework.simulation.settings import Settings, option, require
from latticework.simulation.workloads import TEAM, WORKLOADS
from latticework.spec.errors import UsageError, suggest

SWEEP = (2, 4, 8, 16, 32)
RUNS, TEAM_RUNS = 200, 30
MOST_TASKS = 5_000_000  # in all runs together: about an hour of one core
WORTH_A_POOL = 5000  # tasks


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    add("--runtime", action="append", metavar="NAME", help="only this runtime or level; may be repeated")
    add("--runs", type=int, metavar="N", help=f"of each (default: {RUNS}, and {TEAM_RUNS} of {TEAM})")
    add("--out", type=Path, metavar="DIR", help="write index.html and a plot of each workload here")
    add("--json", metavar="FILE", help=JSON_HELP)
    team = parser.add_argument_group(
        "your own team", f"With any of these, the default workload is `{TEAM}` alone."
    )
    for each in fields(Settings):
        default, kind = (
            (",".join(map(str, SWEEP)), _sizes) if each.name == "agents" else (each.default, each.type)
        )
        (team if each.metadata["team"] else parser).add_argument(
            option(each.name),
            type=kind,
            metavar={int: "N", float: "X", _sizes: "N,..."}[kind],
            help=f"{each.metadata['meaning']} (default: {default})",
        )


def run(args: argparse.Namespace) -> int:
    given = {each.name: value for each in fields(Settings) if (value := getattr(args, each.name)) is not None}
    workloads = _workloads(args.workloads, given)
    sizes = given.pop("agents", SWEEP)
    settings = Settings(**given)
    experiments = list(_experiments(workloads, _runtimes(args.runtime), sizes, args.runs, settings))
    tasks = sum(map(_tasks, experiments))
    if tasks > MOST_TASKS:
        raise UsageError(
            f"that is {tasks:,} operations, and the limit is {MOST_TASKS:,}; ask for fewer --runs"
        )
    to = reserve(args.json, args.out, ["index.html", *(f"{name}.svg" for name in WORKLOADS)])
    measurements = _measure(experiments, in_parallel=tasks > WORTH_A_POOL)
    if to.json != "-":
        print(reports.as_text(measurements, settings))
    to.write_json(reports.as_json(measurements, settings))
    if to.folder:
        to.folder.update(reports.as_files(measurements, settings))
        print(f"\nPlots: {args.out / 'index.html'}", file=to.words)
    return 0


def _sizes(text: str) -> list[int]:
    try:
        return sorted({int(part) for part in text.split(",")})
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 8 or 2,4,8, not {text!r}") from None


def _workloads(names: list[str], given: Iterable[str]) -> list[str]:
    for name in names:
        if name not in WORKLOADS:
            raise UsageError(f"there is no workload `{name}`; {suggest(name, WORKLOADS)}")
    own = [each.name for each in fields(Settings) if each.metadata["team"] and each.name in given]
    if own and names and TEAM not in names:
        raise UsageError(
            f"{option(own[0])} shapes only the workload `{TEAM}`, which is not among those named"
        )
    return list(dict.fromkeys(names or ([TEAM] if own else WORKLOADS)))


def _runtimes(names: list[str] | None) -> list[str]:
    known = reports.levels()
    asked = {mechanisms_of(name).name for name in names} if names else set(known)
    if others := asked - known.keys():
        raise UsageError(f"`{min(others)}` is not simulated; choose from {', '.join(known)}")
    return [name for name in known if name in asked]


def _experiments(
    workloads: list[str], runtimes: list[str], sizes: Iterable[int], runs: int | None, settings: Settings
) -> Iterator[Experiment]:
    if runs is not None:
        require("--runs", runs, FEWEST_RUNS, 1_000_000)
    for workload in workloads:
        times = runs or (TEAM_RUNS if workload == TEAM else RUNS)
        for each in [replace(settings, agents=size) for size in sizes] if workload == TEAM else [settings]:
            yield from (Experiment(workload, runtime, times, each) for runtime in runtimes)


def _tasks(experiment: Experiment) -> int:
    """Roughly."""
    settings = experiment.settings
    return experiment.runs * (settings.agents * settings.ops if experiment.workload == TEAM else 2)


def _measure(experiments: list[Experiment], in_parallel: bool) -> list[Measurement]:
    if not in_parallel:
        return list(map(measure, experiments))
    console = Console(stderr=True)
    # Only this process answers Ctrl-C. A `multiprocessing.Pool` would wait for ever for a dead worker.
    with ProcessPoolExecutor(initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)) as pool:
        results, quiet = pool.map(measure, experiments), not console.is_terminal
        try:
            return list(
                track(results, "Simulating", len(experiments), console=console, transient=True, disable=quiet)
            )
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise
