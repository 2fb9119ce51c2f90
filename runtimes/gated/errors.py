"""What `gated` raises, besides what every runtime does."""

from latticework.runtimes.errors import Conflict, Finished, Unrepeatable
from latticework.runtimes.unfinished import Unfinished


class Overtaken(Conflict):
    """A later epoch has already committed on a resource that the transaction now wants."""


class Behind(Conflict):
    """An earlier epoch can still touch one of the transaction's resources, and the caller would not wait."""


class InDoubt(Conflict):
    """A reversible effect may or may not have happened, so the attempt can only be undone."""


class Sealed(Finished):
    """An effect or a resource was added after the seal, which aborted the transaction."""


class Unsettled(Unrepeatable):
    """Effects are left to be released or undone. They are on record, and a new run is no cure."""

    effects: tuple[Unfinished, ...]

    def __str__(self) -> str:
        what = f"Operation {self.operation} stands" if self.operation else "The transaction did not commit"
        left = "; ".join(map(str, self.effects[:5])) or "its last step is not on record"
        more = f", and {len(self.effects) - 5} more" if len(self.effects) > 5 else ""
        return (
            f"{what}, but is not settled: {left}{more}. "
            "`runtime.recover()` carries on, and `runtime.resolve_effect()` ends a doubt."
        )
