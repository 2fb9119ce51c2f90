"""`latticework conform`: find the level of a store by driving it."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import NoReturn

from rich.console import Console
from rich.progress import Progress

from latticework.conformance import api, pages, search, words
from latticework.conformance.targets import BUILT_IN, file_of
from latticework.drawing.text import printable
from latticework.extensions import load
from latticework.output.destinations import JSON_HELP, reserve


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "target", metavar="TARGET", help=f"FILE.py:NAME, a postgresql:// URL, or one of {', '.join(BUILT_IN)}"
    )
    add("--with", dest="files", action="append", default=[], metavar="FILE.py", help="also load this file")
    add("--url", help="the database, for a postgres-* target")
    add("--level", help="fail only on the anomalies of this level, and exit 3 if one is unchecked")
    add("--prevents", action="append", default=[], metavar="ANOMALY", help="as --level, for one anomaly")
    add("--out", type=Path, metavar="DIR", help="write index.html, diagrams, traces and tests here")
    add("--json", metavar="FILE", help=JSON_HELP)
    add(
        "--timeout",
        type=float,
        default=api.TIMEOUT,
        metavar="SECONDS",
        help="before a step has hung (default: 10)",
    )


def run(args: argparse.Namespace) -> int:
    catalogue = load(args.files)
    required = api.requirements(args.level, args.prevents, catalogue)
    inputs = [*filter(None, [file_of(args.target)]), *args.files]
    to = reserve(args.json, args.out, pages.names(catalogue), inputs=inputs)
    with _tidy_on_signals(), _progress() as progress, redirect_stdout(sys.stderr):
        report = api.conform(
            args.target, url=args.url, timeout=args.timeout, files=args.files, progress=progress
        )
    if to.json != "-":
        print(words.told(report, required))
    if to.folder:
        to.folder.update(pages.as_files(report))
        print(printable(f"Open {args.out / 'index.html'}"), file=to.words)
    to.write_json(pages.to_json(report, pages.paths(report) if to.folder else {}))
    return report.status(required)


class _Ended(KeyboardInterrupt):
    """Hypothesis lets this through, where it would take SystemExit for a failing test."""


def _end(number: int, frame: object) -> NoReturn:
    raise _Ended(number)


@contextmanager
def _tidy_on_signals() -> Iterator[None]:
    """A request to end unwinds the stack as Ctrl-C does, so that a scratch table is dropped."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = [signal.signal(number, _end) for number in numbers]
    try:
        yield
    except _Ended as ended:
        sys.exit(128 + ended.args[0])
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def _progress() -> Iterator[search.Progress]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Schedules", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
