"""What a tool call relies on: all that the model read, through read-only tools, before it issued the call."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.core import validation
from latticework.runtimes.core.protocols import PINNED
from latticework.runtimes.errors import Conflict
from latticework.runtimes.records import Version, Versions


class StalePremise(Conflict):
    """Only the model can cure this. It quotes no value, as a tool may read more than it tells the model."""

    attempts = 1  # running the tool again would not help


@dataclass
class Premises:
    mirror: Mirror
    is_read_only: bool = False  # the call is
    known: Versions = field(default_factory=dict)  # as the model saw them
    sources: Mapping[str, str] = field(default_factory=dict)  # the tool that read each
    siblings: Versions = field(default_factory=dict)  # as earlier calls of the batch left them
    reads: dict[str, Version] = field(default_factory=dict)  # by this call
    writes: dict[str, Version] = field(default_factory=dict)
    withheld: list[Conflict] = field(default_factory=list)  # why some of its puts were not made
    is_over: bool = False  # the call has ended, though a thread that it started may go on

    def relied_on(self, writes: Collection[str], reads: Collection[str]) -> dict[str, Version]:
        """A sibling's write is no surprise to the model, unless this call would overwrite it unread."""
        blind = {cell for cell in writes if cell not in reads and cell not in self.reads}
        siblings = {c: version for c, version in self.siblings.items() if c in self.known and c not in blind}
        own = {cell: version for cell, version in self.reads.items() if cell not in reads}
        relied = {**own, **self.known, **siblings}
        return relied | {cell: version for cell, version in self.writes.items() if cell in relied}

    def require_fresh(self, relied: Versions, current: Versions) -> None:
        if stale := validation.refuse_commit(PINNED, relied, (), current):
            raise self.changed(stale.cell)

    def changed(self, cell: str) -> StalePremise:
        cure = f"Call {self.sources[cell]} again" if cell in self.sources else "Read it again"
        return StalePremise(f'The stored item "{cell}" changed after it was read. {cure} and redo the work.')

    def appeared(self, cell: str) -> StalePremise:
        return StalePremise(
            f'A search missed the stored item "{cell}", which came after it. Search again and redo the work.'
        )


PREMISES: ContextVar[Premises | None] = ContextVar("premises", default=None)


def premises_on(mirror: Mirror) -> Premises | None:
    premises = PREMISES.get()
    return premises if premises and premises.mirror.is_same(mirror) else None


@contextmanager
def in_force(premises: Premises | None) -> Iterator[None]:
    token = PREMISES.set(premises)
    try:
        yield
    finally:
        PREMISES.reset(token)
        if premises:
            premises.is_over = True
