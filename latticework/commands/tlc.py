"""`latticework tlc`: run a TLA+ specification through TLC, and say plainly what it found."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from latticework.drawing.markup import Content, join, table, tag
from latticework.drawing.page import page
from latticework.drawing.text import printable
from latticework.drawing.timeline import timeline
from latticework.output.destinations import reserve
from latticework.output.traces import as_trace
from latticework.proofs import itf
from latticework.proofs.tlc import logs, story
from latticework.proofs.tlc.configs import Settings, Unreadable, read_settings
from latticework.proofs.tlc.launch import Options, check_file
from latticework.proofs.tlc.output import Run
from latticework.proofs.tlc.tools import Unavailable
from latticework.proofs.witness import Witness
from latticework.spec.errors import UsageError
from latticework.traces.api import check
from latticework.traces.errors import TraceError
from latticework.traces.reader import read_trace

MOST_PRINTED = 20
ITF, LOG, TIMELINE = "counterexample.itf.json", "log.jsonl", "timeline.svg"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "spec",
        type=Path,
        metavar="SPEC.tla",
        help="it may extend the modules beside it, and those of spec/tla",
    )
    add("--config", type=Path, metavar="FILE", help="what to check (default: SPEC.cfg)")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="write index.html here, and a counterexample as ITF and a timeline",
    )
    add("--no-deadlock", action="store_true", help="allow states in which no action is enabled")
    add("--workers", type=int, default=1, metavar="N", help="with more than 1, counterexamples may vary")
    add("--timeout", type=float, metavar="SECONDS", help="stop TLC after this long (default: never)")


def run(args: argparse.Namespace) -> int:
    settings = _settings(args.spec, args.config)
    if args.workers < 1 or not (args.timeout is None or 0 < args.timeout < 1e6):
        raise UsageError("--workers and --timeout take a positive number")
    to = reserve(None, args.out, ("index.html", ITF, LOG, TIMELINE), inputs=[args.config or args.spec])
    deadlock = not args.no_deadlock and not settings.allows_deadlock
    options = Options(args.timeout, args.workers, deadlock, long=True, progress=_progress)
    try:
        found = check_file(args.spec, settings, options)
    except Unavailable as error:
        print(f"latticework: {error}", file=sys.stderr)
        return 3
    log = _log(found)
    failed = bool(found.error) and not found.violations
    for line in _report(args.spec, found, log):
        _say(line, failed)
    if to.folder:
        to.folder.update(_files(args.spec, found, log))
        _say(f"Report: {args.out / 'index.html'}", failed)
    if found.doubts:
        return 3
    return 1 if found.violations else 0 if found.holds else 2 if failed and not found.crashed else 3


def _settings(spec: Path, config: Path | None) -> Settings:
    if not spec.is_file():
        raise UsageError(f"there is no file {spec}")
    if not re.fullmatch(r"\w+\.tla", spec.name, re.ASCII):
        raise UsageError(f"{spec} is not named as a TLA+ module is: letters, digits and _, and then .tla")
    path = config or spec.with_suffix(".cfg")
    if not path.is_file():
        raise UsageError(
            f"there is no file {path}. TLC needs a config, which --config names, "
            "with lines such as `SPECIFICATION Spec` and `INVARIANT Safe`"
        )
    try:
        return read_settings(path.read_text(encoding="utf-8-sig", errors="replace"))
    except Unreadable as error:
        raise UsageError(f"{path}:{error.line}: {error}") from None


def _progress(states: int) -> None:
    print(f"{states:,} states so far", file=sys.stderr, flush=True)


def _say(text: str, failed: bool) -> None:
    stream = sys.stderr if failed else sys.stdout
    plain = "\n".join(map(printable, text.split("\n")))
    print(plain.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)


def _log(found: Run) -> Witness | None:
    """The history in the last state, told through its first anomaly. It is empty if it is malformed."""
    records = logs.records(found.trace[-1].variables) if found.trace else []
    if not records:
        return None
    try:
        history, report = read_trace(records).history, check(records)
    except TraceError as error:
        return Witness(f"The log cannot be drawn, as it is not a history: {error}")
    for anomaly in sorted(report.having("found"), key=lambda each: each.advisory):
        return Witness(anomaly.witnesses[0].text, history, anomaly.name, anomaly.witnesses[0].finding)
    return Witness("No anomaly of the catalogue is found in the log.", history)


def _about(log: Witness) -> str:
    return f"The log has {log.anomaly}. {log.sentence}" if log.anomaly else log.sentence


def _report(spec: Path, found: Run, log: Witness | None) -> Iterator[str]:
    if not found.crashed:
        yield from found.printed[:MOST_PRINTED]
        if len(found.printed) > MOST_PRINTED:
            yield f"… and {len(found.printed) - MOST_PRINTED:,} more lines that the specification printed"
    yield from story.warnings(found)
    yield f"{spec}: {story.headline(found)}"
    for number, (action, changes) in enumerate(story.steps(found.trace)):
        yield f"{number:4}  {action}"
        yield from (f"        {change}" for change in changes)
    if found.loop is not None:
        yield story.ending(found)
    if any(each.kind == "deadlock" for each in found.violations):
        yield "If the specification is meant to end there, pass --no-deadlock."
    if log:
        yield _about(log)


def _files(spec: Path, found: Run, log: Witness | None) -> dict[str, str]:
    headline, files = story.headline(found), {}
    body: list[Content] = [tag("h1", spec.name), tag("pre" if "\n" in headline else "p", headline)]
    body += [tag("p", warning) for warning in story.warnings(found)]
    if log:
        body += [tag("h2", "The log"), tag("p", _about(log))]
    if log and log.history:
        files[TIMELINE] = timeline(log)
        files[LOG] = as_trace(log.history)
        body.append(tag("figure", tag("img", src=TIMELINE, alt=log.sentence)))
    if found.trace:
        files[ITF] = json.dumps(itf.of_trace(found.trace, headline, found.loop), indent=1) + "\n"
        rows = [
            (str(number), action, [tag("div", tag("code", change)) for change in changes])
            for number, (action, changes) in enumerate(story.steps(found.trace))
        ]
        body += [
            tag("h2", "The run"),
            table(("state", "action", "what changed"), rows),
            tag("p", story.ending(found)),
        ]
        body += [tag("h2", "Files"), tag("ul", (tag("li", tag("a", name, href=name)) for name in files))]
    return {**files, "index.html": page(spec.name, join(body))}
