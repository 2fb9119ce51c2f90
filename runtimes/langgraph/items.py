"""A store's items as cells."""

from collections.abc import Iterable
from urllib.parse import unquote

from langgraph.store.base import GetOp


def cell_of(namespace: Iterable[str], key: str) -> str:
    return prefix_of([*namespace, key])[:-1]


def prefix_of(labels: Iterable[str]) -> str:
    return "".join(label.replace("%", "%25").replace("/", "%2F") + "/" for label in labels)


def lookup(cell: str) -> GetOp:
    """A look that the application did not ask for, so it must not prolong the item's life."""
    *namespace, key = map(unquote, cell.split("/"))
    return GetOp(tuple(namespace), key, refresh_ttl=False)
