"""How much of a machine a bounded engine goes through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from latticework.models.machine import Condition, Machine
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.sorts import Bounds


def sizes(bounds: Bounds) -> str:
    return ", ".join(f"{name}={size}" for name, size in bounds.items())


@dataclass(frozen=True)
class Scope:
    bounds: Bounds
    deep: Bounds = EMPTY  # the bounds that a deep run changes
    without: tuple[str, ...] = ()  # actions left out
    limits: tuple[tuple[str, Condition], ...] = ()  # more limits, each with the name of its action
    deep_only: bool = False
    fixed: bool = False  # the claim is about this very size, so `--bounds` leaves it alone

    def part_of(self, machine: Machine) -> Machine:
        if not (self.without or self.limits):
            return machine
        absent = [name for name in self.without if machine.action(name)]
        return machine.extended(machine.name, without=absent, limits=self.limits)

    def __str__(self) -> str:
        return sizes(self.bounds) + (f", with no {' or '.join(self.without)}" if self.without else "")


# States multiply, so several small scopes often cover more than one large one. A verdict names them all.
Scopes = Bounds | Scope | Sequence[Bounds | Scope]


def listed(scopes: Scopes) -> list[Scope]:
    several = [scopes] if isinstance(scopes, Mapping | Scope) else scopes
    return [each if isinstance(each, Scope) else Scope(each) for each in several]


def of_any_length(bounds: Bounds) -> Map[str, int]:
    return Map({name: size for name, size in bounds.items() if name != "steps"})
