"""`gated`: L4, and effects that happen once if their operation commits, and are undone or dropped if not."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from latticework.runtimes.core import pins
from latticework.runtimes.errors import Conflict, NotRetractable
from latticework.runtimes.gated import branches, recovery, retraction
from latticework.runtimes.gated.branches import Race, Score, Work
from latticework.runtimes.gated.errors import Unsettled
from latticework.runtimes.gated.ledger import Finding, Kind, Unfinished
from latticework.runtimes.gated.outbox import Outbox
from latticework.runtimes.gated.pace import Awaiting, Blocking, Pace, complete
from latticework.runtimes.gated.tools import Refusals, Resources, Tool, require_sound, resource_names
from latticework.runtimes.gated.transaction import GatedTransaction
from latticework.runtimes.records import Entry
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.values import encode, require_name
from latticework.runtimes.waiting import backoff_pause
from latticework.spec.errors import UsageError
from latticework.spec.operation import Operation


class GatedRuntime(Runtime):
    """`tries` is how often one call of a tool or a compensation is tried before it is reported."""

    transaction_class = GatedTransaction

    def __init__(
        self, level: str = "gated", url: str | None = None, *, tries: int = 5, **options: Any
    ) -> None:
        if level != "gated":
            raise UsageError(f"a GatedRuntime is `gated`; for `{level}`, use Runtime")
        _require_count("tries", tries)
        super().__init__(level, url, **options)
        self.tries = tries
        self.outbox = Outbox(self.store, self.clock)
        self._declared: dict[str, Tool] = {}

    def declare(
        self,
        name: str,
        function: Callable[..., Any],
        kind: Kind,
        *,
        undo: Callable[..., Any] | None = None,
        resources: Resources = (),
        deduplicates: bool = False,
        refusals: Refusals = (),
        signature: Any = None,
    ) -> str:
        """Offers a tool, says how its effects are to be handled, and returns its `name@signature`.

        `deduplicates`: the receiver applies a key once, so a call whose outcome is unknown can be repeated.
        `refusals`: the errors which mean that a call did nothing. After any other, it may have.
        """
        touched = resources if callable(resources) else resource_names(resources)
        tool = Tool(name, function, kind, undo, touched, deduplicates, refusals)
        require_sound(tool)
        with self.store.atomic():  # so that no thread sees it on offer and undeclared
            pinned = self.tools.offer(name, function, signature=signature)
            self._declared[pinned] = tool
        return pinned

    def tool(self, pinned: str) -> Tool:
        function = self.tools.function(pinned)
        declared = self._declared.get(pinned)
        return (
            declared if declared and declared.function is function else Tool(pins.name_of(pinned), function)
        )

    def branch(self, agent: str, count: int) -> list[GatedTransaction]:
        """Transactions to step by hand, of which one can commit. Its commit abandons the others."""
        _require_count("count", count)
        return list(self._race(agent, count).branches)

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

    def retract(self, id: int) -> list[Operation]:
        """Undoes the effects of the operation and its dependents, and then retracts them."""
        return complete(self._retract(Blocking(self), id))

    async def aretract(self, id: int) -> list[Operation]:
        return await self._retract(Awaiting(self), id)

    def recover(self, *, force: bool = False) -> list[Unfinished]:
        """Carries on wherever a worker died or gave up, and returns what is still unfinished.

        `force` does not wait for leases to run out. It aborts the open transactions of live workers too.
        """
        return complete(self._recover(Blocking(self), force))

    async def arecover(self, *, force: bool = False) -> list[Unfinished]:
        return await self._recover(Awaiting(self), force)

    def unfinished_effects(self) -> list[Unfinished]:
        """By epoch, and within a transaction in the order in which they are to be dealt with."""
        return [effect for ledger in self.outbox.ledgers() for effect in self.outbox.unfinished(ledger)]

    def resolve_effect(self, key: str, finding: Finding, *, result: Any = None) -> None:
        """Records what a person has found out or done. It calls no tool: `recover` does what follows.

        `result` is what an effect that happened would have returned, if its compensation needs that.
        """
        require_name(key, "an effect")
        with self.store.atomic():
            ledger = self.outbox.resolve(key, finding, None if result is None else encode(result))
            self.outbox.tidy(ledger.token)

    def _race(self, agent: str, count: int) -> Race:
        require_name(agent, "an agent")
        race = Race()
        for _ in range(count):
            race.enter(GatedTransaction(self, agent))
        return race

    async def _speculate(
        self, pace: Pace, agent: str, works: list[Work], score: Score | None, attempts: int
    ) -> Any:
        _require_count("attempts", attempts)
        _require_count("len(works)", len(works))
        attempt, conflict = 1, None
        while True:
            race = await pace.step(partial(self._race, agent, len(works)))
            for branch in race.branches:
                branch.attempt, branch.conflict = attempt, conflict
            try:
                return await branches.run(race, pace, works, score)
            except Conflict as error:
                if error.attempts or (race.winner and race.winner.status == "committed"):
                    raise
                if attempt == attempts:
                    error.attempts = attempts
                    raise
                conflict = error
            await pace.pause(backoff_pause(self.backoff, attempt))
            attempt += 1

    async def _retract(self, pace: Pace, id: int, force: bool = False) -> list[Operation]:
        await retraction.undo(self, pace, id, force)
        return await pace.step(partial(Runtime.retract, self, id))

    async def _recover(self, pace: Pace, force: bool) -> list[Unfinished]:
        await recovery.recover(self, pace, force)
        for id in await pace.step(partial(retraction.begun, self.outbox)):
            with suppress(Unsettled, NotRetractable):  # it is listed below, or another worker has finished it
                await self._retract(pace, id, force)
        return await pace.step(self.unfinished_effects)

    def _on_retract(self, taken: Sequence[Entry]) -> None:
        retraction.finish(self.outbox, list(taken))

    def _compactable(self, horizon: int) -> int:
        return self.outbox.forget_up_to(horizon)


def _require_count(name: str, count: int) -> None:
    if type(count) is not int or count < 1:
        raise UsageError(f"`{name}` is a whole number from 1 up, not {count!r}")
