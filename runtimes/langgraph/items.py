"""A store's items as cells."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, unquote

from langgraph.store.base import GetOp

_ESCAPED = re.compile("[%/\ud800-\udfff]")  # a lone surrogate cannot be part of a cell's name


def cell_of(namespace: Iterable[str], key: str) -> str:
    return "/".join(map(_escaped, [*namespace, key]))


def prefix_of(namespace: Iterable[str]) -> str:
    return cell_of(namespace, "")


def lookup(cell: str) -> GetOp:
    """A look that the application did not ask for, so it must not prolong the item's life."""
    *namespace, key = (unquote(label, errors="surrogatepass") for label in cell.split("/"))
    return GetOp(tuple(namespace), key, refresh_ttl=False)


@lru_cache(maxsize=1024)
def _escaped(label: str) -> str:
    return _ESCAPED.sub(lambda match: quote(match[0], safe="", errors="surrogatepass"), label)
