"""Contracts that icontract checks in tests and proofs, and that cost nothing in production.

They are on when LATTICEWORK_CONTRACTS=1 at the time of this module's import. When they are off, each
decorator returns its function as it is, and icontract is never imported.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])

ENABLED = os.environ.get("LATTICEWORK_CONTRACTS") == "1"


def require(condition: Callable[..., Any], description: str) -> Callable[[T], T]:
    """A precondition. The condition names the arguments that it needs."""
    return _contract("require", condition, description)


def ensure(condition: Callable[..., Any], description: str) -> Callable[[T], T]:
    """A postcondition. The condition names the arguments that it needs, and `result`."""
    return _contract("ensure", condition, description)


@contextmanager
def kept_on() -> Iterator[None]:
    """Afterwards, puts back whatever the block replaced among the functions with which icontract checks."""
    from icontract import _checkers

    before = vars(_checkers).copy()
    yield
    vars(_checkers).update(before)


def _contract(kind: str, condition: Callable[..., Any], description: str) -> Callable[[T], T]:
    if not ENABLED:
        return lambda function: function
    import icontract

    contract: Callable[[T], T] = getattr(icontract, kind)(condition, description, enabled=True)
    return contract
