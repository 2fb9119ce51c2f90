"""Gets and puts in a bare thread that guarded work has started.

The thread may be a helper or a rival. Either way, the work rests on what the thread gets and does not put.
"""

from contextvars import Context, ContextVar, copy_context

from latticework.runtimes.adapters.foreign import Items
from latticework.runtimes.adapters.guard import RUNNING, GuardedTransaction
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import PREMISES
from latticework.runtimes.adapters.runs import AFAR
from latticework.runtimes.adapters.transaction import put_now
from latticework.runtimes.adapters.validating import StaleThread
from latticework.runtimes.engine.nesting import admit_deed
from latticework.runtimes.engine.threads import inherited
from latticework.runtimes.waiting.modes import Mode

_STARTER: ContextVar[GuardedTransaction | None] = inherited(
    "starter", lambda: RUNNING.get() or _STARTER.get()
)
# A read-only tool has no attempt. What its threads get, its model learns.
_READING_TOOL: ContextVar[Context | None] = inherited(
    "reading tool",
    lambda: copy_context() if (call := PREMISES.get()) and call.is_read_only else _READING_TOOL.get(),
)


def reading_tool() -> Context | None:
    """The context of the read-only call that started this thread, if that is under way."""
    context = _READING_TOOL.get()
    call = context.get(PREMISES) if context else None
    return context if call and not call.is_over else None


def starter_on(mirror: Mirror) -> GuardedTransaction | None:
    """The attempt that started this thread, if that is under way and can guard this store."""
    tx = _STARTER.get()
    if tx and tx.is_guarded and tx.status == "open" and not tx.sealed:
        return tx if tx.mirror.is_same(mirror) or (tx.keeps_puts and tx.mirror.foreign is None) else None
    return None


async def put_from_afar(
    mode: Mode, mirror: Mirror, agent: str, starter: GuardedTransaction, puts: Items
) -> None:
    """It is made at once. An update of an item that only threads have read is not made again by a retry."""
    afar, touched = starter.bare_threads(), starter.touched()
    updates = [cell for cell in puts if cell not in touched and afar.run.last_seen(cell, AFAR)]
    deeds = [admit_deed(f"a put of {cell!r}") for cell in updates]
    try:
        await put_now(mirror, mode, agent, afar, puts)
    except StaleThread as stale:
        for deed in deeds:
            deed.may_repeat = True
        # A new one, as nobody has given up on it: the starter can be run again.
        raise StaleThread(stale.cell, None, stale.current, stale.writer) from None
