"""`latticework verify`: discharge the obligations."""

import argparse
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

# Contracts are chosen as the cores and detectors are imported, and every proof runs with them on.
os.environ["LATTICEWORK_CONTRACTS"] = "1"

from latticework import gallery
from latticework.console.progress import progress
from latticework.console.screen import Screen
from latticework.console.stories import Stories
from latticework.console.summary import show_summary
from latticework.extensions import load
from latticework.output.destinations import JSON_HELP, JUNIT_HELP, Destinations, holds_full_gallery, reserve
from latticework.output.junit import Case, State
from latticework.proofs import runner, selection
from latticework.proofs.obligation import Obligation, Result
from latticework.proofs.plan import BOUND_NAMES, Plan, bounds
from latticework.proofs.report import JSON_VERSION, Report, to_json
from latticework.spec.catalogue import Catalogue
from latticework.spec.errors import UsageError, suggest
from latticework.spec.immutable import Map
from latticework.spec.levels import CHAIN

LARGEST_BOUND = 32
FEW = 100  # obligations; a run of no more lists them all
PLAIN_OUT, OTHER_OUT = Path("counterexamples"), Path("latticework-out")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", action="append", default=[], metavar="GLOB", help="only the obligations whose id matches")
    add("--with", dest="files", action="append", default=[], metavar="FILE.py", help="also load this file")
    add("--bounds", default="", metavar="agents=3,ops=9", help=f"any of {', '.join(BOUND_NAMES)}, steps")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="default: counterexamples, or latticework-out for any other than the plain run",
    )
    add("--json", metavar="FILE", help=JSON_HELP)
    add("--junit", metavar="FILE", help=JUNIT_HELP)
    add("--list", action="store_true", help="print the ids, and discharge nothing")
    add("--verbose", action="store_true", help="print every obligation and witness, and the matrix in words")
    add("--deep", action="store_true", help="the same obligations at larger bounds")
    add("--postgres", metavar="URL", help="also check the store on this PostgreSQL, in a scratch schema")
    add("--shard", metavar="2/8", help="only this part of the run")
    add("--jobs", type=int, metavar="N", help="worker processes (default: one a core)")
    add(
        "--timeout", type=float, metavar="SECONDS", help="for each obligation (default: 180, or 3600 if deep)"
    )


def run(args: argparse.Namespace) -> int:
    if any(number is not None and not 0 < number < 1e6 for number in (args.jobs, args.timeout)):
        raise UsageError("--jobs and --timeout take a positive number")
    timeout = args.timeout or (3600 if args.deep else Plan.timeout)
    catalogue = load(args.files, machines=True)
    own = _about_machines(catalogue)
    args.only = args.only or own
    overrides = parse_bounds(args.bounds, catalogue)
    plan = Plan(catalogue, overrides, args.deep, tuple(args.only), timeout, args.postgres)
    selected = selection.derive(plan)
    # A glob such as `refines/*` is then meant of those machines, unless it matches nothing of theirs.
    selected = [each for each in selected if any(fnmatchcase(each.id, glob) for glob in own)] or selected
    if args.shard:
        selected = selection.shard(selected, *parse_shard(args.shard))
    if args.list:
        if args.junit:
            raise UsageError("--list discharges nothing, so it has no results for --junit")
        return _list(plan, selected, reserve(args.json, inputs=args.files))

    complete = not (args.only or args.shard)
    out = args.out or _default_out(args, complete)
    to = reserve(args.json, out, gallery.FILES, inputs=args.files, full_gallery=complete, junit=args.junit)
    screen, started = Screen(to.words), time.monotonic()
    is_listed = _listing(plan, everything=args.verbose or len(selected) <= FEW)
    with progress(screen, len(selected), is_listed) as show:
        report = Report(plan, _discharge(plan, selected, args.jobs, show), complete=complete)
    paths = gallery.write(report, out)
    to.write_json(to_json(report, paths))
    to.write_junit(map(_case, report.results))
    stories = Stories(screen, paths, out)
    stories.witnesses([each for each in report.results if is_listed(each.obligation)], args.verbose)
    stories.failures(report.results, _same_run(args))
    show_summary(screen, report, time.monotonic() - started, is_listed, args.verbose)
    screen.say(f"Open {out / 'index.html'}")
    return report.status


