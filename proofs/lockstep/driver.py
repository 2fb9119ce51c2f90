"""What it takes to hold real code against a machine."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from latticework.models.machine import Machine, Step
from latticework.spec.sorts import Bounds


class Driver(ABC):
    """Performs a machine's steps on a fresh instance of the real thing, with a method for each action."""

    refusals: tuple[type[Exception], ...]  # how the real thing says no; any other exception is a fault

    def perform(self, step: Step) -> None:
        getattr(self, step.action)(**step.args)

    @abstractmethod
    def abstract(self) -> Any:
        """The abstraction function: the machine state that the real state stands for."""

    @abstractmethod
    def can_try(self, step: Step, guard: str) -> bool:
        """Whether a step that the machine refuses, by the named guard, can be put to the real thing."""

    @abstractmethod
    def close(self) -> None: ...


@dataclass(frozen=True)
class Search:
    """A part of a machine that is small enough to go through in full."""

    bounds: Bounds
    without: tuple[str, ...] = ()  # actions left out


@dataclass(frozen=True)
class Refinement:
    machine: Machine
    object: str  # in the obligations' ids: the level, or what else the machine stands for
    driver: Callable[[str | None], Driver]  # given a store's URL, or None for memory
    sampled: Bounds  # for Hypothesis
    explored: tuple[Search, ...]  # the first gives the verdict its bounds
    deep: tuple[Search, ...] = ()  # besides those, in a deep run
