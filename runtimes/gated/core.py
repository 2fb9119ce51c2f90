"""Every decision about a transaction's effects, as pure functions of its ledger."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from latticework.runtimes.contracts import ensure, require
from latticework.runtimes.core.keys import Keyed
from latticework.runtimes.gated.ledger import Item, Ledger, Status
from latticework.runtimes.records import Entry
from latticework.runtimes.unfinished import Finding, Unfinished
from latticework.runtimes.values import decode
from latticework.spec.immutable import replace

Move = Literal["send", "undo", "settle", "stop"]

# By finding: the status that it applies to, and the one that it leads to.
FINDINGS: dict[Finding, tuple[Status, Status]] = {
    "happened": ("unsure", "done"),
    "did-not-happen": ("unsure", "held"),
    "undone": ("done", "undone"),
    "dropped": ("held", "dropped"),
}


def goes_back(ledger: Ledger) -> bool:
    return ledger.phase in ("aborting", "retracting")


def in_turn(ledger: Ledger) -> Item | None:
    """Forwards, the first effect still to happen. Backwards, the last that may stand; but a pivot comes
    after all that can be undone.

    No other effect is ever worked on, so whatever is held or in doubt holds those behind it.
    """
    if goes_back(ledger):
        standing = (item for item in reversed(ledger.items) if item.status in ("unsure", "done"))
        return min(standing, key=lambda item: item.kind == "pivot", default=None)
    return next((item for item in ledger.items if item.status in ("held", "unsure")), None)


def may_go(ledger: Ledger, item: Item) -> bool:
    """Only a reversible effect or a pivot goes before the commit."""
    return ledger.phase != "open" or item.kind in ("reversible", "pivot")


def may_repeat(item: Item) -> bool:
    """Sending again is also how an aborting transaction learns whether there is something to undo."""
    return item.deduplicates


@ensure(lambda result: result[0] != "undo" or result[1].undoable, "what is undone has a compensation")
def next_move(ledger: Ledger) -> tuple[Move, Item | None]:
    item = in_turn(ledger)
    if item is None:
        return "stop" if ledger.phase == "open" else "settle", None
    if goes_back(ledger) and item.kind == "pivot":  # only a person can make it good
        return "stop", item
    if item.status == "done":
        return "undo", item
    return "send" if may_go(ledger, item) and (item.status == "held" or may_repeat(item)) else "stop", item


def is_given_up(item: Item, failures: int, tries: int) -> bool:
    """The refusal of a pivot is its answer, so it is not asked again."""
    return failures >= (1 if item.kind == "pivot" and item.status == "held" else tries)


def is_stranded(ledger: Ledger) -> bool:
    """It will never commit, and its pivot has happened."""
    return ledger.phase == "aborting" and any(
        item.kind == "pivot" and item.status == "done" for item in ledger.items
    )


def has_leaked(ledger: Ledger, now: float) -> bool:
    """It will never commit, and an effect of it is out that no worker is undoing."""
    is_left = not ledger.owner or is_abandoned(ledger, now)
    return is_left and ledger.phase == "aborting" and any(item.status == "done" for item in ledger.items)


def doubtful(ledger: Ledger) -> Item | None:
    return next((item for item in ledger.items if item.status == "unsure"), None)


def item_at(ledger: Ledger, position: int) -> Item | None:
    return next((item for item in ledger.items if item.position == position), None)


def changed(ledger: Ledger, item: Item, **fields: Any) -> Ledger:
    new = replace(item, **fields)
    return replace(ledger, items=tuple([new if each is item else each for each in ledger.items]))


def after_success(ledger: Ledger, item: Item, move: Move, result: str | None) -> Ledger:
    """A success is news from any worker, even one that has lost its lease, unless it is known already."""
    if move == "undo":
        return changed(ledger, item, status="undone", error="") if item.status == "done" else ledger
    return (
        changed(ledger, item, status="done", result=result, error="") if item.status == "unsure" else ledger
    )


@require(lambda item, never_arrived: not never_arrived or item.status == "unsure", "only a send is refused")
def after_failure(ledger: Ledger, item: Item, error: str, never_arrived: bool) -> Ledger:
    """A failure settles nothing, unless it is the refusal of the only call that could have arrived."""
    return changed(ledger, item, status="held" if never_arrived else item.status, error=error)


def stopped(ledger: Ledger) -> Ledger:
    """Without the agent that began it, an open transaction can only abort."""
    return replace(ledger, phase="aborting") if ledger.phase == "open" else ledger


def is_attended(ledger: Ledger, now: float) -> bool:
    return bool(ledger.owner) and now < ledger.deadline


def needs_recovery(ledger: Ledger) -> bool:
    """A new worker could get something done, if only to let go of the frontiers."""
    return bool(ledger.owner) or next_move(ledger)[0] != "stop"


def is_abandoned(ledger: Ledger, now: float) -> bool:
    """Nothing has been heard of it for a whole lease, from its worker or from that worker's process."""
    return now >= max(ledger.deadline, ledger.alive_until)