def _case(result: Result) -> Case:
    obligation, outcome, witness = result.obligation, result.outcome, result.outcome.witness
    state: State = "passed" if outcome.ok else "failure" if outcome.verdict == "refuted" else "error"
    scope = f" within {outcome.reach}" if outcome.bounds else ""
    told = [witness.sentence, *(frame.text for frame in witness.frames[1:])] if witness else []
    said = f"{outcome.verdict}{scope}: {obligation.claim}"
    text = "\n".join(filter(None, [said, outcome.detail, *told]))
    return Case(obligation.kind, obligation.id, state, said, text, result.seconds)


def _about_machines(catalogue: Catalogue) -> list[str]:
    """Files that declare only machines change none of our own obligations, so the run leaves those out."""
    own = len(catalogue.levels) > len(CHAIN) or not all(each.ships for each in catalogue.anomalies.values())
    own = own or catalogue.detectors.keys() != load().detectors.keys()
    return [] if own else [f"*/{name}/*" for name in catalogue.models]


def _listing(plan: Plan, everything: bool) -> Callable[[Obligation], bool]:
    """Which obligations are shown though they hold. Those of the user's own anomalies and levels are."""
    own = {name for name, each in plan.catalogue.anomalies.items() if not each.ships}
    own |= {name for name, each in plan.catalogue.levels.items() if each not in CHAIN} | {
        *plan.catalogue.models
    }
    return lambda obligation: everything or not own.isdisjoint((obligation.subject, obligation.object))


def _default_out(args: argparse.Namespace, complete: bool) -> Path:
    if complete:
        return OTHER_OUT if args.files or args.bounds or args.deep or args.postgres else PLAIN_OUT
    return OTHER_OUT / "partial" if holds_full_gallery(OTHER_OUT) else OTHER_OUT


def _discharge(
    plan: Plan, selected: Sequence[Obligation], jobs: int | None, show: Callable[[Result], None]
) -> tuple[Result, ...]:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the workers are ended too
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    results: dict[int, Result] = {}
    for index, result in runner.discharge(selected, jobs or cores, plan.timeout):
        results[index] = result
        show(result)
    # A glob such as `prevents/*` had to run the cells that were open, and some were not what it asked for.
    ordered = [results[index] for index in sorted(results)]
    wanted = tuple(each for each in ordered if plan.selects(each.obligation.id) or not each.outcome.ok)
    if ordered and not wanted:
        raise UsageError(f"--only matches no obligation: the run found {ordered[0].obligation.id} instead")
    return wanted


def parse_bounds(text: str, catalogue: Catalogue | None = None) -> Map[str, int]:
    own = {name: 1 for model in catalogue.models.values() for name in model.bounds} if catalogue else {}
    least, parsed = bounds(steps=1) | own, {}
    for part in filter(None, text.replace(" ", "").split(",")):
        name, _, size = part.partition("=")
        if name not in least:
            raise UsageError(f"--bounds: there is no bound `{name}`; {suggest(name, least)}")
        most = 4 * LARGEST_BOUND if name == "steps" else LARGEST_BOUND
        if not re.fullmatch(r"[0-9]{1,4}", size) or not least[name] <= int(size) <= most:
            raise UsageError(
                f"--bounds: `{name}` takes a whole number from {least[name]} to {most}, as in {name}=3"
            )
        parsed[name] = int(size)
    return Map(parsed)


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard takes a part and a number of parts, from 1/8 to 8/8 say, and not {text!r}")
    return int(found[1]), int(found[2])


def _list(plan: Plan, selected: Sequence[Obligation], to: Destinations) -> int:
    """A cell of the matrix that the run will decide is listed under both of its possible ids."""
    ids = [each for obligation in selected for each in obligation.possible_ids if plan.selects(each)]
    print("\n".join(ids), file=to.words)
    parts = ("kind", "subject", "object", "engine")
    entries = [{"id": each, **dict(zip(parts, each.split("/"), strict=True))} for each in ids]
    to.write_json({"version": JSON_VERSION, "obligations": entries})
    return 0


def _same_run(args: argparse.Namespace) -> list[str]:
    """The arguments that give an obligation the same meaning again."""
    words = [word for file in args.files for word in ("--with", file)]
    words += ["--postgres", "URL"] if args.postgres else []  # not the real one, which may hold a password
    return [*words, *(("--bounds", args.bounds) if args.bounds else ()), *(("--deep",) if args.deep else ())]
