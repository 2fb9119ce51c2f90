"""Effect keys: an effect happens once for each. A key with no record is free."""

from collections.abc import Sequence
from typing import Literal

from latticework.runtimes.unfinished import Finding
from latticework.spec.immutable import Record, replace

Standing = Literal["free", "taken", "in doubt", "happened"]


class Origin(Record, frozen=True, array_like=True):
    """Where a call belongs in the history."""

    token: str  # of its operation
    label: str
    read_time: int  # its operation is logged after this


class Keyed(Record, frozen=True, omit_defaults=True):
    """What the store knows of one key. It is written before the call, so a crash has nothing to write."""

    caller: str  # names one taking of the key, and is never used twice
    name: str
    agent: str
    deadline: float = 0  # until then, its caller is waited for
    arguments: str = "[[],{}]"  # JSON, for whoever has to end a doubt
    error: str = ""
    happened: bool = False
    result: str | None = None  # JSON; None if there is none to give
    ledger: str = ""  # under `gated`, the token of the ledger that this record follows
    operation: int | None = None  # the one whose retraction would undo the effect
    origin: Origin | None = None  # until it is answered


def standing(record: Keyed | None, now: float) -> Standing:
    """Time turns waiting into doubt and never frees a key, so safety does not rest on clocks."""
    if record is None:
        return "free"
    if record.happened:
        return "happened"
    return "taken" if now < record.deadline else "in doubt"


def cause_of_doubt(record: Keyed) -> str:
    fate = f"ended in {record.error}" if record.error else "has not answered within its lease"
    return f"the call by {record.agent} {fate}, and may have happened"


def with_result(record: Keyed, result: str | None) -> Keyed:
    return Keyed(record.caller, record.name, record.agent, happened=True, result=result)


def after_success(record: Keyed | None, own: Keyed, result: str | None) -> Keyed:
    """A success is news however late it comes, unless the key has gone to another caller."""
    return with_result(own, result) if record is None or record.caller == own.caller else record


def after_failure(record: Keyed | None, own: Keyed, error: str, refused: bool) -> Keyed | None:
    """Only a refusal says that nothing happened."""
    if record is None or record.caller != own.caller or record.happened:
        return record
    return None if refused else replace(record, deadline=0, error=error)


def refuse_finding(record: Keyed, finding: Finding, now: float) -> str | None:
    """Why a person's finding does not fit, if it does not."""
    match standing(record, now):
        case "taken":
            return f"it is under way, and its caller's lease has {record.deadline - now:.0f} s to run"
        case "in doubt" if finding not in ("happened", "did-not-happen"):
            return "it is in doubt, so it takes `happened` or `did-not-happen`"
        case "happened" if finding != "undone" and (finding != "happened" or record.result is not None):
            return "it has happened, so it takes `undone`"
    return None


def after_finding(record: Keyed, finding: Finding, result: str) -> Keyed | None:
    if finding != "happened":
        return None
    return replace(with_result(record, result), operation=record.operation)


def with_landed(co: Sequence[str], label: str) -> tuple[str, ...]:
    """An effect that is found to have landed did so at its call, before those that were issued after it."""
    if label in co:
        return tuple(co)
    place = next((n for n, other in enumerate(co) if _position(other) > _position(label)), len(co))
    return (*co[:place], label, *co[place:])


def _position(label: str) -> int:
    return int(label.partition(":")[0])
