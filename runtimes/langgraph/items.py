"""A store's items as cells."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from langgraph.store.base import GetOp

_ESCAPED = re.compile("[%/\ud800-\udfff]")  # a lone surrogate cannot be part of a cell's name


def cell_of(namespace: Iterable[str], key: str) -> str:
    return prefix_of([*namespace, key])[:-1]


def prefix_of(labels: Iterable[str]) -> str:
    return "".join(_ESCAPED.sub(_escape, label) + "/" for label in labels)


def lookup(cell: str) -> GetOp:
    """A look that the application did not ask for, so it must not prolong the item's life."""
    *namespace, key = (unquote(label, errors="surrogatepass") for label in cell.split("/"))
    return GetOp(tuple(namespace), key, refresh_ttl=False)


def _escape(match: re.Match[str]) -> str:
    return quote(match[0], safe="", errors="surrogatepass")
