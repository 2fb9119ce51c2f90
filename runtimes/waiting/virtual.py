"""An event loop in virtual time: instead of waiting for the next timer, it moves the clock there."""

import asyncio
import math
import selectors
from typing import Any


class _Clock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list[Any]:
        if timeout is None:
            raise RuntimeError("the simulation is stuck: every agent waits, and no timer is set")
        # Just past it: at large times a float is too coarse for the loop to see a timer as due.
        self.now = math.nextafter(self.now + timeout, math.inf)
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._clock = _Clock()
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.now

    def rewind(self) -> None:
        """Between two runs, so that neither depends on the rounding of the other."""
        self._clock.now = 0.0
