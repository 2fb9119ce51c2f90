"""L5's flags against two plain dictionaries, as they are raised, cleared, and outlive their operations."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

from latticework.runtimes.engine.flags import Flag
from latticework.runtimes.runtime import Runtime

CELLS = ("x", "y")
Values = dict[tuple[int, str], Any]  # by operation and cell


def flags_follow_the_cells(random: Random, steps: int) -> Iterator[str]:
    runtime = Runtime("L5")
    resting: Values = {}
    up: Values = {}
    told: list[Flag] = []
    runtime.on_flag(told.append)
    runtime.tools.offer("send", _send, key="{step}")
    aborted = set[int]()
    for step in range(steps):
        verb, standing = random.choice(("act", "write", "write", "retract", "clear")), _standing(runtime)
        if verb == "act":
            with runtime.transaction("actor") as tx:
                seen = tx.read_many(random.sample(CELLS, random.randint(1, 2)))
                with suppress(TimeoutError):
                    tx.call("send", step, is_answered=random.random() < 0.7)
            resting |= {(tx.id or 0, cell): value for cell, value in seen.items()}
        elif verb == "write":
            runtime.run("writer", lambda tx: tx.write(random.choice(CELLS), random.randrange(3)))
        elif verb == "retract" and standing:
            aborted |= {int(op.id) for op in runtime.retract(random.choice(standing))}
        elif verb == "clear" and told:  # perhaps one that is out of date, or cleared already
            flag, for_good = random.choice(told[-3:]), random.random() < 0.3
            key = flag.operation, flag.cell
            stays = key in up and not for_good and flag.current != runtime.get(flag.cell)
            if runtime.clear_flag(flag, for_good=for_good) == stays:
                yield f"`clear_flag` gives {stays} for this: {flag}"
            if key in up and not stays:
                del up[key]
                resting |= {} if for_good else {key: flag.current}
        resting = {key: value for key, value in resting.items() if key[0] not in aborted}
        up |= {key: resting.pop(key) for key in list(resting) if resting[key] != runtime.get(key[1])}
        if (found := {(each.operation, each.cell): each.seen for each in runtime.flagged()}) != up:
            yield f"after a step to {verb}, the flags are {found}, and not {up}"
    if (marked := {op.id for op in runtime.history() if op.flagged}) != {each.operation for each in told}:
        yield f"the history has {sorted(marked)} as flagged, after these flags: {told}"


def _send(step: int, is_answered: bool) -> None:
    """A call in doubt may have happened, so it is watched too."""
    if not is_answered:
        raise TimeoutError


def _standing(runtime: Runtime) -> list[int]:
    return [entry.id for entry in runtime.store.entries() if not entry.aborted]
