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
    known: Versions = field(default_factory=dict)  # as the model saw them
    sources: Mapping[str, str] = field(default_factory=dict)  # the tool that read each
    siblings: Versions = field(default_factory=dict)  # as earlier calls of the batch left them
    reads: dict[str, Version] = field(default_factory=dict)  # by this call
    writes: dict[str, Version] = field(default_factory=dict)
    refusal: StalePremise | None = None  # of its last put

    def relied_on(self, writes: Collection[str], reads: Collection[str]) -> dict[str, Version]:
        """A sibling's write is no surprise to the model, unless this call would overwrite it unread."""
        blind = {cell for cell in writes if cell not in reads and cell not in self.reads}
        siblings = {c: version for c, version in self.siblings.items() if c in self.known and c not in blind}
        own = {cell: version for cell, version in self.reads.items() if cell not in reads}
        relied = {**own, **self.known, **siblings}
        return relied | {cell: version for cell, version in self.writes.items() if cell in relied}

    def require_fresh(self, relied: Versions, writes: Collection[str], current: Versions) -> None:
        self.refusal = None
        if stale := validation.refuse_commit(PINNED, relied, writes, current):
            source = self.sources.get(stale.cell)
            cure = f"Call {source} again and redo the work." if source else "Make the call again."
            self.refusal = StalePremise(f'The stored item "{stale.cell}" changed after it was read. {cure}')
            raise self.refusal

    @contextmanager
    def checking_puts(self) -> Iterator[None]:
        """A put in here that is refused ends the block, and is left in `refusal`."""
        token = _PREMISES.set(self)
        try:
            yield
        except StalePremise:
            if not self.refusal:
                raise
        finally:
            _PREMISES.reset(token)


_PREMISES: ContextVar[Premises | None] = ContextVar("premises", default=None)


def premises_on(mirror: Mirror) -> Premises | None:
    premises = _PREMISES.get()
    return premises if premises and premises.mirror.store is mirror.store else None
