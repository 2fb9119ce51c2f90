"""What the store knows of one transaction's effects. Once it has committed, this is its outbox."""

from typing import Literal

from latticework.spec.immutable import Record

LEDGER_VERSION = 1

# An effect is `unsure` from just before a call until an answer settles it, so a crash has nothing to write.
Status = Literal["held", "unsure", "done", "undone", "dropped"]
Phase = Literal["open", "committed", "aborting", "retracting"]
Kind = Literal["bufferable", "reversible", "irreversible", "pivot"]


class Item(Record, frozen=True, omit_defaults=True):
    """One effect, with what was declared of its tool when it was issued."""

    position: int
    name: str
    tool: str | None = None  # None for a bare callable, which dies with its process
    arguments: str = "[[],{}]"  # JSON: those by position, and those by name
    kind: Kind = "irreversible"
    undoable: bool = False
    deduplicates: bool = False
    status: Status = "held"
    result: str | None = None  # JSON, kept for the compensation and for later callers of its key
    error: str = ""  # the last one
    key: str = ""  # its effect key, if it has one

    @property
    def label(self) -> str:
        """Its name in the history."""
        return f"{self.position}:{self.name}"


class Ledger(Record, frozen=True):
    token: str
    agent: str
    read_time: int
    epoch: int
    owner: str  # the one worker that may call its tools; empty while it is parked
    deadline: float  # of the owner's lease
    phase: Phase = "open"
    id: int | None = None  # in the history, once committed
    resources: tuple[str, ...] = ()  # those whose frontier it holds back
    items: tuple[Item, ...] = ()
    adopted: bool = False  # its owner is not the first
    awaits: str = ""  # the token of the ledger that has a key which it is waiting for
    alive_until: float = 0  # its owner's process has vouched for it, which spares it only in the background
    version: int = LEDGER_VERSION

    def key(self, item: Item) -> str:
        """The idempotency key: the same for every call about this effect, and for no other effect."""
        return f"{self.token}.{item.position}"

    def labels(self, *statuses: Status) -> tuple[str, ...]:
        return tuple(item.label for item in self.items if item.status in statuses)
