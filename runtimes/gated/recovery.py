"""Taking over from a worker whose lease has run out: for one who waits behind it, or for `recover`."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from latticework.runtimes.engine import nesting
from latticework.runtimes.gated import core
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.ledger import Ledger
from latticework.runtimes.gated.worker import Worker
from latticework.runtimes.waiting import NotYet, owners, wait_until
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError


def adopt(engine: GatedEngine, token: str, force: bool = False) -> Worker | None:
    """A new worker for the ledger, if it is unattended and there is anything to do."""
    with engine.store.atomic():
        ledger = engine.outbox.load(token)
        if ledger is None or not core.needs_recovery(ledger):
            return None
        if core.is_attended(ledger, engine.clock()) and not force:
            return None
        worker = Worker(engine, token)
        worker.adopt(ledger)
        return worker


async def recover(engine: GatedEngine, mode: Mode, force: bool) -> None:
    for ledger in await mode.step(engine.outbox.ledgers):
        if ledger.phase != "retracting" and (force or not core.is_attended(ledger, engine.clock())):
            if worker := await mode.step(partial(adopt, engine, ledger.token, force)):
                await worker.work(mode)


async def wait_in_line(engine: GatedEngine, worker: Worker, mode: Mode, renew: Callable[[], None]) -> None:
    """Returns when no earlier epoch is ahead. One that has died is finished here, which keeps the order."""
    enclosing = nesting.enclosing()

    async def look() -> NotYet | None:
        while ahead := await mode.step(partial(_look, engine, worker, renew)):
            first, signal = ahead
            now, is_parent = engine.clock(), first.token in enclosing
            is_awaited = is_parent and nesting.is_waiting_for_it(first.deadline, now, engine.lease)
            if is_awaited or owners.holds_up(mode.waiter, first.token):
                raise UsageError(
                    f"waiting would never end: {first.agent} has an earlier epoch on the same resource, "
                    "and its transaction is open in this same thread or task, or started it"
                )
            if (left := first.deadline - now) > 0:
                at_most = min(left, engine.lease / (8 if is_parent else 4))
                return NotYet(at_most, signal if mode.keeps_real_time else None)
            if helper := await mode.step(partial(_evict, engine, first.token)):
                await helper.work(mode)
        return None

    await wait_until(mode, look)


async def outwait(engine: GatedEngine, token: str, mode: Mode) -> None:
    """Returns when whoever has taken the ledger over is through with it, so that its outcome can be told."""

    def look() -> NotYet | None:
        ledger = engine.outbox.load(token)
        return NotYet(engine.lease / 4) if ledger and core.is_attended(ledger, engine.clock()) else None

    await wait_until(mode, partial(mode.step, look))


def _look(
    engine: GatedEngine, worker: Worker, renew: Callable[[], None]
) -> tuple[Ledger, Future[None] | None] | None:
    """Who is at the front, and what to listen for. Looking keeps the waiter's own lease alive."""
    outbox = engine.outbox
    with engine.store.snapshot():
        own = worker.require()
        ahead = outbox.frontiers.ahead(own)
        first = outbox.load(ahead[1]) if ahead else None
    if ahead is None or first is None:
        return None
    if own.deadline - engine.clock() < engine.lease / 2:
        renew()
    return first, outbox.frontiers.signal_before(ahead[0], first.epoch, own.epoch)


def _evict(engine: GatedEngine, token: str) -> Worker | None:
    """A ledger that has outlasted two workers is parked, or a tool that hangs would take every waiter."""
    with engine.store.atomic():
        ledger = engine.outbox.load(token)
        if ledger is None or not ledger.resources or core.is_attended(ledger, engine.clock()):
            return None
        if ledger.adopted:
            engine.outbox.park(ledger)
            return None
        return adopt(engine, token)
