"""The one retry loop."""

from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.nesting import Nest, leave
from latticework.runtimes.engine.scope import Begin, Scope, conflict_in
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, LeaseExpired, Locked, StaleRead
from latticework.runtimes.tokens import new_token
from latticework.runtimes.waiting import backoff_pause
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError

T = TypeVar("T")


async def retry(
    engine: Engine,
    mode: Mode,
    begin: Begin,
    agent: str,
    work: Callable[[Scope, Transaction], Awaitable[T]],
    attempts: int,
    queue: Collection[str] = (),
) -> T:
    """Runs the work in a new scope after each conflict. One that lost a race queues for what it touched.

    A scope lets no conflict out once an effect has gone, so no retry repeats one.
    """
    require_count("attempts", attempts)
    await mode.checkpoint()
    cells, took, lost, conflict, nest = queue, 0.0, None, None, Nest()
    try:
        for attempt in range(1, attempts + 1):
            # Work that is slower than a lease would otherwise lose its turn every time.
            lease = engine.new_lease(new_token(), agent, not queue, at_least=2 * took) if cells else None
            scope = Scope(engine, begin, agent, cells, lease)
            try:
                tx = await scope.open(mode, mode.waiter, nest)
                tx.attempt, tx.conflict, began = attempt, conflict, engine.clock()
                try:
                    if lost:
                        await tx.follow(mode, lost)
                    result = await work(scope, tx)
                except BaseException as error:
                    await scope.close(mode, error)
                    raise
                await scope.close(mode, None)
                return result
            except (Conflict, ExceptionGroup) as error:
                conflict = _curable(error, scope)
            engine.count(gave_up=attempt == attempts)
            if scope.tx:
                lost, took = scope.tx, max(took, engine.clock() - began)
            if isinstance(conflict, StaleRead | Locked):
                cells = sorted({*cells, conflict.cell, *(lost.touched() if lost else ())})
            elif attempt < attempts and not isinstance(conflict, LeaseExpired):
                await mode.pause(backoff_pause(engine.backoff, attempt))
    finally:
        leave(nest, has_retried=conflict is not None)
    assert conflict is not None
    conflict.attempts = attempts
    conflict.add_note(f"Gave up after {attempts} attempt(s). Allow more `attempts`.")
    raise conflict


def require_count(name: str, count: int) -> None:
    if type(count) is not int or count < 1:
        raise UsageError(f"`{name}` is a whole number from 1 up, not {count!r}")


def _curable(error: Exception, scope: Scope) -> Conflict:
    """A conflict on which an inner `run` gave up is final, and so is any after our own commit."""
    conflict = conflict_in(error)
    if conflict is None or conflict.attempts or (scope.tx and scope.tx.status in ("committed", "in doubt")):
        raise error
    return conflict
