"""The shell around the lines of prefixes. It costs no look-up in a store where no prefix was ever held."""

from collections.abc import Callable, Collection
from functools import cache

from latticework.runtimes.core import overlaps
from latticework.runtimes.records import Claim, Head, Versions
from latticework.runtimes.stores.base import Store
from latticework.spec.immutable import replace

TICKETS = "tickets"


def with_tickets(store: Store, head: Head, claim: Claim, lines: Collection[str]) -> tuple[Claim, list[str]]:
    """The claim, and which of the lines it has to join: none that a prefix of its own covers."""
    lengths = {*head.prefix_lengths, *map(len, overlaps.prefixes_in(lines))}
    if not lengths:
        return claim, list(lines)
    if len(lengths) > len(head.prefix_lengths):
        store.put_head(replace(head, prefix_lengths=tuple(sorted(lengths))))
    own, joined = overlaps.prefixes_in(claim.cells), set(claim.cells)
    new = [line for line in lines if line not in joined and not line.startswith(own)]
    if new:
        ticket = (store.get(TICKETS, "last") or 0) + 1
        store.put(TICKETS, "last", ticket)
        claim = replace(claim, tickets=claim.tickets | dict.fromkeys(new, ticket))
    return claim, new


def firsts_around(store: Store, head: Head, lines: Collection[str]) -> dict[str, dict[str, str]]:
    """For each line, the first in it and in each that overlaps it."""
    over = store.look(overlaps.lines_over(lines, head.prefix_lengths).union(lines))[1]
    found = {}
    for line in lines:
        near = {name: over[name] for name in (line, *overlaps.lines_over([line], head.prefix_lengths))}
        for prefix in overlaps.prefixes_in([line]):
            near |= store.under(prefix)[1]
        found[line] = {name: version.line[0] for name, version in near.items() if version.line}
    return found


def as_seen_by(
    store: Store, head: Head, token: str, current: Versions, claim_of: Callable[[str], Claim | None]
) -> Versions:
    """The cells, each with whoever is in the way first in its line, wherever that one really stands."""
    if not head.prefix_lengths and not overlaps.prefixes_in(current):
        return current
    claim_of = cache(claim_of)
    own = claim_of(token)
    joined = set(own.cells) if own else set()
    # Behind another in its own line, it need look no further.
    wanted = [line for line in current if line not in joined or current[line].line[0] == token]
    seen = dict(current)
    for line, firsts in firsts_around(store, head, wanted).items():
        places = joined.intersection((line, *overlaps.lines_over([line], head.prefix_lengths)))
        rank = min((overlaps.rank(own, place) for place in places), default=None) if own else None
        others = {
            name: (each, claim)
            for name, each in firsts.items()
            if each != token and (claim := claim_of(each))
        }
        first = overlaps.first_ahead(rank, others)
        behind = current[line].line if line in joined else ()
        seen[line] = replace(current[line], line=(first, *behind) if first else behind)
    return seen
