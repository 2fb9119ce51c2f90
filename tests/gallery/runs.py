"""Short runs of the base machine, and a small report made of them."""

from dataclasses import replace
from functools import cache

from latticework.extensions import load
from latticework.models.base import BASE
from latticework.models.machine import step
from latticework.proofs.obligation import Obligation, Outcome, Result
from latticework.proofs.plan import Plan
from latticework.proofs.report import Report
from latticework.proofs.witness import Refusal, of_run, refusal
from latticework.spec.immutable import Map
from latticework.spec.levels import CHAIN, GENERATORS

PLAN = Plan(load())
ANOMALIES = PLAN.catalogue.anomalies
BOUNDS = Map(agents=3, ops=4)


def begin(op, agent, *cells, tool=None, replica=None):
    return step("begin", op=op, agent=agent, cells=frozenset(cells), tool=tool, replica=replica)


def commit(op, **writes):
    return step("commit", op=op, writes=Map(writes))


def offer(*tools):
    return step("offer", tools=frozenset(tools))


def issue(effect):
    return step("issue", op=0, effect=effect)


def land(effect):
    return step("land", op=0, effect=effect)


RUNS = {
    "A1": [begin(0, "ann", "c1"), begin(1, "bob"), commit(1, c1="x"), commit(0)],
    "A2": [offer("t1@v1"), begin(0, "ann", tool="t1@v1"), offer("t1@v2"), commit(0)],
    "A3": [
        begin(0, "ann"),
        commit(0, c1="x"),
        begin(1, "bob", "c1"),
        commit(1),
        step("retract", ids=frozenset([0])),
    ],
    "A4": [
        *(begin(0, "ann"), commit(0, c1="x"), step("sync", replica="r1")),
        *(begin(1, "ann", "c1", replica="r1"), begin(2, "bob", "c1", replica="r2"), commit(1), commit(2)),
    ],
    "A6": [begin(0, "ann"), issue(0), issue(1), land(1), land(0), commit(0)],
    "A7": [
        *(begin(0, "ann", "c1"), issue(0), land(0), step("rest", op=0, cells=frozenset(["c1"])), commit(0)),
        *(begin(1, "bob"), commit(1, c1="x")),
    ],
    "blind-overwrite": [begin(0, "ann"), begin(1, "bob"), commit(1, c1="x"), commit(0, c1="y")],
    "dirty-read": [
        *(begin(0, "ann"), step("draft", op=0, cell="c1", value="x"), begin(1, "bob")),
        *(step("peek", op=1, source=0, cell="c1"), commit(1), commit(0)),
    ],
    "duplicate-effect": [begin(0, "ann"), issue(0), land(0), land(0), commit(0)],
    "leaked-effect": [begin(0, "ann"), issue(0), land(0), step("abandon", op=0)],
    "lost-update": [begin(0, "ann", "c1"), begin(1, "ann"), commit(1, c1="x"), commit(0, c1="y")],
    "partial-batch": [begin(0, "ann"), issue(0), commit(0)],
    "phantom-read": [
        *(begin(0, "ann"), step("search", op=0, cells=frozenset(["c1"]))),
        *(begin(1, "bob"), commit(1, c1="x"), commit(0)),
    ],
    "released-cascade": [
        *(begin(1, "bob"), commit(1, c1="x"), begin(0, "ann", "c1"), issue(0), land(0), commit(0)),
        step("retract", ids=frozenset([0, 1])),
    ],
    "repeated-effect": [
        *(begin(0, "ann"), step("happen", op=0, key="k1"), commit(0)),
        *(begin(1, "bob"), step("happen", op=1, key="k1"), commit(1)),
    ],
    "stale-read": [begin(0, "ann"), commit(0, c1="x"), begin(1, "bob", "c1", replica="r1"), commit(1)],
    "unseen-own-write": [
        *(begin(0, "ann"), begin(1, "bob"), commit(1), begin(2, "ann", "c1"), commit(2), commit(0, c1="x")),
    ],
    "write-skew": [begin(0, "ann", "c1"), begin(1, "ann", "c2"), commit(1, c1="x"), commit(0, c2="x")],
}


def witness(name, machine=BASE):
    return of_run(machine, RUNS[name], ANOMALIES[name])


def result(id, verdict, witness=None, detail="", seconds=0.1):
    obligation = Obligation(*id.split("/"), claim=f"The claim of {id}.", discharge=None)
    return Result(obligation, Outcome(verdict, BOUNDS, detail, witness), seconds)


@cache
def report():
    results = []
    for name, row in PLAN.rows.items():
        for anomaly in GENERATORS:
            if anomaly in row.prevents:
                results.append(result(f"prevents/{name}/{anomaly}/z3-bmc", "exhausted"))
            else:
                machine = BASE if name == "gated" else row.machine  # which takes more steps to an effect
                results.append(
                    result(f"admits/{name}/{anomaly}/z3-bmc", "witnessed", witness(anomaly, machine))
                )
    for level in CHAIN[1:]:
        (anomaly,) = level.adds
        flags = Refusal(level.name, len(RUNS[anomaly]), "flag", "It is flagged.", "flags at")
        stop = refusal(PLAN.rows[level.name].machine, RUNS[anomaly]) or flags
        stopped = replace(witness(anomaly), refusal=stop)
        results.append(result(f"strict/{level.above}/{level.name}/z3-bmc", "witnessed", stopped))
    results.append(result("prevents/L1/A1/z3-induction", "proved"))
    results.append(result("implies/A1/A3/z3-bmc", "witnessed", replace(witness("A1"), frames=())))
    return Report(PLAN, tuple(results), complete=True)
