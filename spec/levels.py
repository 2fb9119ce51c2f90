"""A level is a set of excluded anomalies. A guard is the mechanism that is claimed to exclude one."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from latticework.spec.anomaly import Anomaly
from latticework.spec.errors import suggest
from latticework.spec.operation import History
from latticework.spec.source import plain

# What a guard of each action is given, in order.
GUARD_ARGUMENTS = {"commit": ("h", "op"), "retract": ("h", "ids"), "land": ("op", "effect")}

Lemma = Callable[[History], bool]


@dataclass(frozen=True)
class Guard:
    action: str
    allows: Callable[..., bool]


@dataclass(frozen=True)
class Level:
    name: str
    above: str | None  # the level that this one strengthens
    adds: tuple[str, ...]  # the anomalies that it excludes besides that level's
    guards: tuple[Guard, ...] = ()  # those of the chain are in models/guards.py
    lemmas: tuple[Lemma, ...] | None = ()  # None: a proof at any size is tried, but not required
    where: tuple[str, int] = field(default=("", 0), compare=False)


CHAIN = (
    Level("L0", None, ()),
    Level("L1", "L0", ("A1",)),
    Level("L2", "L1", ("A3",)),
    Level("L3", "L2", ("A6",)),
    Level("L4", "L3", ("A2",)),
    Level("L5", "L4", ("A7",)),
)

# The anomalies that generate the lattice, in the order in which the chain excludes them.
GENERATORS = tuple(name for step in CHAIN for name in step.adds)


def excluded(name: str, levels: Iterable[Level] = CHAIN) -> tuple[str, ...]:
    """Every anomaly that the named level excludes."""
    known = {level.name: level for level in levels}
    this = known[name]
    return (*(excluded(this.above, known.values()) if this.above else ()), *this.adds)


def guard(action: str = "commit") -> Callable[[Callable[..., bool]], Guard]:
    """Declare a condition under which an action may happen.

    `@guard("commit")` gets the history so far and the operation that would be added to it,
    `@guard("retract")` the history and the ids that would be aborted together, and
    `@guard("land")` an operation and the effect of it that would reach the world.
    """
    if not isinstance(action, str):
        raise TypeError('`guard` takes an action first, as in @guard("commit")')
    if action not in GUARD_ARGUMENTS:
        raise ValueError(f"no action `{action}` can be guarded; {suggest(action, GUARD_ARGUMENTS)}")
    return lambda allows: Guard(action, plain(allows))


def level(
    name: str,
    *,
    above: Level | str,
    excludes: Iterable[Anomaly | str],
    guards: Iterable[Guard],
    lemmas: Iterable[Lemma] | None = None,
) -> Level:
    """Declare a level: the one `above`, plus `guards`, which are claimed to prevent `excludes`.

    A proof at any size is always tried. Give `lemmas`, even an empty list, to require it.
    """
    if isinstance(excludes, Anomaly | str) or isinstance(guards, Guard):
        raise TypeError("`excludes` and `guards` are lists")
    caller = sys._getframe(1)
    return Level(
        name,
        above.name if isinstance(above, Level) else above,
        tuple(item.name if isinstance(item, Anomaly) else item for item in excludes),
        tuple(guards),
        None if lemmas is None else tuple(map(plain, lemmas)),
        (caller.f_code.co_filename, caller.f_lineno),
    )
