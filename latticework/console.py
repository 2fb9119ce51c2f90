"""What `verify` shows in the terminal. Users' text is never read as markup."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, get_args

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from latticework.drawing.text import printable
from latticework.proofs.obligation import Kind, Result, Verdict
from latticework.proofs.report import Paths, Report
from latticework.spec.immutable import Record

COLOURS = {"refuted": "bold red", "unknown": "yellow", "prevents": "green", "admits": "dim"}
MOST_FAILURES = 12
MOST_WITNESSES = 3


class Display:
    def __init__(self, stream: TextIO) -> None:
        console = Console(file=stream, highlight=False)
        # A log has no right margin, and a table squeezed into 80 columns loses its words.
        self.console = console if console.is_terminal else Console(file=stream, highlight=False, width=190)

    def say(self, text: str = "", style: str = "") -> None:
        self.console.print(Text("\n".join(map(printable, text.split("\n"))), style), soft_wrap=True)

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[Result], None]]:
        """A line for each obligation as it finishes, and on a terminal a bar below them."""
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        # No thread refreshes the bar, because the workers are forked.
        with Progress(
            *columns, console=self.console, transient=True, auto_refresh=False,
            disable=not self.console.is_terminal, redirect_stdout=False, redirect_stderr=False,
        ) as bar:  # fmt: skip
            task = bar.add_task("", total=total)

            def show(result: Result) -> None:
                verdict = result.outcome.verdict
                self.say(
                    f"{verdict:<9} {result.seconds:5.1f} s  {result.obligation.id}", COLOURS.get(verdict, "")
                )
                bar.update(task, advance=1, refresh=True)

            yield show

    def conclusion(
        self, report: Report, paths: Paths, out: Path, same_run: Sequence[str], seconds: float
    ) -> None:
        if report.results:
            self.console.print(_summary(report))
        if report.matrix:
            self._matrix(report)
        for narrower, wider in report.implies:
            self.say(f"{narrower} implies {wider}, within the bounds.")
        for (anomaly, steps), rows in _short_runs_only(report).items():
            scope = (
                f"`prevents` covers runs of up to {steps} steps; --bounds steps={steps + 2} searches further"
            )
            self.say(f"For {anomaly} on {', '.join(rows)}, {scope}.", COLOURS["unknown"])
        shown = [each for each in report.results if each.outcome.ok and each.outcome.witness]
        shown = [each for each in shown if each.obligation.kind in ("inhabited", "strict")] or shown
        stories = {paths[each.obligation.id][1]: each for each in reversed(shown)}
        for result in reversed(stories.values()) if len(stories) <= MOST_WITNESSES else ():
            self.say(f"\n{result.obligation.id}: {result.obligation.claim}", "bold")
            self._witness(result, paths, out)
        failed = [result for result in report.results if not result.outcome.ok]
        self._failures(sorted(failed, key=lambda each: each.outcome.verdict), paths, out, same_run)
        counts = Counter(result.outcome.verdict for result in failed)
        total = len(report.results)
        if failed:
            trouble = " and ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
            self.say(f"\n{trouble} of {total} obligations, in {seconds:.0f} s.", COLOURS[min(counts)])
        else:
            self.say(f"\n{total} of {total} obligations hold, in {seconds:.0f} s.", "bold green")
        self.say(f"Open {out / 'index.html'}")

    def _matrix(self, report: Report) -> None:
        """Split over several tables where the anomalies do not fit side by side."""
        matrix = report.matrix
        parts: list[list[str]] = [[]]
        for name in report.plan.catalogue.anomalies:
            if any(name in cells for cells in matrix.values()):
                width = max(map(len, matrix)) + sum(max(len(each), 8) + 2 for each in (*parts[-1], name)) + 2
                if width > self.console.width and parts[-1]:
                    parts.append([])
                parts[-1].append(name)
        for names in parts:
            table = Table("", *names, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
            for row, cells in matrix.items():
                if cells.keys().isdisjoint(names):
                    continue
                table.add_row(
                    Text(row), *(Text(cell := cells.get(name, ""), COLOURS.get(cell, "")) for name in names)
                )
            self.console.print(table)

    def _failures(self, failed: Sequence[Result], paths: Paths, out: Path, same_run: Sequence[str]) -> None:
        """Obligations that are unknown for one reason, such as a missing Java, are told once."""
        groups: dict[str, list[Result]] = {}
        for each in failed:
            groups.setdefault(
                each.outcome.detail if each.outcome.verdict == "unknown" else each.obligation.id, []
            ).append(each)
        for result, *others in list(groups.values())[:MOST_FAILURES]:
            obligation, outcome = result.obligation, result.outcome
            more = f" and {len(others)} more" if others else ""
            self.say(f"\n{outcome.verdict.upper()} {obligation.id}{more}", COLOURS[outcome.verdict])
            self.say(f"  Claim: {obligation.claim}")
            if outcome.bounds:
                self.say(f"  Bounds: {', '.join(f'{name}={size}' for name, size in outcome.bounds.items())}")
            if outcome.detail:
                self.say("\n".join(f"  {line}" for line in outcome.detail.splitlines()))
            self._witness(result, paths, out)
            self.say(f"  Again: {shlex.join(['latticework', 'verify', *same_run, '--only', obligation.id])}")
        if len(groups) > MOST_FAILURES:
            self.say(f"\n{len(groups) - MOST_FAILURES} more failures are in the list above.")

    def _witness(self, result: Result, paths: Paths, out: Path) -> None:
        if (witness := result.outcome.witness) is None:
            return
        self.say(f"  {witness.sentence}")
        for number, frame in enumerate(witness.frames[1:], start=1):
            self.say(f"    {number}. {frame.text}")
        if result.obligation.engine == "z3-induction":
            for label, frame in zip(("Before", "After"), witness.frames, strict=False):
                self.say(f"  {label}: {compact(frame.state)}")
        elif not witness.frames:
            for op in witness.history:
                self.say(f"    {compact(op)}")
        if stop := witness.refusal:
            self.say(f"  {stop.machine} refuses step {stop.frame} by `{stop.guard}`. {stop.reason}")
        for label, path in zip(("Trace", "Diagram"), paths[result.obligation.id], strict=True):
            if path:
                self.say(f"  {label}: {out / path}")


def compact(value: object) -> str:
    """A state on one line, without its empty fields."""
    if isinstance(value, Record):
        fields = ((name, getattr(value, name)) for name in value.__struct_fields__)
        return (
            "("
            + ", ".join(f"{name}={compact(each)}" for name, each in fields if each or type(each) is int)
            + ")"
        )
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {compact(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(map(compact, value))) + "}"
    return str(value)


def _short_runs_only(report: Report) -> dict[tuple[str, int], list[str]]:
    """The `prevents` cells of the matrix whose best evidence is a search of short runs."""
    cells: dict[tuple[str, int], list[str]] = {}
    for row, found in report.matrix.items():
        for anomaly in (name for name, cell in found.items() if cell == "prevents"):
            steps = [each.outcome.bounds.get("steps", 0) for each in report.evidence(row, anomaly)]
            if all(steps):
                cells.setdefault((anomaly, max(steps)), []).append(row)
    return cells


def _summary(report: Report) -> Table:
    counts = Counter((result.obligation.kind, result.outcome.verdict) for result in report.results)
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for verdict in get_args(Verdict):
        table.add_column(verdict, justify="right", style=COLOURS.get(verdict, ""))
    for kind in get_args(Kind):
        if any(counts[kind, verdict] for verdict in get_args(Verdict)):
            table.add_row(kind, *(str(counts[kind, verdict] or "") for verdict in get_args(Verdict)))
    return table
