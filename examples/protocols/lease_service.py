"""The real code that lease.py holds to its model. It knows nothing of Latticework."""

import time
from collections.abc import Callable


class LeaseService:
    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds, self.clock = seconds, clock
        self.last_token, self.last_holder, self.ends = 0, None, 0.0

    def holder(self) -> str | None:
        return self.last_holder if self.clock() < self.ends else None

    def acquire(self, client: str) -> int | None:
        """A fencing token, or None if the lease is held."""
        if self.holder() is not None:
            return None
        self.last_token += 1
        self.last_holder, self.ends = client, self.clock() + self.seconds
        return self.last_token


class Storage:
    def __init__(self) -> None:
        self.highest, self.value = 0, None

    def write(self, token: int, value: str) -> bool:
        if token < self.highest:
            return False
        self.highest, self.value = token, value
        return True
