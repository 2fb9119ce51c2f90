"""`latticework check`: find anomalies in traces."""

import argparse
import shutil
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from latticework.drawing.text import fit, printable
from latticework.output.destinations import JSON_HELP, JUNIT_HELP, reserve
from latticework.traces import api
from latticework.traces.cases import cases
from latticework.traces.errors import NoToolsFile
from latticework.traces.reader import Progress

MOST_WARNINGS = 20
QUIET_SECONDS = 1.0  # before progress is shown
ERASE = "\r\x1b[K"
FILES = ("index.html", "trace-[0-9]*-[0-9]*-*[0-9].svg")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a trace, a folder, a store's URL, or - for standard input")
    add("--level", help="fail only on the anomalies of this level, and exit 3 if one is unchecked")
    add(
        "--with",
        dest="with_files",
        action="append",
        default=[],
        metavar="FILE.py",
        help="also use the anomalies, detectors and levels of this file",
    )
    add("--tools", metavar="FILE.toml", help="for OpenTelemetry spans: what each tool reads and writes")
    add("--merge", action="store_true", help="read the traces as one history, by their timestamps")
    add("--junit", metavar="FILE", help=JUNIT_HELP)
    add("--out", type=Path, metavar="DIR", help="write index.html and a timeline for each witness here")
    add("--json", metavar="FILE", help=JSON_HELP)
    add(
        "--witnesses", type=int, default=api.WITNESSES, metavar="N", help="per anomaly (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    files = [path.removeprefix("sqlite:///") for path in args.paths]
    to = reserve(
        args.json,
        args.out,
        FILES,
        inputs=[*files, *args.with_files, *filter(None, [args.tools])],
        junit=args.junit,
    )
    with _progress() as progress:
        survey = api.check_all(
            args.paths,
            level=args.level,
            with_files=args.with_files,
            tools=args.tools,
            merge=args.merge,
            witnesses=args.witnesses,
            progress=progress,
        )
    warnings = [each for report in survey.traces for each in report.warnings]
    for warning in warnings[:MOST_WARNINGS]:
        print(f"latticework: warning: {warning}", file=sys.stderr)
    if len(warnings) > MOST_WARNINGS:
        print(f"latticework: {len(warnings) - MOST_WARNINGS:,} more warnings are in --json", file=sys.stderr)
    for error in survey.errors:
        print(f"latticework: error: {error}", file=sys.stderr)
        if isinstance(error, NoToolsFile):
            print(error.starting_file, end="", file=to.words)
    if to.json != "-" and (words := str(survey)):
        print(words)
    if to.json:
        to.write_json(survey.to_json())
    to.write_junit(cases(survey))
    if to.folder:
        from latticework.traces.pages import as_files  # drawing would slow the start of every other run

        to.folder.update(as_files(survey))
        print(printable(f"Timelines: {args.out / 'index.html'}"), file=to.words)
    return survey.status


@contextmanager
def _progress() -> Iterator[Progress]:
    """Says what is being done, from a thread, so that it shows during one long step too."""
    doing = deque(["starting"], maxlen=1)
    done, in_place = threading.Event(), sys.stderr.isatty()

    def tick() -> None:
        start, wait = time.monotonic(), QUIET_SECONDS
        while not done.wait(wait):
            seconds = time.monotonic() - start
            text = printable(f"[{seconds:.0f} s] {doing[0]}")
            width = shutil.get_terminal_size().columns - 1
            print(
                f"{ERASE}{fit(text, width)}" if in_place else f"{text}\n", end="", file=sys.stderr, flush=True
            )
            wait = 0.2 if in_place else seconds / 2  # ever fewer lines in a log

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield doing.append
    finally:
        done.set()
        ticker.join()
        sys.stderr.write(ERASE if in_place else "")
