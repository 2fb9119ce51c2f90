"""The three ways in: a report, an assertion, and one schedule."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from latticework.conformance import targets, words
from latticework.conformance.execution import Executor
from latticework.conformance.faults import DUTIES
from latticework.conformance.observation import observe
from latticework.conformance.report import Findings, Required, required_by
from latticework.conformance.schedule import Step, flaw, methods_for
from latticework.conformance.search import Progress, Search
from latticework.extensions import load
from latticework.proofs.witness import of_history
from latticework.spec.catalogue import Catalogue
from latticework.spec.errors import UsageError, suggest

TIMEOUT = 10.0
LONGEST_TIMEOUT = 3600

Named = str | Callable[[], Any]
Files = Iterable[str | Path]  # that declare the user's own anomalies and levels


class Conformance(Findings):
    """What `conform` found. `row`, `level`, `levels`, `faults` and `str()` are the public part."""

    def __str__(self) -> str:
        return words.told(self)

    def __repr__(self) -> str:
        return f"<Conformance of {self.target.name}: level {self.level}>"


def conform(
    target: Named,
    *,
    url: str | None = None,
    timeout: float = TIMEOUT,
    files: Files = (),
    progress: Progress = lambda *_: None,
) -> Conformance:
    """Drives a store through every schedule. `target` is as on the command line, or an adapter class."""
    files, started = listed(files), time.monotonic()
    catalogue = load(files)
    with _searching(target, url, timeout, catalogue, files) as (opened, search):
        if search.start():
            search.run(progress)
    return Conformance.of(opened, catalogue, search, time.monotonic() - started)


def listed(files: Files) -> list[str]:
    return [str(each) for each in ([files] if isinstance(files, str | Path) else files)]


def assert_conforms(
    target: Named,
    level: str | None = None,
    *,
    prevents: Iterable[str] = (),
    url: str | None = None,
    timeout: float = TIMEOUT,
    files: Files = (),
) -> Conformance:
    """Fails unless the store has no fault, and prevents the level's anomalies and those listed.

    With neither, it fails on any anomaly that is not advisory.
    """
    __tracebackhide__ = True
    files = listed(files)
    required = requirements(level, prevents, load(files))
    report = conform(target, url=url, timeout=timeout, files=files)
    if report.status(required):
        short = [f"{name}: {report.row[name]}" for name in report.short_of(required or {})]
        reasons = ", ".join([*(f"it {DUTIES[duty].breach}" for duty in report.faults), *short])
        headline = f"{report.target.name} does not conform ({reasons or 'it admits anomalies'})"
        raise AssertionError(f"{headline}\n\n{words.told(report, required)}")
    return report


def replay(
    target: Named,
    steps: Sequence[Step],
    *,
    url: str | None = None,
    timeout: float = TIMEOUT,
    files: Files = (),
) -> dict[str, str]:
    """Executes one schedule, and gives a sentence for each anomaly seen. A fault is an `AssertionError`."""
    __tracebackhide__ = True
    if problem := flaw(steps):
        raise UsageError(f"these steps cannot be run: {problem}")
    catalogue = load(listed(files))
    with _searching(target, url, timeout, catalogue) as (_, search):
        if not search.start():
            raise AssertionError(" ".join(each.witness.sentence for each in search.sightings.values()))
        if missing := methods_for(steps) - search.executor.methods:
            raise UsageError(f"these steps cannot be run: the adapter has no `{min(missing)}`")
        seen = observe(search.executor.execute(tuple(steps), careful=True))
    if seen.faults:
        raise AssertionError(seen.faults[0].sentence)
    found = (each for each in catalogue.anomalies.values() if each.fires(seen.history))
    return {each.name: of_history(seen.history, each).sentence for each in found}


def requirements(level: str | None, prevents: Iterable[str], catalogue: Catalogue) -> Required | None:
    """The anomalies that a store must prevent, or None if nothing in particular was asked."""
    names = (prevents,) if isinstance(prevents, str) else tuple(prevents)
    if level is not None and level not in catalogue.levels:
        raise UsageError(f"there is no level `{level}`; {suggest(str(level), catalogue.levels)}")
    for name in names:
        if name not in catalogue.anomalies:
            raise UsageError(f"there is no anomaly `{name}`; {suggest(str(name), catalogue.anomalies)}")
    required = {**required_by(level or "L0", catalogue), **dict.fromkeys(names, True)}
    return required if level or names else None


@contextmanager
def _searching(
    target: Named, url: str | None, timeout: float, catalogue: Catalogue, files: Sequence[str] = ()
) -> Iterator[tuple[targets.Target, Search]]:
    if not 0 < timeout <= LONGEST_TIMEOUT:
        raise UsageError(f"the timeout is above 0 and at most {LONGEST_TIMEOUT} seconds, not {timeout}")
    with targets.opened(target, url) as opened, closing(Executor(opened.factory, timeout)) as executor:
        options = opened.options + (f", timeout={timeout:g}" if timeout != TIMEOUT else "")
        options += f", files={json.dumps(files)}" if files else ""
        yield replace(opened, options=options), Search(executor, catalogue.anomalies)