def was_just_resolved(ledger: Ledger) -> bool:
    return ledger.deadline == 0


def needs_vouching(ledger: Ledger, now: float, lease: float) -> bool:
    return is_abandoned(ledger, now + lease * 0.7)


def can_be_undone(ledger: Ledger) -> bool:
    return ledger.phase == "open" and all(item.kind != "pivot" for item in ledger.items)


def key_record(ledger: Ledger, item: Item) -> Keyed | None:
    """What the ledger says of an item's key. It is free once the effect is undone, or will never be sent."""
    if item.status in ("undone", "dropped") or (item.status == "held" and goes_back(ledger)):
        return None
    record = Keyed(ledger.key(item), item.name, ledger.agent, ledger=ledger.token)
    is_left = item.kind == "pivot" and ledger.phase == "aborting" and not ledger.owner
    if item.status == "done" and (ledger.phase == "committed" or is_left):
        return replace(
            record, happened=True, result=item.result, operation=ledger.id if item.undoable else None
        )
    return (
        replace(record, deadline=ledger.deadline) if ledger.owner or ledger.phase == "retracting" else record
    )


def with_key(ledger: Ledger, key: str) -> Item | None:
    return next((item for item in ledger.items if item.key == key and key_record(ledger, item)), None)


def without_pivot(ledger: Ledger, key: str) -> Ledger:
    """Another transaction has taken over the pivot of this one, which was lost."""
    item = with_key(ledger, key)
    assert item is not None
    return changed(ledger, item, status="dropped", key="")


def is_overtaken(epoch: int, last_committed: int | None) -> bool:
    return last_committed is not None and last_committed > epoch


def earliest_ahead(epoch: int, firsts: Iterable[int]) -> int | None:
    """Given the first epoch in each of its lines, the one that a commit must wait for."""
    return min((first for first in firsts if first < epoch), default=None)


def refuse_finding(ledger: Ledger, item: Item, finding: Finding) -> str | None:
    """Why a person's finding does not fit an effect of an unattended ledger, if it does not."""
    state = next((each.state for each in unfinished(ledger, False) if each.key == ledger.key(item)), None)
    if state is None:
        return "nothing is left to do about it"
    fitting = [name for name, (before, _) in FINDINGS.items() if before == item.status]
    if finding not in fitting:
        return f"it is {state}, so it takes {' or '.join(f'`{name}`' for name in fitting)}"
    first = in_turn(stopped(ledger))
    # An effect that is to be dropped must not first be set free to go.
    if first is not None and first is not item and finding != "dropped":
        return f"{first.name} ({ledger.key(first)}) comes before it"
    return None


def refuse_retraction(entry: Entry, ledger: Ledger | None) -> str | None:
    """What the operation has done that cannot be taken back, if anything."""
    items = ledger.items if ledger else ()
    undoable = {item.label for item in items if item.undoable}
    for label in entry.co:
        if label not in undoable and label not in entry.compensated:
            return f"has released `{label.partition(':')[2]}`, which cannot be undone"
    if ledger and ledger.phase == "committed" and (item := doubtful(ledger)):
        return f"may or may not have released `{item.name}` ({ledger.key(item)}); settle that first"
    return None


def unfinished(ledger: Ledger, attended: bool) -> Iterator[Unfinished]:
    """While a worker attends to the ledger, only the call that it is making is worth a mention."""
    backwards = ledger.phase != "committed"
    for item in reversed(ledger.items) if backwards else ledger.items:
        state: Any = None
        if item.status == "unsure":
            state = "under way" if attended else "in doubt"
        elif not attended and item.status == ("done" if backwards else "held"):
            state = "not undone" if backwards else "not sent"
        if state:
            args, kwargs = decode(item.arguments)
            yield Unfinished(
                ledger.key(item),
                state,
                item.name,
                args,
                kwargs,
                ledger.agent,
                ledger.id,
                item.error,
                item.key,
            )
