"""Flags: an effect that rests on a value needs a second look once another value takes its place."""

from collections.abc import Collection, Iterable

from latticework.runtimes.contracts import ensure
from latticework.runtimes.values import same


def default_basis(reads: Iterable[str], writes: Collection[str]) -> tuple[str, ...]:
    """What it read and did not write. A cell that it writes, as a count of seats, is meant to move on."""
    return tuple([cell for cell in reads if cell not in writes])


@ensure(
    lambda relied_on, written, result: all(same(value, written) != (value in result) for value in relied_on),
    "a write supersedes exactly the values that differ from it",
)
def superseded(relied_on: Iterable[str], written: str) -> list[str]:
    return [value for value in relied_on if not same(value, written)]
