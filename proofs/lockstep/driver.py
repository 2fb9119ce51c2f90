"""What it takes to hold real code against a machine."""

from abc import ABC, abstractmethod
from typing import Any

from latticework.models.machine import Step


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
