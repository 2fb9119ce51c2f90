"""`find_races` and `assert_race_free`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from latticework import extensions
from latticework.proofs.schedules.explorer import PATIENCE, Anomalies, Explorer, Scenario
from latticework.proofs.schedules.steps import ANY_ORDER
from latticework.races.words import tell
from latticework.runtimes.export import write_records
from latticework.spec.errors import UsageError, suggest
from latticework.spec.operation import to_json
from latticework.traces.api import check

# Of several in one schedule, these say most plainly what went wrong.
PLAINEST = ("lost-update", "write-skew")


@dataclass(frozen=True)
class RaceReport:
    """`refuted`: a schedule fails. `exhausted`: none does. `sampled`: none of those that were tried."""

    verdict: Literal["refuted", "exhausted", "sampled"]
    schedules: int
    schedule: str | None = None  # of the failure, for `replay`
    preemptions: int | None = None
    anomalies: tuple[str, ...] = ()
    deadlock: bool = False
    error: BaseException | None = None
    history: Sequence[Any] = field(default=(), repr=False)  # of the failure, for `check`
    text: str = field(default="", repr=False)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the history of the failure as a trace file, which `latticework check --out` can draw."""
        if not self.history:
            raise UsageError("there is no history to export: no schedule failed that left one")
        records = [each if isinstance(each, dict) else to_json(each) for each in self.history]
        write_records(records, Path(path))

    def __str__(self) -> str:
        return self.text


def find_races(
    scenario: Scenario,
    *,
    seconds: float = 60,
    schedules: int | None = None,
    replay: str | None = None,
    ignore: Iterable[str] = (),
    reduce: bool = True,
    patience: float = PATIENCE,
) -> RaceReport:
    """Runs the function, plain or async, under each order of its accesses to shared state.

    A schedule fails if it raises, deadlocks, or leaves an anomaly that is not in `ignore`. `seconds` and
    `schedules` are the budget. Raises ScenarioError if there can be no verdict. See docs/races.md.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line, not this one
    if not callable(scenario):
        getattr(scenario, "close", tuple)()  # a coroutine would warn that it was never awaited
        raise UsageError(f"give the scenario itself, a function of no arguments, not {scenario!r:.60}")
    for name, value in {"seconds": seconds, "schedules": schedules, "patience": patience}.items():
        if not (isinstance(value, int | float) and value > 0) and (name, value) != ("schedules", None):
            raise UsageError(f"`{name}` is a number above 0, not {value!r}")
    judge = _Judge(ignore)
    explorer = Explorer(scenario, judge, patience=patience, hints=[ANY_ORDER] * ("A6" in judge.ignored))
    found = explorer.explore(seconds, schedules, reduce) if replay is None else explorer.replay(replay)
    text, failure = tell(found, replayed=replay is not None), found.failure
    if failure is None:
        return RaceReport(found.verdict, found.schedules, text=text)
    run = failure.run
    details = (failure.schedule, run.preemptions, tuple(failure.anomalies), bool(run.deadlock), run.error)
    history = max(run.histories, key=lambda each: len(judge(each)), default=())
    return RaceReport(found.verdict, found.schedules, *details, history, text)


def assert_race_free(scenario: Scenario, **options: Any) -> RaceReport:
    """As `find_races`, but it fails, with the explanation, unless the verdict is `exhausted`."""
    __tracebackhide__ = True
    report = find_races(scenario, **options)
    if report.verdict != "exhausted":
        # The report has all that there is to say of an assertion, but not the traceback of a crash.
        raise AssertionError(str(report)) from (
            None if isinstance(report.error, AssertionError) else report.error
        )
    return report


class _Judge:
    """Many schedules leave the same history, which is checked once."""

    def __init__(self, ignore: Iterable[str]) -> None:
        self.ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        self._seen: dict[str, Anomalies] = {}
        known = extensions.load(()).anomalies
        for name in self.ignored:
            if name not in known:
                raise UsageError(f"there is no anomaly `{name}` to ignore; {suggest(name, known)}")

    def __call__(self, history: Sequence[Any]) -> Anomalies:
        key = repr(history)
        if key not in self._seen:
            report = check(history, witnesses=1)
            found = [
                each for each in report.having("found", report.forbidden) if each.name not in self.ignored
            ]
            found.sort(key=lambda each: each.name not in PLAINEST)
            self._seen[key] = {each.name: each.witnesses[0].text for each in found}
        return self._seen[key]
