"""Three kinds of channel. A writer fetches the channel, thinks, and puts back its copy with an item added."""

from typing import Annotated

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import OpId, Sort

Version = Annotated[int, Sort("Version", lambda bounds: range(bounds["ops"] + 1), numeric=True)]


class Channel(Record, frozen=True):
    """An item is named after the operation that contributes it."""

    items: frozenset[OpId] = frozenset()
    version: Version = 0
    copy: Map[OpId, frozenset[OpId]] = EMPTY  # the items that each writer fetched
    etag: Map[OpId, Version] = EMPTY  # the version that each writer fetched
    # The claims are about these two. They are kept without looking at `items` or at any version.
    accepted: frozenset[OpId] = frozenset()
    overtaken: frozenset[OpId] = frozenset()  # another write was accepted after its fetch, and before its own


def fetch(s: Channel, op: OpId) -> Channel:
    """Writer {op} fetches the channel."""
    return replace(
        s, copy=s.copy | {op: s.items}, etag=s.etag | {op: s.version}, overtaken=s.overtaken - {op}
    )


def put(s: Channel, op: OpId) -> Channel:
    """Writer {op} puts back its copy, with its own item added."""
    accepted = s.accepted | {op}
    return replace(
        s,
        items=s.copy[op] | {op},
        version=s.version + 1,
        accepted=accepted,
        overtaken=s.overtaken | (frozenset(s.copy) - accepted),
    )


def add_to_the_old(s: Channel, before: Channel) -> Channel:
    return replace(s, items=before.items | s.items)


def is_unfinished(s: Channel, op: OpId) -> bool:
    """A writer contributes once, though it may fetch again before it does."""
    return op not in s.accepted


def has_fetched(s: Channel, op: OpId) -> bool:
    """The writer has a copy."""
    return op in s.copy


def etag_matches(s: Channel, op: OpId) -> bool:
    """The version that the writer fetched is the channel's version now."""
    return s.etag[op] == s.version


def nothing_is_dropped(s: Channel) -> bool:
    """The item of every accepted write is in the channel."""
    return s.accepted <= s.items


def no_old_write_is_accepted(s: Channel) -> bool:
    """No accepted write was based on an old version."""
    return not s.accepted & s.overtaken


def copies_have_etags(s: Channel) -> bool:
    """A copy and its ETag are fetched together."""
    return s.copy.keys() == s.etag.keys()


def etags_tell_age(s: Channel) -> bool:
    """No ETag is ahead of the channel, and that of an overtaken writer is behind it."""
    behind = all(op in s.etag and s.etag[op] < s.version for op in s.overtaken)
    return behind and all(s.etag[op] <= s.version for op in s.etag)


def current_copies_are_whole(s: Channel) -> bool:
    """A writer that has not been overtaken holds what the channel holds."""
    return all(s.copy[op] == s.items for op in s.copy if op not in s.accepted | s.overtaken)


LAST_WRITE_WINS = Machine(
    "last-write-wins", Channel(), (Action(fetch, (is_unfinished,)), Action(put, (is_unfinished, has_fetched)))
)
ADDITIVE = LAST_WRITE_WINS.extended("additive", then=[("put", add_to_the_old)])
VERSIONED = LAST_WRITE_WINS.extended(
    "versioned",
    guards=[("put", etag_matches)],
    lemmas=[copies_have_etags, etags_tell_age, current_copies_are_whole],
)
