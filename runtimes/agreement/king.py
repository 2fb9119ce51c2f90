"""Phase king for one value, as one honest member sees it: pure, and the same for any transport."""

from collections import Counter
from collections.abc import Hashable, Mapping

from latticework.spec.immutable import Record, replace

VOTE, BACK, KING = range(3)


class Stand(Record, frozen=True):
    value: Hashable
    backs: Hashable = None
    firm: bool = False


def rounds(f: int) -> int:
    """Three to a phase, and enough phases for one to have an honest king."""
    return 3 * (f + 1)


def says(stand: Stand, round: int) -> Hashable:
    """What the member sends to all, itself included. None is silence."""
    return stand.backs if round % 3 == BACK else stand.value


def hears(stand: Stand, round: int, heard: Mapping[int, Hashable], n: int, f: int) -> Stand:
    """The stand after a round. `heard` has what was said, by each speaker's place in the group from 0."""
    phase, step = divmod(round, 3)
    if step == KING:
        return Stand(stand.value if stand.firm else heard.get(phase, stand.value))
    value, count = Counter(heard.values()).most_common(1)[0] if heard else (None, 0)
    if step == VOTE:
        return replace(stand, backs=value if count >= n - f else None)
    return replace(stand, value=value, firm=count >= n - f) if count > f else stand
