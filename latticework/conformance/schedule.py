"""A schedule is the order in which agents take their steps. Steps are plain tuples, so it can be pasted."""

from collections.abc import Iterator, Sequence
from typing import Any

Step = tuple[Any, ...]
Schedule = tuple[Step, ...]

# The arguments of each action. Where the first is an integer, it is the operation.
SHAPES: dict[str, tuple[type, ...]] = {
    "begin": (int, str),  # the agent
    "begin_on": (int, str, str),  # the agent, and the replica
    "read": (int, str),
    "write": (int, str, str),
    "plan": (int, str),
    "issue": (int, int),
    "outage": (int, int),  # the effect's next attempt will fail
    "ready": (int, int),  # the effect may go now; a second time, this is a retry
    "commit": (int, dict),
    "abort": (int,),
    "retract": (int,),
    "offer": (list,),
    "sync": (str,),
}
BEGINS, ENDS = ("begin", "begin_on"), ("commit", "abort")


def owner(step: Step) -> int | None:
    """The operation whose step it is, or None for a step of the world."""
    return step[1] if len(step) > 1 and isinstance(step[1], int) else None


def programs(schedule: Sequence[Step]) -> dict[int, list[Step]]:
    """The steps of each operation."""
    found: dict[int, list[Step]] = {}
    for step in schedule:
        if (op := owner(step)) is not None:
            found.setdefault(op, []).append(step)
    return found


def methods_for(schedule: Sequence[Step]) -> frozenset[str]:
    """What an adapter needs in order to take these steps."""
    return frozenset(step[0] for step in schedule) - {"outage", "ready"}


def writes_in(step: Step) -> dict[str, str]:
    return step[2] if step[0] == "commit" else {step[2]: step[3]} if step[0] == "write" else {}


def flaw(schedule: Sequence[Any]) -> str | None:
    """Why the schedule cannot be run, if it cannot. No sound store waits for ever in one that can."""
    for step in schedule:
        shape = SHAPES.get(str(step[0])) if isinstance(step, tuple) and step else None
        if shape is None or shape != tuple(map(type, step[1:])) or (owner(step) or 0) < 0:
            return f"{step!r} is not a step"
        texts = step[1] if step[0] == "offer" else [*writes_in(step), *writes_in(step).values()]
        if not all(isinstance(text, str) for text in texts):
            return f"in {step!r}, cells, values and tools are strings"
    flaws = (f"operation {op} {why}" for op, steps in programs(schedule).items() if (why := _flaw(steps)))
    return next(flaws, None)


def _flaw(program: list[Step]) -> str | None:
    first, *body = program[:-1] if [step[0] for step in program[-2:]] == ["commit", "retract"] else program
    if first[0] not in BEGINS or not body or body.pop()[0] not in ENDS:
        return "must begin first, and end with `commit` or `abort`; only `retract` can follow a commit"
    touched, issued, readied, may_issue = set(), 0, set[int](), True
    for action, _, *rest in body:
        if action in (*BEGINS, *ENDS, "retract"):
            return f"has `{action}` in its middle"
        if action == "read" and rest[0] in touched:
            return f"reads {rest[0]}, which it has already read or written"
        if action == "issue" and not (may_issue and rest[0] == issued):
            return "must issue its effects as 0, 1, 2 and so on, and before any outage"
        if action == "outage" and rest[0] != issued - 1:
            return "can have an outage only of its last effect"
        if action == "ready" and not 0 <= rest[0] < issued:
            return f"has not issued effect {rest[0]}"
        if action == "ready" and rest[0] in readied and not readied >= set(range(rest[0])):
            return f"retries effect {rest[0]}, which may still be waiting for its turn"
        touched |= {rest[0]} if action in ("read", "write") else set()
        readied |= {rest[0]} if action == "ready" else set()
        issued += action == "issue"
        may_issue = may_issue and action != "outage"
    return None if readied == set(range(len(readied))) else "leaves an effect waiting for an earlier one"


def smaller(schedule: Schedule) -> Iterator[Schedule]:
    """Each schedule that can be run, and has one operation, one step or one write less."""
    without_op = [tuple(step for step in schedule if owner(step) != op) for op in programs(schedule)]
    without_step = [schedule[:index] + schedule[index + 1 :] for index in reversed(range(len(schedule)))]
    without_write = [
        (
            *schedule[:index],
            (*step[:2], {c: v for c, v in step[2].items() if c != cell}),
            *schedule[index + 1 :],
        )
        for index, step in enumerate(schedule)
        if step[0] == "commit"
        for cell in step[2]
    ]
    return (each for each in (*without_op, *without_step, *without_write) if not flaw(each))
