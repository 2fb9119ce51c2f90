"""`latticework effects`: list and resolve the unfinished effects in a runtime's store."""

import argparse
import json
import time
from contextlib import closing
from typing import Any, get_args

import msgspec

from latticework.drawing.text import printable
from latticework.runtimes.errors import StoreError
from latticework.runtimes.gated import Unfinished
from latticework.runtimes.gated.outbox import Outbox
from latticework.runtimes.stores import open_store
from latticework.runtimes.unfinished import Finding
from latticework.spec.errors import UsageError

JSON_VERSION = 1
LONGEST_ARGUMENTS = 200  # characters; --json has them whole

_ADVICE = {
    "under way": "A worker is at it, or has died and its lease is still running.",
    "in doubt": "Ask its receiver about the key, and resolve it as `happened` or `did-not-happen`.",
    "not sent": "A running runtime with its tool sends it in its turn. Or resolve it as `dropped`.",
    "not undone": "A running runtime with its `undo` calls that. Or undo it and resolve it as `undone`.",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", metavar="URL", help="the store: sqlite:///agents.db or postgresql://host/db")
    findings = ", ".join(get_args(Finding))
    add("--resolve", nargs=2, metavar=("KEY", "FINDING"), help=f"record what became of one: {findings}")
    add("--result", metavar="JSON", help="what an effect that happened returned, for its compensation or key")
    add("--json", action="store_true", help="list them as JSON")


def run(args: argparse.Namespace) -> int:
    result = _result(args)
    try:
        if args.resolve:  # a mistyped URL must not make a store
            open_store(args.url, read_only=True).close()
        # With no runtime, which the store would remember.
        with closing(open_store(args.url, read_only=not args.resolve)) as store:
            outbox = Outbox(store, time.time)
            if args.resolve:
                key, finding = args.resolve
                outbox.record_finding(key, finding, result)
            effects = outbox.all_unfinished()
    except StoreError as error:
        raise UsageError(str(error)) from None
    if args.json:
        print(json.dumps({"version": JSON_VERSION, "effects": msgspec.to_builtins(effects)}, indent=2))
    else:
        lines = [f"Recorded: {' '.join(args.resolve)}."] if args.resolve else []
        print("\n".join(printable(line) for line in (*lines, *_listed(effects))))
    return int(not args.resolve and any(effect.state != "under way" for effect in effects))


def _result(args: argparse.Namespace) -> Any:
    if args.result is None:
        return None
    if not args.resolve or args.resolve[1] != "happened":
        raise UsageError("--result goes with --resolve KEY happened")
    try:
        return json.loads(args.result)
    except ValueError as error:
        raise UsageError(f"--result is not JSON: {error}") from None


def _listed(effects: list[Unfinished]) -> list[str]:
    lines = []
    for effect in effects:
        whose = f"operation {effect.operation}" if effect.operation else "an attempt"
        lines.append(f"{effect.key}  {effect.state}  {_call(effect)}  in {whose} by {effect.agent}")
        if effect.effect_key not in ("", effect.key):
            lines.append(f"    effect key {effect.effect_key}")
        if effect.error:
            lines.append(f"    {effect.error}")
    states = {effect.state for effect in effects}
    advice = [f"{state}: {text}" for state, text in _ADVICE.items() if state in states]
    return [*lines, "", *advice] if effects else ["No effect is unfinished."]


def _call(effect: Unfinished) -> str:
    named = (f"{name}={json.dumps(value)}" for name, value in effect.kwargs.items())
    arguments = ", ".join([*map(json.dumps, effect.args), *named])
    cut = arguments if len(arguments) <= LONGEST_ARGUMENTS else f"{arguments[:LONGEST_ARGUMENTS]}..."
    return f"{effect.name}({cut})"
