"""A store's items as cells."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from urllib.parse import quote, unquote

from langgraph.store.base import GetOp, ListNamespacesOp, SearchOp

_ESCAPED = re.compile("[%/\0\ud800-\udfff\uffff]")  # all but the first two cannot be part of a cell's name


def cell_of(namespace: Iterable[str], key: str) -> str:
    return "/".join(map(_escaped, [*namespace, key]))


def prefix_of(namespace: Iterable[str]) -> str:
    return cell_of(namespace, "")


def prefix_searched(op: SearchOp | ListNamespacesOp) -> str:
    if isinstance(op, SearchOp):
        return prefix_of(op.namespace_prefix)
    path = next((each.path for each in op.match_conditions or () if each.match_type == "prefix"), ())
    return prefix_of(takewhile(lambda label: label != "*", path))


def lookup(cell: str) -> GetOp:
    """A look that the application did not ask for, so it must not prolong the item's life."""
    *namespace, key = (unquote(label, errors="surrogatepass") for label in cell.split("/"))
    return GetOp(tuple(namespace), key, refresh_ttl=False)


@lru_cache(maxsize=1024)
def _escaped(label: str) -> str:
    return _ESCAPED.sub(lambda match: quote(match[0], safe="", errors="surrogatepass"), label)
