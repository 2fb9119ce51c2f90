"""Ways in which a store can be free of anomalies and still be broken. One fault, and it has no level."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from latticework.conformance.execution import OBSERVER, Event, Run
from latticework.conformance.schedule import ENDS, owner


@dataclass(frozen=True)
class Duty:
    kind: str  # of its obligation
    breach: str  # "The store ..."
    claim: str


DUTIES = {
    "works-alone": Duty(
        "progress", "refuses work that conflicts with nothing", "An operation alone commits."
    ),
    "returns": Duty("progress", "hangs", "Every step returns, once there is nobody left to wait for."),
    "never-raises": Duty("progress", "raises", "No step raises anything but a refusal."),
    "keeps-commits": Duty("sound", "loses writes", "A write that was acknowledged can be read."),
    "drops-aborts": Duty("sound", "keeps writes that it should drop", "An undone write cannot be read."),
    "reads-what-was-written": Duty("sound", "invents values", "A read returns a value that was written."),
}


@dataclass(frozen=True)
class Fault:
    duty: str
    sentence: str


def breakdown(run: Run) -> Fault | None:
    """Why the run has no history to judge, if it has none."""
    hung = [event for event in run.events if event.result == "hung"]
    # Nothing can be refused while the store is made or closed.
    broken = (e for e in run.events if e.result == "raised" or (e.result == "refused" and len(e.step) == 1))
    if raised := next(broken, None):
        hint = " If that is how the store says no, list it in the adapter's `refusals`."
        hint *= owner(raised.step) is not None and not _is_a_slip(raised.value)
        return Fault("never-raises", f"{_named(raised)} raised {_described(raised.value)}.{hint}")
    if hung:
        deadlock = " That may be a deadlock; if the store breaks one later, raise the timeout." * (
            len(hung) > 1
        )
        steps = " and ".join(map(_named, hung))
        return Fault(
            "returns", f"{steps} did not return in {hung[0].value:g} s, with no other step left.{deadlock}"
        )
    return refusal(each for each in run.events if owner(each.step) == OBSERVER and each.step[0] not in ENDS)


def refusal(alone: Iterable[Event]) -> Fault | None:
    """The first refusal among steps that overlap no other operation."""
    for event in alone:
        if event.result == "refused":
            why = f" It said: {_described(event.value)}." if isinstance(event.value, BaseException) else ""
            return Fault("works-alone", f"{_named(event)} was refused, with no other operation open.{why}")
    return None


def _named(event: Event) -> str:
    action, op = event.step[0], owner(event.step)
    if op is None:
        return "Making the adapter" if action == "open" else f"`{action}`"
    return f"`{action}` of {'the last reader' if op == OBSERVER else f'operation {op}'}"


def _is_a_slip(error: BaseException) -> bool:
    return isinstance(error, AttributeError | NameError | TypeError | LookupError | ArithmeticError)


def _described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
    place = f" (from {Path(theirs[0].filename).name}:{theirs[0].lineno})" if theirs else ""
    message = " ".join(str(error).split()).rstrip(".")[:300]
    return f"{type(error).__name__}{f': {message}' if message else ''}{place}"
