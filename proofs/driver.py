"""What it takes to hold real code against a machine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from latticework.models.machine import Condition, Refused, Step


class Driver(ABC):
    """Performs a machine's steps on a fresh instance of the real thing, with a method for each action."""

    # How the real thing says no, besides a method that returns False. Any other exception is a fault.
    refusals: tuple[type[Exception], ...] = ()
    # Guards that the world keeps, and not the code. A step that one of them refuses is not tried.
    assumed: Sequence[Condition] = ()

    def perform(self, step: Step) -> None:
        if getattr(self, step.action)(**step.args) is False:
            raise Refused

    @abstractmethod
    def abstract(self) -> Any:
        """The machine state that the real state stands for, or a dict of the fields that it has."""

    def can_try(self, step: Step, guard: str) -> bool:
        """Whether a step that the machine refuses, by the named guard, can be put to the real thing."""
        return all(guard != each.__name__ for each in self.assumed)

    def close(self) -> None:  # noqa: B027
        """Called when the run is over."""
