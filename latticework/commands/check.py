"""`latticework check`: find anomalies in traces."""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path

from latticework.drawing.text import fit, printable
from latticework.spec.errors import UsageError
from latticework.traces.api import WITNESSES, check_all

MOST_WARNINGS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a trace, a folder to search, or - for standard input")
    add("--level", help="fail only on the anomalies of this level, and exit 3 if one is unchecked")
    add(
        "--with",
        dest="with_files",
        action="append",
        default=[],
        metavar="FILE.py",
        help="also use the anomalies, detectors and levels of this file",
    )
    add("--out", type=Path, metavar="DIR", help="write index.html and a timeline for each witness here")
    add("--json", metavar="FILE", help="write the results as JSON; - for standard output")
    add("--witnesses", type=int, default=WITNESSES, metavar="N", help="per anomaly (default: %(default)s)")


def run(args: argparse.Namespace) -> int:
    _refuse_overwriting(args.json, args.paths)
    ticker = _Ticker()
    try:
        survey = check_all(
            args.paths,
            level=args.level,
            with_files=args.with_files,
            witnesses=args.witnesses,
            progress=ticker,
        )
    finally:
        ticker.clear()
    warnings = [each for report in survey.traces for each in report.warnings]
    for warning in warnings[:MOST_WARNINGS]:
        print(f"latticework: warning: {warning}", file=sys.stderr)
    if len(warnings) > MOST_WARNINGS:
        print(f"latticework: {len(warnings) - MOST_WARNINGS:,} more warnings are in --json", file=sys.stderr)
    for error in survey.errors:
        print(f"latticework: error: {error}", file=sys.stderr)
    as_json = json.dumps(survey.to_json(), indent=2) if args.json else ""
    _say(as_json if args.json == "-" else str(survey))
    if args.json and args.json != "-":
        Path(args.json).parent.mkdir(parents=True, exist_ok=True)
        Path(args.json).write_text(f"{as_json}\n", encoding="utf-8")
    if args.out:
        from latticework.traces.pages import write_pages  # drawing would slow the start of every other run

        index = write_pages(survey, args.out)
        if args.json != "-":
            _say(printable(f"Timelines: {index}"))
    return survey.status


def _refuse_overwriting(output: str | None, inputs: list[str]) -> None:
    if output not in (None, "-") and Path(str(output)).resolve() in [Path(each).resolve() for each in inputs]:
        raise UsageError(f"--json would overwrite the trace {output}")


def _say(text: str) -> None:
    """Print what the terminal's encoding cannot hold as escapes."""
    encoding = sys.stdout.encoding or "utf-8"
    if text:
        print(text.encode(encoding, "backslashreplace").decode(encoding))


class _Ticker:
    """Shows progress once a run has taken a second: in place on a terminal, and else a line now and then."""

    def __init__(self) -> None:
        self._due = time.monotonic() + 1
        self._in_place = sys.stderr.isatty()
        self._shown = False

    def __call__(self, doing: str) -> None:
        if time.monotonic() < self._due:
            return
        self._due, self._shown = time.monotonic() + (0.1 if self._in_place else 2), True
        if self._in_place:
            sys.stderr.write(f"\r\x1b[K{fit(doing, shutil.get_terminal_size().columns - 1)}")
        else:
            sys.stderr.write(f"{printable(doing)}\n")
        sys.stderr.flush()

    def clear(self) -> None:
        if self._shown and self._in_place:
            sys.stderr.write("\r\x1b[K")
