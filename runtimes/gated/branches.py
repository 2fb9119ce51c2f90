"""Speculation: branches run side by side, one wins, and the others abort before it commits."""

import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from latticework.runtimes.errors import Conflict, Finished
from latticework.runtimes.gated.errors import Unsettled
from latticework.runtimes.gated.pace import Pace
from latticework.runtimes.gated.transaction import GatedTransaction
from latticework.spec.errors import UsageError

Work = Callable[[GatedTransaction], Any]
Score = Callable[[Any], Any]


class Race:
    """It needs no record in the store: if its process dies, every branch that has not committed aborts."""

    def __init__(self) -> None:
        self.branches: list[GatedTransaction] = []
        self.winner: GatedTransaction | None = None
        self._lock = threading.Lock()

    def enter(self, branch: GatedTransaction) -> GatedTransaction:
        branch._race = self
        self.branches.append(branch)
        return branch

    def win(self, branch: GatedTransaction) -> None:
        with self._lock:
            self.winner = self.winner or branch
        if self.winner is not branch:
            raise Finished(f"this branch of {branch.agent} has lost; another was sealed first")

    async def abort(self, pace: Pace, but: GatedTransaction | None = None) -> None:
        """Aborts every branch but that one, even if some cannot be undone."""
        troubles = []
        for branch in reversed(self.branches):
            if branch is not but:
                try:
                    with suppress(Finished):
                        await branch._abort(pace)
                except Unsettled as trouble:
                    troubles.append(trouble)
        if troubles:
            raise Unsettled(None, [effect for each in troubles for effect in each.effects]) from troubles[0]


async def run(race: Race, pace: Pace, works: Sequence[Work], score: Score | None) -> Any:
    """One attempt. Returns the winner's result once it has committed."""
    started = [pace.start(partial(work, branch)) for work, branch in zip(works, race.branches, strict=True)]
    try:
        winner = await _choose(pace, started, score)
        result = started[winner].result()
        if inspect.iscoroutine(result):
            for future in started:
                future.add_done_callback(_close)
            raise UsageError("`speculate` was given an async function; use `await runtime.aspeculate(...)`")
        if race.branches[winner].status != "committed":
            await race.branches[winner]._finish(pace, True)
        return result
    except BaseException:
        await race.abort(pace)
        raise
    finally:
        # Not before the abort, which lets a call under way end, so that it is not left in doubt.
        for future in started:
            future.cancel()


async def _choose(pace: Pace, started: list[Any], score: Score | None) -> int:
    while True:
        running = [future for future in started if not future.done()]
        ended = [place for place, future in enumerate(started) if future not in running]
        good = [place for place in ended if started[place].exception() is None]
        if good and score is None:
            return good[0]
        if running:
            await pace.any_of(running)
        elif good and score:
            return max(good, key=lambda place: score(started[place].result()))
        else:
            errors = [future.exception() for future in started]
            conflict = next((error for error in errors if isinstance(error, Conflict)), None)
            raise conflict or BaseExceptionGroup("every branch failed", errors)


def _close(future: Any) -> None:
    if future.exception() is None and inspect.iscoroutine(future.result()):
        future.result().close()
