"""A prefix has a line of its own, and overlaps the lines of the cells and prefixes under it.

Each place in a line has a ticket, so all lines agree on who is ahead: first those who run, and then those who
wait, each by ticket. It is enough to compare with the first of each line.
"""

from collections.abc import Collection, Iterable, Mapping

from latticework.runtimes.core.lines import gives_way
from latticework.runtimes.records import Claim
from latticework.runtimes.values import EVERYTHING

Rank = tuple[bool, int]


def line_of(prefix: str) -> str:
    return prefix + EVERYTHING


def prefixes_in(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple([line[:-1] for line in lines if line.endswith(EVERYTHING)])


def lines_over(lines: Collection[str], lengths: Iterable[int]) -> set[str]:
    """Those of the prefixes of these lengths that cover any of the cells or prefixes."""
    return {line_of(line[:length]) for length in lengths for line in lines if length <= len(line)}


def rank(claim: Claim, line: str) -> Rank:
    return claim.stage == "waiting", claim.tickets.get(line, 0)


def first_ahead(own: Rank | None, firsts: Mapping[str, tuple[str, Claim]]) -> str | None:
    """Of the first in these lines, the one that is most in the way. All are ahead of one who has no place."""
    ahead = [
        (claim.stage == "waiting", gives_way(claim), rank(claim, line), token)
        for line, (token, claim) in firsts.items()
        if own is None or rank(claim, line) < own
    ]
    return min(ahead)[-1] if ahead else None
