"""Which mechanisms each runtime has."""

from latticework.spec.errors import UsageError, suggest
from latticework.spec.immutable import Record, replace


class Mechanisms(Record, frozen=True):
    name: str
    locks: bool = False
    validates_writers: bool = False
    validates_readers: bool = False
    tracks_preds: bool = False
    orders_effects: bool = False
    pins_tools: bool = False
    holds: bool = False  # an open operation can keep others waiting


UNGUARDED = Mechanisms("unguarded")
SNAPSHOT = Mechanisms("snapshot", validates_writers=True)
LOCKING = Mechanisms("locking", locks=True, holds=True)
SSI = replace(SNAPSHOT, name="ssi", validates_readers=True)
CAUSAL = replace(SSI, name="causal", tracks_preds=True)
SEQUENCED = replace(CAUSAL, name="sequenced", orders_effects=True)
PINNED = replace(SEQUENCED, name="pinned", pins_tools=True)
GATED = replace(PINNED, name="gated", holds=True)

RUNTIMES = {each.name: each for each in (UNGUARDED, SNAPSHOT, LOCKING, SSI, CAUSAL, SEQUENCED, PINNED, GATED)}
LEVELS = {"L0": UNGUARDED, "L1": SSI, "L2": CAUSAL, "L3": SEQUENCED, "L4": PINNED}


def mechanisms_of(name: str) -> Mechanisms:
    known = LEVELS | RUNTIMES
    if "://" in str(name):  # it is not repeated, as it may hold a password
        raise UsageError('the level comes first and the URL second, as in Runtime("L4", url=...)')
    if name not in known:
        raise UsageError(f"there is no level or runtime `{name}`; {suggest(str(name), known)}")
    return known[name]
