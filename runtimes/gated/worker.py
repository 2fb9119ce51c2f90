"""The owner of one ledger, who makes its calls: write that a call is coming, call, write the answer.

Safety does not rest on clocks. A lease only says when another worker may take over, and from then on the
first one can start nothing.
"""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from latticework.runtimes.engine import nesting
from latticework.runtimes.engine.keying import Refusals
from latticework.runtimes.errors import LeaseExpired, StoreError
from latticework.runtimes.gated import core
from latticework.runtimes.gated.engine import GatedEngine
from latticework.runtimes.gated.errors import Unsettled
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.tools import Tool
from latticework.runtimes.tokens import new_token
from latticework.runtimes.unfinished import Unfinished, as_json, told
from latticework.runtimes.values import decode
from latticework.runtimes.waiting import backoff_pause
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace


@dataclass(frozen=True)
class Call:
    move: core.Move
    position: int
    function: Callable[[], Any]
    first: bool = False  # no earlier call about this effect can have arrived
    refusals: Refusals = ()
    is_tool: bool = True  # and not a bare callable


class Worker:
    def __init__(self, engine: GatedEngine, token: str) -> None:
        self.token, self.name = token, new_token()
        self.results: dict[int, Any] = {}  # by position
        self.failures = 0  # of the effect in turn
        self.error: Exception | None = None  # the last of them
        self.settled = False
        self.id: int | None = None  # in the history, once settled
        self.durable: Ledger | None = None  # as the store last took it, for when the store cannot be asked
        self._saved: Ledger | None = None
        self._unmade: Call | None = None  # on record, and not yet made
        self._engine, self._outbox, self._store = engine, engine.outbox, engine.store

    def adopt(self, ledger: Ledger) -> None:
        self.save(replace(core.stopped(ledger), adopted=True))

    def take_back(self, even_in_doubt: bool = True) -> None:
        """Takes up its ledger again, if an interruption has parked it."""
        ledger = self._outbox.load(self.token)
        if ledger and not ledger.owner and (even_in_doubt or not core.doubtful(ledger)):
            with self._store.atomic():
                if self._outbox.load(self.token) == ledger:
                    self.save(ledger)

    def owned(self) -> Ledger | None:
        ledger = self._outbox.load(self.token)
        return ledger if ledger and ledger.owner == self.name else None

    def require(self) -> Ledger:
        ledger = self.owned()
        if ledger is None or ledger.phase != "open":
            raise LeaseExpired(
                f"Your attempt was interrupted, or did nothing for {self._engine.lease:g} s. "
                "Its effects are being undone. Start again."
            )
        return ledger

    def save(self, ledger: Ledger) -> None:
        """Each step starts the lease afresh."""
        deadline = self._engine.clock() + self._engine.lease
        self._saved = replace(ledger, owner=self.name, deadline=deadline)
        self._outbox.save(self._saved)

    def turn_back(self, read_time: int) -> None:
        """Decides on an abort. The attempt may have read again since its last effect."""
        with self._store.atomic():
            if ledger := self.owned():
                self.save(replace(core.stopped(ledger), read_time=read_time))
                self.failures = 0

    def park(self) -> None:
        with self._store.atomic():
            if ledger := self.owned():
                self._outbox.park(ledger)

    def start(self) -> Call | None:
        """The next call, once it is on record. With none to make, settles, parks, or returns to the agent."""
        with self._store.atomic():
            ledger = self.owned()
            if ledger is None:
                return None
            move, item = core.next_move(ledger)
            if move == "settle":
                self.id, self.settled = self._outbox.settle(ledger), True
                return None
            if item and move != "stop":
                if core.is_given_up(item, self.failures, self._engine.tries):
                    self._give_up(ledger, item)
                    return None
                try:
                    call = self._call(ledger, move, item)
                except UsageError as lack:
                    self._outbox.park(core.after_failure(ledger, item, str(lack), never_arrived=False))
                    return None
                self.save(core.changed(ledger, item, status="unsure") if move == "send" else ledger)
                self._unmade = call
                return call
            if ledger.phase != "open":
                self._outbox.park(ledger)
            return None

    def succeeded(self, call: Call, result: Any) -> None:
        self.failures, self.error = 0, None
        if call.move == "send":
            self.results[call.position] = result
        with self._store.atomic():
            ledger = self._outbox.load(self.token)
            if ledger and (item := core.item_at(ledger, call.position)):
                kept = as_json(result) if item.undoable or item.key else None
                self._outbox.record(core.after_success(ledger, item, call.move, kept))
                if not ledger.owner:  # the answer has come after the ledger was parked
                    self._outbox.tidy(self.token)

    def failed(self, call: Call, error: Exception) -> None:
        self.failures, self.error = self.failures + 1, error
        self._record_failure(call, told(error), refused=isinstance(error, call.refusals))

    async def work(self, mode: Mode) -> None:
        """Makes calls for as long as there are any to make. If it is interrupted, the ledger is parked."""
        self._engine.working.add(self.name)
        try:
            call = await mode.step(self.start)
            while call:
                self.durable = self._saved
                await mode.checkpoint()
                self._unmade = None
                try:
                    result = await self._make(call, mode)
                except Exception as error:
                    await mode.step(partial(self.failed, call, error))
                    if self.failures < self._engine.tries:
                        await mode.pause(backoff_pause(self._engine.backoff, self.failures))
                    call = await mode.step(self.start)
                else:
                    call = await mode.step(partial(self._go_on, call, result))
        except BaseException:
            await self.let_go(mode)
            raise
        finally:
            self._engine.working.discard(self.name)

    async def let_go(self, mode: Mode) -> None:
        with suppress(StoreError):  # then the end of the lease does the same
            if unmade := self._unmade:  # there is no need to leave it in doubt
                self._unmade = None
                await mode.step(partial(self._record_failure, unmade, "", refused=True))
            await mode.step(self.park)

    def trouble(self) -> Unsettled | None:
        ledger = None if self.settled else self._outbox.load(self.token)
        if ledger is None:
            return None
        trouble = Unsettled(ledger.id, self._outbox.unfinished(ledger))
        trouble.__cause__, trouble.__suppress_context__ = self.error, False
        return trouble

    def last_known(self, id: int | None) -> list[Unfinished]:
        """What was left to do when the store last answered. `id` is None if the transaction is aborting."""
        if self.durable is None:
            return []
        ledger = replace(self.durable, phase="committed" if id else "aborting", id=id)
        return list(core.unfinished(ledger, attended=False))

    async def _make(self, call: Call, mode: Mode) -> Any:
        """Once the outcome is decided, no agent acts on the answer, whoever's work the call is made in."""
        is_for_its_agent = self.durable is not None and self.durable.phase == "open"
        with nullcontext() if is_for_its_agent else nesting.apart():
            result = await mode.call_tool(call.function, self.token) if call.is_tool else call.function()
            return await mode.awaited(result)

    def _go_on(self, call: Call, result: Any) -> Call | None:
        with self._store.atomic():  # one write to disk for both
            self.succeeded(call, result)
            return self.start()

    def _record_failure(self, call: Call, error: str, refused: bool) -> None:
        with self._store.atomic():
            if (ledger := self.owned()) and (item := core.item_at(ledger, call.position)):
                never_arrived = refused and call.first and item.status == "unsure"
                self.save(core.after_failure(ledger, item, error, never_arrived))

    def _give_up(self, ledger: Ledger, item: Item) -> None:
        """An agent is told of the failure and may go on without the effect. After it, only a person can."""
        if ledger.phase != "open":
            self._outbox.park(ledger)
        elif item.status == "held":
            self.save(core.changed(ledger, item, status="dropped"))
            self.failures = 0

    def _call(self, ledger: Ledger, move: core.Move, item: Item) -> Call:
        key, (args, kwargs) = ledger.key(item), decode(item.arguments)
        if item.tool is None and key not in self._outbox.callables:
            raise UsageError("a bare callable can be run only by the process that issued it")
        tool = self._engine.tool(item.tool) if item.tool else Tool(item.name, self._outbox.callables[key])
        if move == "send":
            sending, first = tool.sending(args, kwargs, key), item.status == "held"
            return Call(move, item.position, sending, first, tool.refusals, item.tool is not None)
        if tool.undo is None:
            raise UsageError(f"this process has declared no `undo` for {item.tool}")
        if item.result is None and item.position not in self.results and tool.undo_needs_result:
            raise UsageError("its `undo` needs a result, and none is on record")
        result = decode(item.result) if item.result else self.results.get(item.position)
        return Call(move, item.position, tool.undoing(args, kwargs, key, result))
