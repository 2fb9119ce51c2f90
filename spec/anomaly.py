"""An anomaly is a generator that yields its witnesses. A detector is a faster way to find them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from latticework.spec.operation import History
from latticework.spec.source import plain

# What a definition yields: the operation to blame, then whatever else its sentence names.
Finding = tuple[Any, ...]
Findings = Iterator[Finding]
Definition = Callable[[History], Iterable[Any]]


def as_findings(found: Iterable[Any]) -> Findings:
    return (item if isinstance(item, tuple) else (item,) for item in found)


@dataclass(frozen=True)
class Anomaly:
    name: str
    definition: Definition
    title: str
    advisory: bool  # reported by `check`, but not a reason to fail
    prevented_by: str | None = None  # a level that is claimed to prevent it without excluding it by name

    def __call__(self, h: History) -> Findings:
        return as_findings(self.definition(h))

    @property
    def ships(self) -> bool:
        """Its file is in spec/anomalies. Tests hold what `check` assumes of those, so it needs no solver."""
        return str(self.definition.__module__).startswith("latticework.spec.anomalies.")

    def fires(self, h: History) -> bool:
        return next(self(h), None) is not None


@dataclass(frozen=True)
class Detector:
    """Yields only findings that the definition yields, and one at least for each operation to blame."""

    anomaly: str
    find: Definition

    def __call__(self, h: History) -> Findings:
        return as_findings(self.find(h))


def anomaly(
    name: str, *, title: str = "", advisory: bool = False, prevented_by: str | None = None
) -> Callable[[Definition], Anomaly]:
    """Declare an anomaly. The docstring, filled with the yielded names, explains each finding.

    That is its first paragraph. The gallery takes a second for what the anomaly is, and any more for a story
    of it, which may end with a paragraph `Source: https://...`.
    """
    if not isinstance(name, str):
        raise TypeError('`anomaly` takes a name first, as in @anomaly("my-anomaly")')
    title = title or name.replace("-", " ")
    return lambda definition: Anomaly(name, plain(definition), title, advisory, prevented_by)


def detector(of: Anomaly | str) -> Callable[[Definition], Detector]:
    """Declare a fast detector for an anomaly. It may use any Python."""
    if not isinstance(of, Anomaly | str):
        raise TypeError('`detector` takes its anomaly first, as in @detector("my-anomaly")')
    return lambda find: Detector(of if isinstance(of, str) else of.name, plain(find))
