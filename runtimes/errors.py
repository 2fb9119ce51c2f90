"""What a runtime raises. A `Conflict` is cured by running the operation again; nothing else is."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from latticework.runtimes.values import EVERYTHING
from latticework.spec.errors import UsageError
from latticework.spec.values import freeze, show


def _quote(value: Any) -> str:
    return show(freeze(value), 200)


def note(error: BaseException, text: str) -> None:
    with suppress(AttributeError):  # the user's exception may be frozen
        error.add_note(text)


class Conflict(Exception):
    """The step was refused and changed nothing. The message can be handed back to a model."""

    attempts = 0  # how many `run` made, once it has given up


class StaleRead(Conflict):
    """A cell changed after the operation read it. `writer` is the agent whose write or retraction did it."""

    def __init__(self, cell: str, seen: Any, current: Any, writer: str, retracted: bool = False) -> None:
        super().__init__(cell, seen, current, writer, retracted)
        self.cell, self.seen, self.current = cell, seen, current
        self.writer, self.retracted = writer, retracted

    def __str__(self) -> str:
        back = freeze(self.seen) == freeze(self.current)
        cause = f"a write by {self.writer} was retracted" if self.retracted else f"{self.writer} changed it"
        return (
            f"You read {_quote(self.cell)} as {_quote(self.seen)}, but {cause}, and it is "
            f"{'back at' if back else 'now'} {_quote(self.current)}. Read it again and redo the work."
        )


class Phantom(StaleRead):
    """A cell appeared under a prefix after the operation scanned that."""

    def __init__(self, prefix: str, cell: str, current: Any, writer: str, retracted: bool = False) -> None:
        super().__init__(cell, None, current, writer, retracted)
        self.prefix, self.args = prefix, (prefix, cell, current, writer, retracted)

    def __str__(self) -> str:
        now = "has come and gone" if self.current is None else f"is now there, as {_quote(self.current)}"
        cause = f"a write by {self.writer} was retracted" if self.retracted else f"{self.writer} wrote"
        return (
            f"You listed the cells under {_quote(self.prefix)}, but {cause} since, and {_quote(self.cell)} "
            f"{now}. List them again and redo the work."
        )


class RetractedRead(Conflict):
    """The operation read from one that has been retracted."""

    def __init__(self, cell: str, seen: Any, writer: str, operation: int) -> None:
        super().__init__(cell, seen, writer, operation)
        self.cell, self.seen, self.writer, self.operation = cell, seen, writer, operation

    def __str__(self) -> str:
        return (
            f"You read {_quote(self.cell)} as {_quote(self.seen)} from operation {self.operation} by "
            f"{self.writer}, which has been retracted. Read it again and redo the work."
        )


class ToolChanged(Conflict):
    """A planned tool was removed, or has another signature."""

    def __init__(self, tool: str, current: str | None) -> None:
        super().__init__(tool, current)
        self.tool, self.current = tool, current

    def __str__(self) -> str:
        fate = f"has been replaced by {self.current}" if self.current else "is no longer on offer"
        return f"You planned to use {self.tool}, which {fate}. Look at the tools again and make a new plan."


class Locked(Conflict):
    """Another operation holds the cell, or is ahead in its queue."""

    def __init__(self, cell: str, holder: str, automatic: bool = False) -> None:
        super().__init__(cell, holder, automatic)
        self.cell, self.holder, self.automatic = cell, holder, automatic  # the holder did not ask for it

    def __str__(self) -> str:
        prefix = self.cell.removesuffix(EVERYTHING)
        what = _quote(self.cell) if prefix == self.cell else f"A cell under {_quote(prefix)}"
        return f"{what} is held by {self.holder}. Try again when that operation has finished."


class LeaseExpired(Conflict):
    """The operation outlived its lease, so others may have taken its cells."""


class Compacted(Conflict):
    """The operation is so old that the history which it needs has been compacted away."""


class KeyTaken(Conflict):
    """Another caller has the effect key, and this one cannot wait for the answer."""

    def __init__(self, key: str, holder: str) -> None:
        super().__init__(key, holder)
        self.key, self.holder = key, holder

    def __str__(self) -> str:
        return f"The effect {_quote(self.key)} is in the hands of {self.holder}. Try again when that is over."


class KeyInDoubt(Exception):
    """An earlier call with this effect key may or may not have happened, so no other is made."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause)
        self.key, self.cause = key, cause

    def __str__(self) -> str:
        return (
            f"The effect {_quote(self.key)} is not settled: {self.cause}. It is not called again until that "
            "is resolved, with `latticework effects` or `runtime.resolve_effect`."
        )


class ResultNotKept(Exception):
    """The effect with this key has happened, and its result could not be stored."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key

    def __str__(self) -> str:
        return (
            f"The effect {_quote(self.key)} has happened and is not called again, but its result was not "
            "JSON that the store could keep. Resolve it as `happened`, with a result for later callers."
        )


class Unrepeatable(Exception):
    """Something failed after effects had gone out, so running the work again would repeat them.

    `operation` is the id if the transaction has committed, and None if it has not.
    """

    def __init__(self, operation: int | None, effects: Sequence[Any]) -> None:
        super().__init__(operation, effects)
        self.operation, self.effects = operation, tuple(effects)

    def __str__(self) -> str:
        what = f"Operation {self.operation} stands" if self.operation else "The attempt did not commit"
        told = [str(self.__cause__), *getattr(self.__cause__, "__notes__", ())]
        cause = f" What failed: {type(self.__cause__).__name__}: {' '.join(told)}" if self.__cause__ else ""
        return f"{what}, and is not run again, as it has already called {', '.join(self.effects)}.{cause}"


class MergeConflict(Exception):
    """A sandbox cannot be merged. `conflicts` holds one for each cell that is in the way."""

    def __init__(self, conflicts: tuple[StaleRead | RetractedRead, ...]) -> None:
        super().__init__(conflicts)
        self.conflicts = conflicts

    def __str__(self) -> str:
        return "\n".join(map(str, self.conflicts))


class Finished(UsageError):
    """A transaction or a sandbox was used after its end."""


class OutOfTurn(UsageError):
    """An effect would reach the world out of issue order."""


class NotRetractable(UsageError):
    """The operation cannot be retracted. The message says why."""


class StoreError(Exception):
    """The store failed or was refused. Unless this is an `OutcomeUnknown`, the step changed nothing."""


class OutcomeUnknown(StoreError):
    """The store failed while committing, so the step may or may not have happened.

    For an operation's commit, `Runtime.resolve` finds out which.
    """

    token: str | None = None
    read_time = 0
