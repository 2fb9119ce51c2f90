"""Telling the user's functions of what has happened, once that is durable."""

import inspect
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from latticework.runtimes.engine import nesting
from latticework.spec.errors import UsageError

T = TypeVar("T")


class Listeners(Generic[T]):
    def __init__(self) -> None:
        self._listeners: tuple[Callable[[T], object], ...] = ()

    def add(self, listener: Callable[[T], object]) -> Callable[[T], object]:
        if not callable(listener):
            raise UsageError(f"a listener is a function, not {listener!r:.60}")
        if inspect.iscoroutinefunction(listener):
            raise UsageError("a listener is not awaited; use a plain function that starts a task")
        self._listeners += (listener,)
        return listener

    def tell(self, news: Iterable[T]) -> list[Exception]:
        """One that fails does not keep the others from hearing."""
        failures = []
        for each in news:
            for listener in self._listeners:
                try:
                    with nesting.apart():
                        listener(each)
                except Exception as failure:
                    failures.append(failure)
        return failures


def require_heard(step: str, failures: list[Exception]) -> None:
    if failures:
        raise ExceptionGroup(f"the {step} is done, but listeners failed", failures)
