"""What a search found, as plain text for a terminal or the message of a failed assertion."""

import os
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from latticework.drawing.text import columns, count, fit, printable
from latticework.proofs.schedules import callers
from latticework.proofs.schedules.explorer import Exploration, Failure
from latticework.proofs.schedules.steps import Line, Run

MOST_ROWS = 60
WIDEST = 70  # columns for what happened


def tell(found: Exploration, replayed: bool) -> str:
    tried = count(found.schedules, "schedule")
    if found.failure:
        lines = _failure(found.failure, "This schedule" if replayed else f"Schedule {found.schedules:,}")
        return "\n".join(map(printable, lines))
    if found.verdict == "exhausted":
        return (
            f"exhausted: no schedule fails. Every one was tried, up to equivalence: {tried}.\n"
            "That covers LangGraph stores, runtimes, `shared` mappings, locks and queues, and no other state."
        )
    if replayed:
        return "sampled: this schedule does not fail. No other was tried."
    return (
        f"sampled: none of {tried} failed, but the budget ended before all were tried. "
        "Allow more `seconds`, or give the scenario fewer runs."
    )


def _failure(failure: Failure, which: str) -> Iterator[str]:
    run = failure.run
    fewest = ", the fewest possible" if failure.fewest and run.preemptions else ""
    preemptions = count(run.preemptions, "preemption")
    yield f"refuted: {', '.join(failure.kinds)}. {which} fails, with {preemptions}{fewest}."
    yield ""
    for name, sentence in failure.anomalies.items():
        yield f"{name}: {sentence}"
    if run.error:
        yield from _raised(run.error)
    if run.deadlock:
        yield "deadlock: nobody can go on."
        yield from _aligned([(f"{each.who} {each.what}", _place(each.line)) for each in run.deadlock])
    if rows := list(_timeline(run)):
        yield from ("", *rows)
    yield ""
    yield f'To repeat it: find_races(scenario, replay="{failure.schedule}")'
    if "A6" in failure.anomalies:
        yield 'If the order of these calls does not matter, pass ignore=["A6"].'


def _raised(error: BaseException) -> Iterator[str]:
    frames = [
        (f, number) for f, number in traceback.walk_tb(error.__traceback__) if callers.author(f) == "user"
    ]
    line = Line(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else None
    first, *rest = str(error).splitlines() or [""]
    yield f"{type(error).__name__}{_at(line)}" + f": {first}" * bool(first)
    yield from (f"  {each}" for each in rest[:10])
    for inner in error.exceptions[:3] if isinstance(error, BaseExceptionGroup) else ():
        yield from (f"  {each}" for each in _raised(inner))


def _timeline(run: Run) -> Iterator[str]:
    rows = [
        (fit(printable(note.who), 40), fit(printable(note.what), WIDEST), _place(note.line))
        for step in run.steps
        for note in step.notes
    ]
    if len(rows) > MOST_ROWS:
        rows[MOST_ROWS // 2 : -MOST_ROWS // 2] = [("…", f"{len(rows) - MOST_ROWS:,} more", "")]
    return _aligned(rows)


def _aligned(rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (text + " " * (width - columns(text)) for text, width in zip(row, widths, strict=True))
        yield ("  " + "  ".join(cells)).rstrip()


def _at(line: Line | None) -> str:
    return f" at {_place(line)}" if line and line.file else ""


def _place(line: Line | None) -> str:
    if line is None or not line.file:
        return ""
    near = Path(line.file).is_relative_to(Path.cwd())
    return f"{os.path.relpath(line.file) if near else line.file}:{line.number}"
