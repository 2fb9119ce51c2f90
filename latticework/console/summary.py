"""The end of a run. By default it fits one screen, however many obligations there were."""

from collections import Counter
from collections.abc import Callable
from typing import get_args

from rich.table import Table

from latticework.console.matrix import show_matrix
from latticework.console.screen import COLOURS, Screen
from latticework.proofs.obligation import Kind, Obligation, Verdict
from latticework.proofs.report import Report

_MEANINGS: dict[Verdict, str] = {
    "proved": "proved at any size",
    "exhausted": "exhausted within bounds",
    "sampled": "sampled within bounds",
    "witnessed": "witnessed",
}


def show_summary(
    screen: Screen, report: Report, seconds: float, is_listed: Callable[[Obligation], bool], verbose: bool
) -> None:
    if verbose and report.results:
        screen.say()
        screen.console.print(_by_kind(report))
    show_matrix(screen, report, in_words=verbose)
    _implications(screen, report, is_listed)
    counts, total = Counter(result.outcome.verdict for result in report.results), len(report.results)
    is_short = not all(is_listed(result.obligation) for result in report.results)
    end = f"in {seconds:.0f} s.{' --verbose lists each with its bounds.' * is_short}"
    if failed := [verdict for verdict in get_args(Verdict) if verdict not in _MEANINGS and counts[verdict]]:
        trouble = " and ".join(f"{counts[verdict]} {verdict}" for verdict in failed)
        screen.say(f"\n{trouble} of {total} obligations, {end}", COLOURS[failed[0]])
    else:
        screen.say(f"\n{total} of {total} obligations hold, {end}", "bold green")
    if held := [f"{counts[verdict]} {meaning}" for verdict, meaning in _MEANINGS.items() if counts[verdict]]:
        screen.fit(f"{', '.join(held)}.")


def _implications(screen: Screen, report: Report, is_listed: Callable[[Obligation], bool]) -> None:
    by_bounds: dict[str, list[Obligation]] = {}
    implied = set(report.implies)
    for result in report.results:
        each = result.obligation
        if each.kind == "implies" and (each.subject, each.object) in implied and is_listed(each):
            by_bounds.setdefault(result.outcome.reach, []).append(each)
    for bounds, obligations in by_bounds.items():
        screen.say()
        for each in obligations:
            screen.fit(f"{each.subject} implies {each.object}, within the bounds.")
        screen.fit(f"  Bounds: {bounds}")


def _by_kind(report: Report) -> Table:
    counts = Counter((result.obligation.kind, result.outcome.verdict) for result in report.results)
    table = Table("", box=None, pad_edge=False)
    for verdict in get_args(Verdict):
        table.add_column(verdict, justify="right", style=COLOURS.get(verdict, ""))
    for kind in get_args(Kind):
        if any(counts[kind, verdict] for verdict in get_args(Verdict)):
            table.add_row(kind, *(str(counts[kind, verdict] or "") for verdict in get_args(Verdict)))
    return table
