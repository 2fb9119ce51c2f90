"""A loop that only waits would have schedules without end. A few of its rounds stand for all."""

import dis
import functools
import sys
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.steps import Access

ROUNDS, BUSY_ROUNDS = 2, 10  # that must be alike, in a loop that sleeps and in one that does not


@dataclass
class Polls:
    """What an actor has done since anything last changed for it."""

    reads: list[Access] = field(default_factory=list)
    visits: dict[object, tuple[object, int]] = field(default_factory=dict)
    in_vain: int = 0

    def repeats(self, point: object, sleeps: bool) -> bool:
        """It comes to this point again, with the same local variables."""
        if point not in self.visits:  # the usual case, which must be cheap
            self.visits[point] = (None, 0)
            return False
        state, (before, rounds) = _local_state(), self.visits[point]
        self.visits[point] = (state, rounds + 1 if state == before else 1)
        if self.visits[point][1] < (ROUNDS if sleeps else BUSY_ROUNDS) or not _may_be_endless():
            return False
        self.visits = {point: self.visits[point]}  # one stop in each round is enough
        return True


def _may_be_endless() -> bool:
    """A `for` loop makes progress that no variable need show."""
    for frame in callers.stack():
        if callers.author(frame) != "relay" and (kind := _loop_around(frame.f_code, frame.f_lasti)):
            return kind == "while"
    return False


@functools.lru_cache(maxsize=1024)
def _loop_around(code: CodeType, offset: int) -> str | None:
    names = {each.offset: each.opname for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"}
    starts = [
        each.argval
        for each in dis.get_instructions(code)
        if "BACKWARD" in each.opname
        and "INTERRUPT" not in each.opname
        and each.argval <= offset < each.offset
    ]
    if not starts:
        return None
    first = names[min(each for each in names if each >= max(starts))]
    return "for" if first in ("FOR_ITER", "GET_ANEXT") else "while"


def _local_state() -> list[object]:
    return [(each.f_code, each.f_lasti, _glance(dict(each.f_locals), 3)) for each in callers.user_frames()]


def _glance(value: Any, depth: int) -> object:
    kind = type(value)
    if kind in (int, float, str, bytes, bool):
        return value
    if depth and kind in (dict, list, tuple):
        return [_glance(item, depth - 1) for item in (value.values() if kind is dict else value)]
    package = kind.__module__.partition(".")[0]
    own = package != "latticework" and package not in sys.stdlib_module_names
    return _glance(vars(value), depth - 1) if depth and own and kind.__dictoffset__ else kind
