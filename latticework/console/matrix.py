"""The matrix, in words where they fit and else in marks. Each `prevents` says how far it reaches."""

from collections.abc import Iterator, Mapping, Sequence

from rich.table import Table
from rich.text import Text

from latticework.console.screen import COLOURS, Screen
from latticework.drawing.text import printable
from latticework.proofs.report import Cell, Report
from latticework.proofs.scope import sizes

_Notes = Mapping[str, int]  # a number for each of the bounds within which some cell holds


def show_matrix(screen: Screen, report: Report, in_words: bool) -> None:
    cells = {(row, name): cell for row, found in report.cells.items() for name, cell in found.items()}
    if not cells:
        return
    rows = list(report.cells)
    anomalies = [each for each in report.plan.catalogue.anomalies if any((r, each) in cells for r in rows)]
    bounded = {place: cell for place, cell in cells.items() if cell.status == "prevents" and not cell.proved}
    distinct = dict.fromkeys(sizes(cell.bounds) for cell in bounded.values())
    notes = {bounds: number for number, bounds in enumerate(distinct, start=1)}

    words = {place: Text(_words(cell, notes), COLOURS[cell.status]) for place, cell in cells.items()}
    tables = list(_tables(rows, anomalies, words, screen.width))
    if len(tables) > 1 and not in_words:
        _show_marks(screen, rows, anomalies, cells, notes)
    else:
        for table in tables:
            screen.say()
            screen.console.print(table)
    for bounds, number in notes.items():
        screen.fit(f"[{number}] {bounds}")
    _short_runs_only(screen, bounded)


def _show_marks(
    screen: Screen,
    rows: Sequence[str],
    anomalies: Sequence[str],
    cells: Mapping[tuple[str, str], Cell],
    notes: _Notes,
) -> None:
    """A line for each anomaly. Where the names above are too wide, they take two lines in turn."""
    admitted = {at for at, cell in cells.items() if cell.status == "admits"}
    everywhere = [name for name in anomalies if all((row, name) in admitted for row in rows)]
    margin = max(map(len, anomalies)) + 1
    widths = [max(4, len(row) + 1) for row in rows]
    if margin + sum(widths) > screen.width:
        widths = [min(width, max(widths) // 2 + 1) for width in widths]
    heads, at = ["", ""], margin
    for row, width in zip(rows, widths, strict=True):
        line = 1 if len(heads[1]) < at else 0
        heads[line], at = f"{heads[line]:{at - 1}} {row}", at + width
    screen.say("\n".join(["", *filter(None, heads)]), "bold")
    for name in (each for each in anomalies if each not in everywhere):
        marks = Text(f"{printable(name):{margin}}")
        for row, width in zip(rows, widths, strict=True):
            cell = cells.get((row, name))
            mark, colour = (_mark(cell, notes), COLOURS[cell.status]) if cell else ("", "")
            marks.append(mark.ljust(width), colour)
        marks.rstrip()
        screen.console.print(marks, soft_wrap=True)
    if everywhere:
        screen.fit(f"All of these admit {', '.join(everywhere)}.")
    screen.fit("P prevents, proved at any size   [n] prevents within bounds   . admits   ? unknown")


def _words(cell: Cell, notes: _Notes) -> str:
    if cell.status != "prevents":
        return cell.status
    return "prevents, proved" if cell.proved else f"prevents within {_mark(cell, notes)}"


def _mark(cell: Cell, notes: _Notes) -> str:
    if cell.status != "prevents":
        return "." if cell.status == "admits" else "?"
    return "P" if cell.proved else f"[{notes[sizes(cell.bounds)]}]"


def _short_runs_only(screen: Screen, bounded: Mapping[tuple[str, str], Cell]) -> None:
    rows: dict[tuple[str, int], list[str]] = {}
    for (row, anomaly), cell in bounded.items():
        if steps := cell.bounds.get("steps"):
            rows.setdefault((anomaly, steps), []).append(row)
    for (anomaly, steps), names in rows.items():
        reach = f"`prevents` covers runs of up to {steps} steps; --bounds steps={steps + 2} searches further"
        screen.fit(f"For {anomaly} on {', '.join(names)}, {reach}.", COLOURS["unknown"])


def _tables(
    down: Sequence[str], across: Sequence[str], texts: Mapping[tuple[str, str], Text], width: int
) -> Iterator[Table]:
    """As many as it takes to keep within the width."""
    parts: list[list[str]] = [[]]
    used = margin = max(map(len, down))
    for name in across:
        needs = 2 + max(len(name), *(len(texts.get((each, name), "")) for each in down))
        if used + needs > width and parts[-1]:
            parts.append([])
            used = margin
        parts[-1].append(name)
        used += needs
    for names in parts:
        table = Table("", *names, box=None, padding=(0, 2, 0, 0), pad_edge=False)
        for each in down:
            if any((each, name) in texts for name in names):
                table.add_row(Text(each), *(texts.get((each, name), "") for name in names))
        yield table
