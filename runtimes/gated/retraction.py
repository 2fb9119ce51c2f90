"""A retraction undoes first and aborts after, so the history never disowns an effect that still stands."""

from functools import partial
from typing import TYPE_CHECKING

from latticework.runtimes import log
from latticework.runtimes.errors import NotRetractable, RetractedRead
from latticework.runtimes.gated import core, recovery
from latticework.runtimes.gated.errors import Unsettled
from latticework.runtimes.gated.outbox import RETRACTING, UNDOABLE, Outbox, by_id
from latticework.runtimes.gated.pace import Pace
from latticework.runtimes.records import Entry
from latticework.runtimes.values import decode
from latticework.spec.immutable import replace

if TYPE_CHECKING:
    from latticework.runtimes.gated.runtime import GatedRuntime


def recall(outbox: Outbox, id: int) -> list[Entry]:
    """Decides on the retraction, or refuses it. From here on nothing of it is released or built upon."""
    store = outbox.store
    with store.atomic():
        taken = log.retraction(store, id, True)
        for entry in taken:
            ledger = outbox.of(entry)
            if reason := core.refuse_retraction(entry, ledger):
                who = "it" if entry.id == id else f"operation {entry.id} by {entry.agent} depends on it and"
                raise NotRetractable(f"operation {id} cannot be retracted: {who} {reason}")
            store.put(
                RETRACTING, by_id(entry.id), entry.id == id or bool(store.get(RETRACTING, by_id(entry.id)))
            )
            if ledger and ledger.phase == "committed":
                store.delete(UNDOABLE, by_id(entry.id))
                outbox.park(replace(ledger, phase="retracting"))
    return taken


async def undo(runtime: "GatedRuntime", pace: Pace, id: int, force: bool = False) -> None:
    """Undoes the effects of the operation and of its dependents, the last commit's first."""
    outbox = runtime.outbox
    for entry in reversed(await pace.step(partial(recall, outbox, id))):
        if entry.io:
            worker = await pace.step(partial(recovery.adopt, runtime, entry.token, force))
            if worker:
                await worker.work(pace)
            if left := await pace.step(partial(outbox.load, entry.token)):
                raise Unsettled(id, outbox.unfinished(left)) from (worker.error if worker else None)


def begun(outbox: Outbox) -> list[int]:
    """The operations that were named in retractions which have not finished, the last first."""
    return [int(key) for key, named in reversed(outbox.store.scan(RETRACTING)) if named]


def finish(outbox: Outbox, taken: list[Entry]) -> None:
    for entry in taken:
        if not set(entry.co) <= set(entry.compensated):
            raise NotRetractable(f"operation {entry.id} has effects that are not undone")
        outbox.store.delete(RETRACTING, by_id(entry.id))


def require_standing(outbox: Outbox, entry: Entry) -> None:
    """Refuses a commit that is built on an operation whose retraction has begun."""
    for id in entry.preds:
        if outbox.store.get(RETRACTING, by_id(id)) is not None and (pred := outbox.store.entry(id)):
            cell = min(pred.writes.keys() & entry.reads.keys() or pred.writes)
            raise RetractedRead(cell, decode(pred.writes[cell]), pred.agent, id)
