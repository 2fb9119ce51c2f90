"""Some work must not be cut short: a write to the store, a thread, the outbox of a commit that stands.

A cancellation that arrives meanwhile is put off, never lost. It reaches the task at its next `await`.
"""

import asyncio
from collections.abc import Callable
from typing import Any


async def outlast(future: asyncio.Future[Any], on_cancel: Callable[[], object] | None = None) -> None:
    """Returns when the future is done, whatever cancels this task meanwhile."""
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            if on_cancel and cancellation is None:
                on_cancel()
            cancellation = error
    if cancellation:
        _put_off(*cancellation.args[:1])


async def deliver() -> None:
    """Raises a cancellation that was put off."""
    task = asyncio.current_task()
    if task and task.cancelling():
        await asyncio.sleep(0)


def _put_off(message: object = None) -> None:
    task = asyncio.current_task()
    assert task is not None

    def cancel_again() -> None:
        # `asyncio.timeout` withdraws its request if its block has ended by now.
        if not task.done() and task.cancelling():
            task.cancel(message)
            task.uncancel()  # it is still one request

    task.get_loop().call_soon(cancel_again)
