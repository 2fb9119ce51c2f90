"""What an adapter says about its store: how to ask it, and how to write to it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from latticework.runtimes.recording.values import digest
from latticework.runtimes.values import NULL
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.immutable import Record

Items = Mapping[str, Any]  # by cell: the store's own item or put, which has a `value`; None if there is none


class Search(Record, frozen=True):
    """A search and its result. Only the store knows what would match, so it is guarded by asking again."""

    question: Any  # in the adapter's terms
    prefix: str  # of all that it can find
    found: frozenset[str]
    is_whole: bool = True  # no limit or offset has left anything out
    is_listing: bool = False  # it found every cell under the prefix
    of_cells: bool = True  # otherwise it finds prefixes


class Answer(NamedTuple):
    items: Items
    searches: Sequence[Search] = ()
    reply: Any = None  # as the store gave it


class ForeignStore(Protocol):
    is_instant: bool  # it never waits, and runs none of the user's code

    async def ask(self, mode: Mode, cells: Collection[str], questions: Sequence[Any] = ()) -> Answer:
        """These items, and a search for each question with the items that it finds."""

    async def write(self, mode: Mode, puts: Items) -> Items:
        """Returns the items as the store will hand them back, which may not be as they were put."""


def values_of(items: Items) -> dict[str, Any]:
    return {cell: None if item is None else item.value for cell, item in items.items()}


def digests_of(items: Items) -> dict[str, str]:
    return {cell: NULL if item is None else digest_of(item.value) for cell, item in items.items()}


def digest_of(value: Any) -> str:
    """As a cell holds it: in JSON."""
    return NULL if value is None else f'"{digest(value)}"'
