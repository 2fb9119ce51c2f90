"""What a person is told of an effect that is not settled, and what they can answer."""

from typing import Any, Literal, get_args

from latticework.runtimes.values import encode
from latticework.spec.errors import UsageError, suggest
from latticework.spec.immutable import Record

Finding = Literal["happened", "did-not-happen", "undone", "dropped"]

LONGEST_ERROR = 500  # characters that are kept of a tool's error


class Unfinished(Record, frozen=True):
    """An effect that is not where its transaction's outcome says it should be."""

    key: str  # by which it is resolved
    state: Literal["under way", "in doubt", "not sent", "not undone"]
    name: str
    args: list[Any]
    kwargs: dict[str, Any]
    agent: str
    operation: int | None  # None if its transaction did not commit
    error: str
    effect_key: str = ""  # from its tool's `key=`

    def __str__(self) -> str:
        return f"{self.name} ({self.key}) is {self.state}" + (f" after {self.error}" if self.error else "")


def require_finding(finding: str) -> None:
    if finding not in get_args(Finding):
        raise UsageError(f"there is no finding `{finding}`; {suggest(str(finding), get_args(Finding))}")


def as_json(result: Any) -> str | None:
    try:
        return encode(result)
    except UsageError:  # the effect has happened all the same
        return None


def told(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".removesuffix(": ")[:LONGEST_ERROR]
    return text.encode(errors="backslashreplace").decode()
