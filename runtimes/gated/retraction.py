"""A retraction undoes first and aborts after, so the history never disowns an effect that still stands."""

from functools import partial

from latticework.runtimes.errors import NotRetractable, RetractedRead
from latticework.runtimes.gated import core, recovery
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.errors import Unsettled
from latticework.runtimes.gated.outbox import RETRACTING, UNDOABLE, Outbox, by_id
from latticework.runtimes.records import Entry, Versions
from latticework.runtimes.values import decode
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.immutable import replace


def recall(engine: GatedEngine, id: int) -> list[Entry]:
    """Decides on the retraction, or refuses it. From here on nothing of it is released or built upon."""
    store, outbox = engine.store, engine.outbox
    with store.atomic():
        taken = engine.retractable(id)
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
                outbox.park(replace(ledger, phase="retracting", deadline=engine.clock() + engine.lease))
    return taken


async def undo(engine: GatedEngine, mode: Mode, taken: list[Entry], force: bool) -> None:
    """Undoes the effects of the operation and of its dependents, the last commit's first."""
    outbox, id = engine.outbox, taken[0].id
    for entry in reversed(taken):
        if entry.io:
            worker = await mode.step(partial(recovery.adopt, engine, entry.token, force))
            if worker:
                await worker.work(mode)
            if left := await mode.step(partial(outbox.load, entry.token)):
                raise Unsettled(id, outbox.unfinished(left)) from (worker.error if worker else None)


def begun(outbox: Outbox) -> list[int]:
    """The operations that were named in retractions which have not finished, the last first."""
    return [int(key) for key, named in reversed(outbox.store.scan(RETRACTING)) if named]


def finish(outbox: Outbox, taken: list[Entry]) -> None:
    for entry in taken:
        if not set(entry.co) <= set(entry.compensated):
            raise NotRetractable(f"operation {entry.id} has effects that are not undone")
        outbox.store.delete(RETRACTING, by_id(entry.id))


def require_standing(outbox: Outbox, *seen: Versions) -> None:
    """Refuses work that is built on an operation whose retraction has begun."""
    for cell, version in (read for reads in seen for read in reads.items()):
        if version.writer and outbox.store.get(RETRACTING, by_id(version.writer)) is not None:
            if pred := outbox.store.entry(version.writer):
                raise RetractedRead(cell, decode(version.value), pred.agent, pred.id)
