"""Tells a thread, or a job of a pool, which work started it.

Python gives neither its starter's context, and has no hook for their start. So importing this wraps
`Thread.start` and `ThreadPoolExecutor.submit`. Outside work, the wrappers only pass the call on.
"""

import concurrent.futures
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial, wraps
from threading import Thread
from types import MethodType
from typing import Any, TypeVar

T = TypeVar("T")
Values = Mapping[ContextVar[Any], Any]

_INHERITED: dict[ContextVar[Any], Callable[[], Any]] = {}
_IS_SUBMITTING: ContextVar[bool] = ContextVar("is submitting", default=False)
_PICKLES_ITS_JOBS = getattr(concurrent.futures, "InterpreterPoolExecutor", ())  # from Python 3.14
_start = Thread.start
_submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit


def inherited(name: str, value: Callable[[], T | None]) -> ContextVar[T | None]:
    """A variable that a new thread or job finds set to what `value` gave in its starter."""
    variable: ContextVar[T | None] = ContextVar(name, default=None)
    _INHERITED[variable] = value
    return variable


@wraps(_start)
def start(thread: Thread) -> None:
    if not _IS_SUBMITTING.get() and (values := _values()):  # a pool's worker goes on to serve others
        run = partial(_call_with, values, thread.run)
        # A method, as other libraries that wrap `start`, such as Sentry, unbind it and pass the thread.
        thread.run = MethodType(lambda _: run(), thread)  # type: ignore[method-assign]
    _start(thread)


@wraps(_submit)
def submit(pool: ThreadPoolExecutor, job: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
    values = _values()
    if not values or isinstance(pool, _PICKLES_ITS_JOBS):
        return _submit(pool, job, *args, **kwargs)
    job = partial(_call_with, values, job, *args, **kwargs)
    return _call_with({_IS_SUBMITTING: True}, partial(_submit, pool, job))


def _values() -> Values:
    return {variable: value for variable, give in list(_INHERITED.items()) if (value := give())}


def _call_with(values: Values, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    tokens = [variable.set(value) for variable, value in values.items()]
    try:
        return function(*args, **kwargs)
    finally:
        for token in tokens:
            token.var.reset(token)


Thread.start, ThreadPoolExecutor.submit = start, submit  # type: ignore[method-assign, assignment]
