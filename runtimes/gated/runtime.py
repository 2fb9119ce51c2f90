"""`gated`: L4, and effects that happen once if their operation commits, and are undone or dropped if not."""

from collections.abc import Coroutine, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.retrying import require_count, retry
from latticework.runtimes.engine.scope import Scope
from latticework.runtimes.errors import NotRetractable
from latticework.runtimes.gated import recovery, retraction
from latticework.runtimes.gated.background import Background
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.errors import Unsettled
from latticework.runtimes.gated.speculation import Score, Work, speculate
from latticework.runtimes.gated.transaction import GatedTransaction
from latticework.runtimes.records import Entry
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.unfinished import Finding, Unfinished
from latticework.runtimes.values import require_name
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.operation import Operation


class GatedRuntime(GatedEngine, Runtime):
    """`tries` is how often one call of a tool or a compensation is tried before it is reported.

    With `recovers`, it finishes in the background what dead workers left, as far as it has their tools.
    That takes a durable store and real time: in memory, or with a `clock` of your own, call `recover`.
    """

    def __init__(
        self, level: str = "gated", url: str | None = None, *, recovers: bool = True, **options: Any
    ) -> None:
        super().__init__(level, url, **options)
        self.background = Background(self, self._resume_retraction, recovers)
        self._is_watched = self.store.blocks and Blocking(self).keeps_real_time
        self._note_caller(may_be_sync=False)

    def close(self) -> None:
        self.background.stop()
        super().close()

    def branch(self, agent: str, count: int) -> list[GatedTransaction]:
        """Transactions to step by hand, of which one can commit. Its commit abandons the others."""
        require_count("count", count)
        require_name(agent, "an agent")
        return self._begin(agent, None).split(count)[1]

    def speculate(
        self, agent: str, works: Iterable[Work], *, score: Score | None = None, attempts: int = 5
    ) -> Any:
        """Runs each work in a branch, commits one and returns its result.

        The first to return wins; with `score`, the one whose result scores highest.
        """
        return complete(self._speculate(Blocking(self), agent, list(works), score, attempts))

    async def aspeculate(
        self, agent: str, works: Iterable[Work], *, score: Score | None = None, attempts: int = 5
    ) -> Any:
        return await self._speculate(Awaiting(self), agent, list(works), score, attempts)

    def recover(self, *, force: bool = False) -> list[Unfinished]:
        """Carries on wherever a worker died or gave up, and returns what is still unfinished.

        `force` does not wait for leases to run out. It aborts the open transactions of live workers too.
        """
        return complete(self._recover(Blocking(self), force))

    async def arecover(self, *, force: bool = False) -> list[Unfinished]:
        return await self._recover(Awaiting(self), force)

    def unfinished_effects(self) -> list[Unfinished]:
        """By epoch, and within a transaction in the order in which they are to be dealt with."""
        return self.outbox.all_unfinished()

    def resolve_effect(self, key: str, finding: Finding, *, result: Any = None) -> None:
        """Records what a person has found out or done. It calls no tool: `recover` does what follows.

        `result` is what an effect that happened would have returned, for its compensation or its key.
        """
        self.outbox.record_finding(key, finding, result)

    def _note_caller(self, may_be_sync: bool = True) -> None:
        if self._is_watched:
            self.background.start()
            self.background.note_caller(may_be_sync)

    def _run(self, *args: Any) -> Coroutine[Any, Any, Any]:
        self._note_caller()
        return super()._run(*args)

    def transaction(self, agent: str, *, queue: Iterable[str] = ()) -> Scope:
        self._note_caller()
        return super().transaction(agent, queue=queue)

    def _begin(self, agent: str, lease: Lease | None) -> GatedTransaction:
        self._note_caller(may_be_sync=False)  # this may be an executor's thread
        return GatedTransaction(self, agent, lease)

    def _unlogged(self) -> Iterable[Entry]:
        return [*super()._unlogged(), *self.outbox.stranded()]

    async def _speculate(
        self, mode: Mode, agent: str, works: list[Work], score: Score | None, attempts: int
    ) -> Any:
        require_name(agent, "an agent")
        require_count("len(works)", len(works))
        return await retry(self, mode, self._begin, agent, partial(speculate, mode, works, score), attempts)

    async def _retract(self, mode: Mode, id: int, force: bool = False) -> list[Operation]:
        """Undoes the effects of the operation and its dependents, and then retracts them."""
        taken = await self._unopposed(mode, partial(retraction.recall, self, id))
        await retraction.undo(self, mode, taken, force)
        return await super()._retract(mode, id)

    async def _recover(self, mode: Mode, force: bool) -> list[Unfinished]:
        self._note_caller()
        await recovery.recover(self, mode, force)
        for id in await mode.step(partial(retraction.begun, self.outbox)):
            await self._resume_retraction(id, mode, force)
        return await mode.step(self.unfinished_effects)

    async def _resume_retraction(self, id: int, mode: Mode, force: bool = False) -> None:
        with suppress(Unsettled, NotRetractable):  # it stays listed, or another worker has finished it
            await self._retract(mode, id, force)

    def _on_retract(self, taken: Sequence[Entry]) -> None:
        retraction.finish(self.outbox, list(taken))

    def _compactable(self, horizon: int) -> int:
        return self.outbox.forget_up_to(horizon)
