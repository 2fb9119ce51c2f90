"""The scheduler finds what brute force finds, and under it our own runtimes keep their promises."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan
from latticework.spec.immutable import Map
from latticework.spec.sorts import Bounds

if TYPE_CHECKING:
    from latticework.proofs.schedules.explorer import Exploration

AGENTS = Map({"agents": 2})
ON = {0: "threads", 1: "mixed", 2: "tasks"}  # by the number of the two agents that are tasks
WHO = {0: "two threads", 1: "a thread and a task", 2: "two tasks"}
PROMISES = {
    "increments": "no increment is lost",
    "bookings": "a seat is confirmed once, to whoever has it",
    "guarded_increments": "no increment of a foreign store is lost",
    "instant_increments": "no increment of a foreign store in memory is lost",
}
# The subject, its level, the scenario, and how many agents are tasks in a usual run and in a deep one only.
CASES = (
    ("pinned", "L4", "increments", (0, 1, 2), ()),
    ("locking", "locking", "increments", (0, 1, 2), ()),
    ("pinned", "L4", "bookings", (0, 1, 2), ()),
    ("gated", "gated", "increments", (0, 1, 2), ()),
    ("gated", "gated", "bookings", (2,), (0,)),
    ("mirror", "L1", "guarded_increments", (0, 2), (1,)),
    ("mirror", "L1", "instant_increments", (0, 1), ()),
)
MOST_SCHEDULES = 10_000  # then the verdict is `sampled`; only gated bookings on threads have thousands


def derive(plan: Plan) -> Iterator[Obligation]:
    scope = plan.scope({"programs": 100, "instructions": 7}, {"programs": 1500, "instructions": 8})
    claim = "On random programs of threads and tasks, the scheduler finds just what brute force finds."
    yield Obligation("agrees", "scheduler", "brute-force", "explore", claim, partial(_agree, scope), cost=2)
    for subject, level, scenario, usual, deep in CASES:
        name = scenario.removeprefix("guarded_")
        for tasks in (*usual, *(deep if plan.deep else ())):
            claim = f"Under every schedule of {WHO[tasks]} on the real {subject}, {PROMISES[scenario]}."
            discharge = partial(_holds, scenario, level, tasks)
            yield Obligation("invariant", subject, f"{name}-on-{ON[tasks]}", "explore", claim, discharge)
    for scenario in PROMISES:
        subject, name = (
            "mirror" if "foreign" in PROMISES[scenario] else "unguarded",
            scenario.removeprefix("guarded_"),
        )
        claim = f"At L0, the scheduler finds a schedule that breaks this promise: {PROMISES[scenario]}."
        yield Obligation("mutant", f"{subject}-at-L0", name, "explore", claim, partial(_breaks, scenario))


def _agree(scope: Bounds) -> Outcome:
    from latticework.proofs.crosscheck import programs

    outcomes = 0
    for seed in range(scope["programs"]):
        program = programs.generated(seed, scope["instructions"])
        expected = programs.by_brute_force(program)
        if differing := expected ^ set(programs.by_exploring(program)):
            return Outcome("refuted", scope, f"Only one finds {min(differing, key=str)} for {program}.")
        outcomes += len(expected)
    return Outcome("sampled", scope, f"{outcomes:,} outcomes agree.")


def _explored(scenario: str, level: str, tasks: int) -> "Exploration":
    """Each section of a store, and each lock of the runtime's, is a step of its own here."""
    from latticework.proofs.lockstep import scenarios
    from latticework.proofs.schedules.explorer import Explorer

    explorer = Explorer(partial(getattr(scenarios, scenario), level, tasks), lambda _: {}, fine=True)
    return explorer.explore(math.inf, MOST_SCHEDULES)  # the runner has the time-out


def _told(found: "Exploration") -> str:
    if found.failure is None:
        return f"{found.schedules:,} schedules."
    return f"Schedule {found.failure.schedule} ends in this: {found.failure.run.error or 'a deadlock'}."


def _holds(scenario: str, level: str, tasks: int) -> Outcome:
    found = _explored(scenario, level, tasks)
    return Outcome(found.verdict, AGENTS, _told(found))


def _breaks(scenario: str) -> Outcome:
    """Only the scenario's own assertion is a witness. A crash shows nothing."""
    found = _explored(scenario, "L0", 0)
    broken = found.failure and isinstance(found.failure.run.error, AssertionError)
    return Outcome("witnessed" if broken else "refuted", AGENTS, _told(found))
