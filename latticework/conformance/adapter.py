"""What an adapter must and may have, and the effects that it is handed."""

import inspect
from dataclasses import dataclass
from typing import Any, Literal

from latticework.runtimes.errors import Conflict
from latticework.spec.errors import UsageError

METHODS = {
    "begin": ("agent",),
    "read": ("tx", "cell"),
    "commit": ("tx", "writes"),
    "abort": ("tx",),
    "write": ("tx", "cell", "value"),
    "retract": ("tx",),
    "offer": ("tools",),
    "plan": ("tx", "tool"),
    "issue": ("tx", "effect"),
    "begin_on": ("agent", "replica"),
    "sync": ("replica",),
    "close": (),
}
REQUIRED = ("begin", "read", "commit")
PARTNERS = {"offer": "plan", "plan": "offer", "begin_on": "sync", "sync": "begin_on"}


def methods_of(adapter: object) -> frozenset[str]:
    """Refuses an adapter that lacks a method, or whose methods take other arguments."""
    owner = type(adapter).__name__
    present = frozenset(name for name in METHODS if getattr(adapter, name, None) is not None)
    for name in (*REQUIRED, *(PARTNERS[each] for each in PARTNERS if each in present)):
        if name not in present:
            raise UsageError(f"the adapter {owner} has no `{name}`; add `{_spelt(name)}`")
    for name in sorted(present):
        try:
            inspect.signature(getattr(adapter, name)).bind(*METHODS[name])
        except TypeError:
            raise UsageError(f"`{owner}.{name}` takes other arguments; write `{_spelt(name)}`") from None
        except ValueError:  # some built-in functions do not say
            continue
    return present


def refusals_of(adapter: object) -> tuple[type[BaseException], ...]:
    """The exceptions by which the store says no."""
    given = getattr(adapter, "refusals", ())
    listed = tuple(given) if isinstance(given, tuple | list | set) else (given,)
    if not all(isinstance(each, type) and issubclass(each, Exception) for each in listed):
        raise UsageError("`refusals` lists exception classes, as in `refusals = (VersionMismatch,)`")
    return (Conflict, *listed)


def _spelt(name: str) -> str:
    return f"def {name}({', '.join(('self', *METHODS[name]))})"


class Outage(Exception):
    """The tool behind an effect was down, so the effect did not happen. A retry works."""


Happening = tuple[Literal["landed", "failed", "undone"], int, int]  # with the operation, and the effect


@dataclass(eq=False)
class Effect:
    """An action on the world. It is its own witness: the store is never asked what it did."""

    op: int
    position: int
    world: list[Happening]
    is_down: bool = False

    @property
    def key(self) -> str:
        return f"{self.op}.{self.position}"

    def __call__(self) -> Any:
        if self.is_down:
            self.is_down = False
            self.world.append(("failed", self.op, self.position))
            raise Outage(f"effect {self.key} failed, and may be tried again")
        self.world.append(("landed", self.op, self.position))

    def undo(self) -> None:
        self.world.append(("undone", self.op, self.position))
