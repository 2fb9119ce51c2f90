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
    flags: bool = False
    gates_effects: bool = False

    @property
    def guards_reads(self) -> bool:
        """From L1 up."""
        return self.locks or self.validates_readers

    @property
    def title(self) -> str:
        """What users call it: its level, if it is that level's runtime."""
        return next((level for level, each in LEVELS.items() if each is self), self.name)


UNGUARDED = Mechanisms("unguarded")
SNAPSHOT = Mechanisms("snapshot", validates_writers=True)
LOCKING = Mechanisms("locking", locks=True)
SSI = replace(SNAPSHOT, name="ssi", validates_readers=True)
CAUSAL = replace(SSI, name="causal", tracks_preds=True)
SEQUENCED = replace(CAUSAL, name="sequenced", orders_effects=True)
PINNED = replace(SEQUENCED, name="pinned", pins_tools=True)
FLAGGING = replace(PINNED, name="flagging", flags=True)
GATED = replace(PINNED, name="gated", gates_effects=True)

RUNTIMES = {
    each.name: each
    for each in (UNGUARDED, SNAPSHOT, LOCKING, SSI, CAUSAL, SEQUENCED, PINNED, FLAGGING, GATED)
}
LEVELS = {"L0": UNGUARDED, "L1": SSI, "L2": CAUSAL, "L3": SEQUENCED, "L4": PINNED, "L5": FLAGGING}


def keeps_the_promise(ours: Mechanisms, theirs: Mechanisms) -> bool:
    """Whether we may write beside them. `locking` and `ssi` may, as each respects the other's lines."""
    return _promises(ours) >= _promises(theirs)


def _promises(each: Mechanisms) -> set[str]:
    kept = {
        "no lost update": each.locks or each.validates_writers,
        "no stale read": each.guards_reads,
        "no cascade": each.tracks_preds,
        "effects in order": each.orders_effects,
        "no phantom tool": each.pins_tools,
        "superseded effects are flagged": each.flags,
        "effects follow the commit": each.gates_effects,
    }
    return {promise for promise in kept if kept[promise]}


def mechanisms_of(name: str) -> Mechanisms:
    known = LEVELS | RUNTIMES
    if "://" in str(name):  # it is not repeated, as it may hold a password
        raise UsageError('the level comes first and the URL second, as in Runtime("L4", url=...)')
    if name not in known:
        raise UsageError(f"there is no level or runtime `{name}`; {suggest(str(name), known)}")
    return known[name]
