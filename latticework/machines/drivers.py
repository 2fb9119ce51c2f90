"""Refuses a driver that cannot perform the machine's actions."""

import inspect
from types import FunctionType
from typing import Any

from latticework.machines.functions import check_function
from latticework.machines.place import Place
from latticework.models.machine import Machine
from latticework.proofs.driver import Driver
from latticework.spec.errors import suggest
from latticework.spec.source import error_at


def check_driver(machine: Machine, driver: Any, at: Place) -> None:
    is_driver = isinstance(driver, type) and issubclass(driver, Driver)
    at.require(is_driver, "`driver` is not a subclass of `Driver`", "give the class, and not an instance")
    hint = "add one that returns a dict from fields of the state to what the real code holds"
    at.require(not inspect.isabstract(driver), f"{driver.__name__} has no method `abstract`", hint)
    for action in machine.actions:
        name, method = action.name, getattr(driver, action.name, None)
        at.require(not hasattr(Driver, name), f"every driver has a `{name}` of its own", "rename the action")
        wanted = f"def {name}({', '.join(['self', *action.arguments])}):"
        at.require(callable(method), f"{driver.__name__} does not say how to `{name}`", f"add `{wanted}`")
        if isinstance(method, FunctionType):
            if inspect.iscoroutinefunction(method):
                raise error_at(method, f"`{name}` is async", "call `asyncio.run(...)` in a plain method")
            _check_takes(method, action.arguments, f"write `{wanted}`")
    if isinstance(driver.__init__, FunctionType):
        _check_takes(driver.__init__, {}, "take only `self`, and make the real thing afresh")
    kinds = driver.refusals
    are_errors = isinstance(kinds, tuple) and all(
        isinstance(e, type) and issubclass(e, Exception) for e in kinds
    )
    at.require(are_errors, "`refusals` is not a tuple of exception classes", "write `refusals = (Busy,)`")
    hint = "name the exceptions by which the code says no"
    at.require(Exception not in kinds, "with `Exception` in `refusals`, a crash would pass for one", hint)
    guards = {guard.__name__ for action in machine.actions for guard in action.guards}
    at.require(
        isinstance(driver.assumed, list | tuple), "`assumed` is not a list", "write `assumed = [guard]`"
    )
    for each in driver.assumed:
        check_function(each, at)
        at.require(
            each.__name__ in guards,
            f"`{each.__name__}` is no guard of {machine.name}",
            suggest(each.__name__, sorted(guards)),
        )


def _check_takes(method: FunctionType, arguments: dict[str, Any], hint: str) -> None:
    try:
        inspect.signature(method).bind(None, **arguments)
    except TypeError as fault:
        raise error_at(method, f"`{method.__name__}`: {fault}", hint) from None
