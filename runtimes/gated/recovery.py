"""Taking over from a worker whose lease has run out: for one who waits behind it, or for `recover`."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from latticework.runtimes.gated import core
from latticework.runtimes.gated.ledger import Ledger
from latticework.runtimes.gated.pace import Pace
from latticework.runtimes.gated.worker import Worker
from latticework.runtimes.scope import is_open_here
from latticework.spec.errors import UsageError

if TYPE_CHECKING:
    from latticework.runtimes.gated.runtime import GatedRuntime

FIRST_POLL, LONGEST_POLL = 0.0005, 0.05  # seconds between looks at a line that another process heads


def adopt(runtime: "GatedRuntime", token: str, force: bool = False) -> Worker | None:
    """A new worker for the ledger, if it is unattended and there is anything to do."""
    with runtime.store.atomic():
        ledger = runtime.outbox.load(token)
        if ledger is None or not core.needs_recovery(ledger):
            return None
        if core.is_attended(ledger, runtime.clock()) and not force:
            return None
        worker = Worker(runtime, token)
        worker.adopt(ledger)
        return worker


async def recover(runtime: "GatedRuntime", pace: Pace, force: bool) -> None:
    for ledger in await pace.step(runtime.outbox.ledgers):
        if ledger.phase != "retracting" and (force or not core.is_attended(ledger, runtime.clock())):
            if worker := await pace.step(partial(adopt, runtime, ledger.token, force)):
                await worker.work(pace)


async def wait_in_line(
    runtime: "GatedRuntime", worker: Worker, pace: Pace, renew: Callable[[], None]
) -> None:
    """Returns when no earlier epoch is ahead. One that has died is finished here, which keeps the order."""
    poll = FIRST_POLL
    while ahead := await pace.step(partial(_look, runtime, worker, renew)):
        first, bell = ahead
        if is_open_here(first.token, pace.task):
            raise UsageError(
                f"waiting would never end: {first.agent} has an earlier epoch on the same resource, "
                "and its transaction is open in this same thread or task"
            )
        left = first.deadline - runtime.clock()
        if left <= 0:
            if helper := await pace.step(partial(_evict, runtime, first.token)):
                await helper.work(pace)
        elif bell and pace.keeps_real_time:
            await pace.listen(bell, min(left, runtime.lease / 4))
        else:
            await pace.pause(min(poll, runtime.lease / 4))
            poll = min(poll * 1.2, LONGEST_POLL)


async def outwait(runtime: "GatedRuntime", token: str, pace: Pace) -> None:
    """Returns when whoever has taken the ledger over is through with it, so that its outcome can be told."""
    load = partial(runtime.outbox.load, token)
    while (ledger := await pace.step(load)) and core.is_attended(ledger, runtime.clock()):
        await pace.pause(LONGEST_POLL / 5)


def _look(
    runtime: "GatedRuntime", worker: Worker, renew: Callable[[], None]
) -> tuple[Ledger, Future[None] | None] | None:
    """Who is at the front, and what to listen for. Looking keeps the waiter's own lease alive."""
    outbox = runtime.outbox
    with runtime.store.snapshot():
        own = worker.require()
        ahead = outbox.frontiers.ahead(own)
        first = outbox.load(ahead[1]) if ahead else None
    if ahead is None or first is None:
        return None
    if own.deadline - runtime.clock() < runtime.lease / 2:
        renew()
    return first, outbox.frontiers.bell_before(ahead[0], first.epoch, own.epoch)


def _evict(runtime: "GatedRuntime", token: str) -> Worker | None:
    """A ledger that has outlasted two workers is parked, or a tool that hangs would take every waiter."""
    with runtime.store.atomic():
        ledger = runtime.outbox.load(token)
        if ledger is None or not ledger.resources or core.is_attended(ledger, runtime.clock()):
            return None
        if ledger.adopted:
            runtime.outbox.park(ledger)
            return None
        return adopt(runtime, token)
