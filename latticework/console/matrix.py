"""The matrix, in words where they fit and else in marks. Each `prevents` says how far it reaches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from latticework.console.screen import COLOURS, Screen, sizes
from latticework.proofs.report import Report
from latticework.spec.immutable import Map


@dataclass(frozen=True)
class _Cell:
    answer: str  # as in `Report.cell`
    note: int = 0  # the number of the bounds within which it prevents; 0 if it is proved

    @property
    def words(self) -> str:
        if self.answer != "prevents":
            return self.answer
        return f"prevents within [{self.note}]" if self.note else "prevents, proved"

    @property
    def mark(self) -> str:
        if self.answer != "prevents":
            return "." if self.answer == "admits" else "?"
        return f"[{self.note}]" if self.note else "P"


def show_matrix(screen: Screen, report: Report, in_words: bool) -> None:
    notes: dict[Map[str, int], int] = {}
    cells = {}
    for row, answers in report.matrix.items():
        for anomaly, answer in answers.items():
            bounds = _within(report, row, anomaly) if answer == "prevents" else None
            cells[row, anomaly] = _Cell(answer, notes.setdefault(bounds, len(notes) + 1) if bounds else 0)
    if not cells:
        return
    rows = list(report.matrix)
    anomalies = [each for each in report.plan.catalogue.anomalies if any((r, each) in cells for r in rows)]
    words = {place: Text(cell.words, COLOURS[cell.answer]) for place, cell in cells.items()}
    tables = list(_tables(rows, anomalies, words, screen.width))
    if is_marked := len(tables) > 1 and not in_words:
        marks = {(name, row): Text(cell.mark, COLOURS[cell.answer]) for (row, name), cell in cells.items()}
        tables = list(_tables(anomalies, rows, marks, screen.width, gap=1))
    for table in tables:
        screen.say()
        screen.console.print(table)
    if is_marked:
        screen.fit("P prevents, proved at any size   [n] prevents within bounds   . admits   ? unknown")
    for bounds, note in notes.items():
        screen.fit(f"[{note}] {sizes(bounds)}")
    for (anomaly, steps), names in _short_runs_only(report).items():
        reach = f"`prevents` covers runs of up to {steps} steps; --bounds steps={steps + 2} searches further"
        screen.fit(f"For {anomaly} on {', '.join(names)}, {reach}.", COLOURS["unknown"])


def _short_runs_only(report: Report) -> dict[tuple[str, int], list[str]]:
    """The `prevents` cells of the matrix whose best evidence is a search of short runs."""
    cells: dict[tuple[str, int], list[str]] = {}
    for row, found in report.matrix.items():
        for anomaly in (name for name, cell in found.items() if cell == "prevents"):
            steps = [each.outcome.bounds.get("steps", 0) for each in report.evidence(row, anomaly)]
            if all(steps):
                cells.setdefault((anomaly, max(steps)), []).append(row)
    return cells


def _within(report: Report, row: str, anomaly: str) -> Map[str, int] | None:
    """The widest bounds of the cell's evidence, or None if it is proved."""
    held = [each.outcome for each in report.evidence(row, anomaly) if each.outcome.ok]
    if any(each.verdict == "proved" for each in held):
        return None
    return Map(max(held, key=lambda each: (each.verdict == "exhausted", sum(each.bounds.values()))).bounds)


def _tables(
    down: Sequence[str],
    across: Sequence[str],
    texts: Mapping[tuple[str, str], Text],
    width: int,
    gap: int = 2,
) -> Iterator[Table]:
    """As many as it takes to keep within the width."""
    parts: list[list[str]] = [[]]
    used = margin = max(map(len, down))
    for name in across:
        needs = gap + max(len(name), *(len(texts.get((each, name), "")) for each in down))
        if used + needs > width and parts[-1]:
            parts.append([])
            used = margin
        parts[-1].append(name)
        used += needs
    for names in parts:
        table = Table("", *names, box=None, padding=(0, gap, 0, 0), pad_edge=False)
        for each in down:
            if any((each, name) in texts for name in names):
                table.add_row(Text(each), *(texts.get((each, name), "") for name in names))
        yield table
