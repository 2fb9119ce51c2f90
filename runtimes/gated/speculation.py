"""One attempt at speculation: each work runs in a branch, and the scope goes on with the winner."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.errors import Conflict
from latticework.runtimes.gated.transaction import GatedTransaction
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError

Work = Callable[[GatedTransaction], Any]
Score = Callable[[Any], Any]


async def speculate(mode: Mode, works: Sequence[Work], score: Score | None, scope: Scope, first: Any) -> Any:
    """Returns the winner's result. `first` is the scope's transaction, which becomes the first branch."""
    race, branches = await mode.step(partial(first.split, len(works)))
    started = [mode.start(partial(work, branch)) for work, branch in zip(works, branches, strict=True)]
    try:
        place = await _choose(mode, started, score)
        result, scope.tx = started[place].result(), branches[place]
        if inspect.iscoroutine(result):
            for future in started:
                future.add_done_callback(_close)
            raise UsageError("`speculate` was given an async function; use `await runtime.aspeculate(...)`")
        if branches[place].status == "open":
            first.hand_lease_to(branches[place])
        await race.abort(mode, but=branches[place])
        return result
    except BaseException:
        await race.abort(mode)
        raise
    finally:
        # Not before the abort, which lets a call under way end, so that it is not left in doubt.
        for future in started:
            future.cancel()


async def _choose(mode: Mode, started: list[Any], score: Score | None) -> int:
    while True:
        running = [future for future in started if not future.done()]
        ended = [place for place, future in enumerate(started) if future not in running]
        good = [place for place in ended if started[place].exception() is None]
        if good and score is None:
            return good[0]
        if running:
            await mode.any_of(running)
        elif good and score:
            return max(good, key=lambda place: score(started[place].result()))
        else:
            errors = [future.exception() for future in started]
            conflict = next((error for error in errors if isinstance(error, Conflict)), None)
            raise conflict or BaseExceptionGroup("every branch failed", errors)


def _close(future: Any) -> None:
    if future.exception() is None and inspect.iscoroutine(future.result()):
        future.result().close()
