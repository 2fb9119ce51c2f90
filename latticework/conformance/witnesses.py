"""Z3's shortest run of the base machine for each anomaly, as a schedule.

The searches take seconds, so witnesses.json keeps their results. `python tests/conform/test_table.py`
writes it again.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from latticework.conformance.controls import is_shown_by
from latticework.conformance.schedule import ENDS, Schedule, Step, owner, programs
from latticework.models import machine
from latticework.spec.anomaly import Anomaly

KEPT = Path(__file__).with_suffix(".json")
# The base machine's runs with these also have A1 or A3, so a store could refuse them and still admit these.
# That may be so of a user's anomaly too. A run that L4's runtime allows is then the better test.
_PAST_THE_GUARDS = ("released-cascade", "unseen-own-write")


@cache
def witness_of(anomaly: Anomaly) -> Schedule | None:
    """None if the base machine cannot exhibit the anomaly, or only by what no adapter can be asked to do."""
    kept = json.loads(KEPT.read_text(encoding="utf-8"))["schedules"]
    if anomaly.name not in kept:
        return search(anomaly)
    return tuple(map(tuple, kept[anomaly.name] or ())) or None


def search(anomaly: Anomaly) -> Schedule | None:
    from latticework.models.protocols.pinned import PINNED
    from latticework.proofs.goals import exhibits
    from latticework.proofs.plan import Z3_BOUNDS
    from latticework.proofs.solver import bmc
    from latticework.proofs.solver.bounded import shortest

    runs = [run] if (run := shortest(anomaly, Z3_BOUNDS)) else []
    if run and (anomaly.name in _PAST_THE_GUARDS or not anomaly.ships):
        near = Z3_BOUNDS | {"steps": len(run) + 2}
        runs[:0] = filter(None, [bmc.search(PINNED.machine, near, exhibits(PINNED.machine, anomaly))])
    schedules = (_finished([each for step in run for each in _translated(step, run)]) for run in runs)
    return next((each for each in schedules if is_shown_by(each, anomaly)), None)


def _translated(step: machine.Step, run: Sequence[machine.Step]) -> Iterator[Step]:
    args, op = step.args, step.args["op"]
    match step.action:
        case "begin" | "read":
            if step.action == "begin":
                replica = args["replica"]
                yield ("begin_on", op, args["agent"], replica) if replica else ("begin", op, args["agent"])
            if args["tool"]:
                yield "plan", op, args["tool"]
            yield from (("read", op, cell) for cell in sorted(args["cells"]))
        case "commit":
            # Only by its writes can an operation be seen to have outlived a retraction.
            mark = {f"c{op + 1}": "z"} if any(each.action == "retract" for each in run) else {}
            yield "commit", op, dict(sorted(args["writes"].items())) or mark
        case "peek":
            yield "read", op, args["cell"]
        case "draft":
            yield "write", op, args["cell"], args["value"]
        case "abandon":
            yield "abort", op
        case "retract":
            yield from (("retract", each) for each in sorted(args["ids"]))
        case "issue" | "land":
            yield "issue" if step.action == "issue" else "ready", op, args["effect"]
        case "offer":
            yield "offer", sorted(args["tools"])
        case "sync":
            yield "sync", args["replica"]


def _finished(steps: list[Step]) -> Schedule:
    """A real agent ends every operation, and only once its effects have had their chance."""
    for op, program in programs(steps).items():
        end = next((step for step in program if step[0] in ENDS), None)
        if end is None:
            steps.append(("commit", op, {}))
        else:
            last = max(n for n, step in enumerate(steps) if owner(step) == op and step[0] != "retract")
            steps.insert(last, steps.pop(steps.index(end)))
    return tuple(steps)
