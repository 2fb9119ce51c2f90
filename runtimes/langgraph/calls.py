"""One tool call in its batch: whether it may be made, and what is noted on its answer."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt.tool_node import ToolCallRequest

from latticework.runtimes.adapters.effects import CallTransaction
from latticework.runtimes.adapters.guard import RUNNING, Guard, GuardedTransaction, running
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.premises import Premises, StalePremise, in_force
from latticework.runtimes.adapters.reading import Reader
from latticework.runtimes.core import pins
from latticework.runtimes.errors import ToolChanged
from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.effects import ON_A_KEY
from latticework.runtimes.langgraph.foreign import either
from latticework.runtimes.langgraph.gate import gate_for
from latticework.runtimes.langgraph.internals import Task
from latticework.runtimes.langgraph.journal import Journal
from latticework.runtimes.langgraph.runs import next_subgraph_has_begun
from latticework.runtimes.langgraph.store import guarding, join, lent
from latticework.runtimes.langgraph.transcript import Noted, Tools, is_read_only, note_on
from latticework.runtimes.recording.values import digest
from latticework.runtimes.records import Version, Versions
from latticework.runtimes.waiting.modes import Awaiting, Mode
from latticework.spec.errors import UsageError

Handler = Callable[[Any], Any]  # does what a request asks, sync or async
_GUARD = Guard("L1", attempts=100, backoff=0.02)  # only the wait before a call is ever repeated


class Call:
    def __init__(self, request: ToolCallRequest, tools: Tools | None, messages_key: str) -> None:
        self.id, self.name = str(request.tool_call["id"]), request.tool_call["name"]
        self._request, self._tools = request, tools
        self._task = _task_of(request)

        messages = transcript.messages_in(request.state, messages_key)
        place = _place_of_plan(self.id, messages, messages_key)
        self._plan, self._before = messages[place], messages[:place]
        self._given = {answer.tool_call_id: answer for answer in transcript.answers_in(messages[place:])}
        self._names = {str(call["id"]): call["name"] for call in self._plan.tool_calls}
        offered = self._offered()
        self._reading = {id for id, name in self._names.items() if is_read_only(offered.get(name))}

        # Some models number their calls from 0 every time, so the ids alone do not name a batch.
        batch = digest([place, self._plan.id, self._plan.tool_calls])
        pending = [(id, id in self._reading) for id in self._names if id not in self._given]
        self._gate = gate_for(self._task, batch, pending)
        is_kept = len(pending) > 1 or self.id not in self._reading
        saver, plan = self._task.checkpointer if is_kept else None, self._plan.id or place
        digests = {
            str(call["id"]): digest([plan, call["name"], call["args"]]) for call in self._plan.tool_calls
        }
        self._journal = Journal(saver, self._task, batch, digests, partial(_has, self._plan, messages_key))

    async def answer(self, mode: Mode, handler: Handler, patience: float) -> Any:
        """Makes the call in its turn, unless it has been answered already."""
        gate, task = self._gate, self._task
        gate.enter(task, None if gate.recalled else await self._journal.read(mode))
        if (result := self._result_of(self.id)) is not None:
            return result
        await gate.await_turn(mode, self.id, task, patience)
        try:
            entry = await self._journal.write(mode, self.id, await self._make_on_record(mode, handler))
        except BaseException as error:
            gate.stop(self.id, task, error)
            raise
        gate.finish(entry)
        return entry["result"]

    async def _make_on_record(self, mode: Mode, handler: Handler) -> Any:
        """An effect is marked as it starts, and again if it raises or shows a key. A crash leaves one."""
        if self.id in self._reading:
            return await self._make(mode, handler)
        if self._is_under_way() and not await next_subgraph_has_begun(mode, self._task):
            return self._error(
                "This call was started and then cut off, so it may have taken effect. "
                "Find out before you make it again."
            )
        await self._mark(mode, is_under_way=True)
        token = ON_A_KEY.set(self._mark)
        try:
            return await self._make(mode, handler)
        except Exception:
            await self._mark(mode)
            raise
        finally:
            ON_A_KEY.reset(token)

    def _is_under_way(self) -> bool:
        return self._gate.marks[self.id] % 2 == 1

    async def _mark(self, mode: Mode, is_under_way: bool = False) -> None:
        if is_under_way != self._is_under_way():
            self._gate.marks[self.id] += 1
            await self._journal.mark(mode, self.id, self._gate.marks[self.id])

    async def _make(self, mode: Mode, handler: Handler) -> Any:
        request, store = self._admit(), self._task.store
        if isinstance(request, ToolMessage):
            return request
        if store is None:
            return await either(mode, handler, handler, request)
        mirror = await guarding(mode, store)
        mode = type(mode)(mirror)
        if isinstance(mode, Awaiting) and self.id not in self._reading:
            request = _in_a_thread_of_its_own(mode, request)

        def tool() -> Awaitable[Any]:
            return either(mode, handler, handler, replace(request, runtime=lent(request.runtime, store)))

        try:
            premises = await self._premises(mode, mirror)
            with in_force(premises):
                result = await self._run(mode, mirror, tool)
        except StalePremise as stale:
            return self._refusal(str(stale))
        return self._conclude(result, premises)

    async def _run(self, mode: Mode, mirror: Mirror, tool: Callable[[], Awaitable[Any]]) -> Any:
        """A call that is not read-only is an effect, and its start is the point of no return."""
        outer, is_effect = running(), self.id not in self._reading

        async def work(tx: GuardedTransaction) -> Any:
            if is_effect:
                if tx.standpoint is None:
                    await join(mode, tx, mirror)
                await tx.before_an_effect(mode)
                tx.called(self.name)
            return await tool()

        if isinstance(outer, CallTransaction) and outer.takes_in(is_own_code=False):
            return await outer.as_one(mode, partial(work, outer), keeps_puts=False)
        if outer and outer.keeps_puts:
            return await work(outer)
        if is_effect:
            return await _GUARD.run(mirror, mode, self.name, self._task, work, CallTransaction)
        token = RUNNING.set(None)
        try:
            return await tool()
        finally:
            RUNNING.reset(token)

    def _admit(self) -> ToolCallRequest | ToolMessage:
        """The request with the tool as it is now, or the refusal that the model gets instead."""
        offered = self._offered()
        tool = offered.get(self.name)
        pin = pins.find(self.name, note_on(self._plan).get("tools", ()))
        gone = pins.refuse([pin], [transcript.signed(tool)] if tool else []) if pin else None
        if gone or (tool is None and self._tools):
            reason = gone or ToolChanged(self.name, None)
            return self._refusal(f"{reason} On offer now: {', '.join(offered) or 'nothing'}.")
        if self.id in self._reading and not is_read_only(tool):
            return self._refusal(f"{self.name} is no longer read-only. Make the call again.")
        for id, answer in self._earlier():
            if answer.status == "error" and id not in self._reading and self.id not in self._reading:
                return self._refusal(
                    f"It was issued after {self._names[id]} (call {id}), which failed. "
                    "Deal with that, then make this call again if it is still needed."
                )
        return self._request.override(tool=tool) if tool else self._request

    async def _premises(self, mode: Mode, mirror: Mirror) -> Premises:
        """They are checked before the tool runs, since its effects outside the store cannot be taken back."""
        known, sources = ({}, {}) if self.id in self._reading else transcript.knowledge(self._before)
        if not known:
            return Premises(mirror, self.id in self._reading)
        current = await (await mode.step(partial(Reader, mirror, self.name))).versions(mode, known)
        siblings = {
            cell: seen for _, each in self._earlier() for cell, seen in _noted(each, "writes").items()
        }
        premises = Premises(
            mirror, False, _versions(known, mirror, current), sources, _versions(siblings, mirror, current)
        )
        premises.require_fresh(premises.relied_on((), ()), current)
        return premises

    def _conclude(self, result: Any, premises: Premises) -> Any:
        answer, mirror = transcript.answer_to(self.id, result), premises.mirror
        if premises.withheld:
            if answer is None:
                raise premises.withheld[0]
            reasons = " ".join(dict.fromkeys(map(str, premises.withheld)))
            answer.content = f"The call ran, but a put was not stored. {reasons} It answered: {answer.text}"
            answer.status = "error"
        learnt = premises.reads if self.id in self._reading and answer and answer.status != "error" else {}
        if answer and (learnt or premises.writes):
            transcript.add_note(answer, reads=_note(learnt, mirror), writes=_note(premises.writes, mirror))
        return result

    def _offered(self) -> dict[str, BaseTool]:
        if self._tools:
            return transcript.by_name(self._tools())
        added = [self._request.tool] if self._request.tool else []  # by middleware, if the node lacks it
        return transcript.by_name([*self._request.runtime.tools, *added])

    def _result_of(self, id: str) -> Any:
        """From the transcript, or from this step, perhaps before it was interrupted or tried again."""
        entry = self._gate.answered.get(id)
        return entry["result"] if entry else self._given.get(id, self._gate.inherited.get(id))

    def _earlier(self) -> Iterator[tuple[str, ToolMessage]]:
        for id in self._names:
            if id == self.id:
                return
            if answer := transcript.answer_to(id, self._result_of(id)):
                yield id, answer

    def _refusal(self, reason: str) -> ToolMessage:
        return self._error(f"Not run. {reason}")

    def _error(self, text: str) -> ToolMessage:
        message = ToolMessage(text, name=self.name, tool_call_id=self.id, status="error")
        transcript.add_note(message, refused=True)
        return message


def _task_of(request: ToolCallRequest) -> Task:
    task, attempt = Task.of(request.runtime.config), RUNNING.get()
    if task is None:
        raise UsageError("a ToolGuard works only in a running graph")
    if attempt and attempt.keeps_puts and task.is_same(attempt.place):
        raise UsageError(
            "a ToolGuard makes each call once, so a guarded node cannot run its ToolNode again; "
            "put @guarded on the tools instead"
        )
    return task


def _place_of_plan(id: str, messages: Sequence[Any], key: str) -> int:
    place = max((i for i, message in enumerate(messages) if isinstance(message, AIMessage)), default=None)
    ids = [] if place is None else [str(call["id"]) for call in messages[place].tool_calls]
    if place is None or id not in ids:
        raise UsageError(
            f"tool call {id} is not in the last AI message under `{key}` in the state, so its place in "
            "the batch is unknown; check the ToolGuard's `messages_key`"
        )
    if len(set(ids)) < len(ids):
        raise UsageError(f"the calls of a batch cannot be told apart by their ids: {', '.join(ids)}")
    return place


def _has(plan: AIMessage, key: str, state: Mapping[str, Any]) -> bool:
    ids = (getattr(message, "id", None) for message in reversed(transcript.messages_in(state, key)))
    return plan.id is not None and plan.id in ids


def _in_a_thread_of_its_own(mode: Mode, request: ToolCallRequest) -> ToolCallRequest:
    """A sync tool cannot be cancelled, and calls that wait for it may have filled the loop's executor."""
    tool = request.tool
    if not isinstance(tool, StructuredTool) or tool.coroutine or not (function := tool.func):
        return request

    @wraps(function)
    async def apart(*args: Any, **kwargs: Any) -> Any:
        tx = running()
        return await mode.call_tool(partial(function, *args, **kwargs), tx.token if tx else "")

    return request.override(tool=tool.model_copy(update={"coroutine": apart}))


def _note(versions: Versions, mirror: Mirror) -> Noted:
    return {cell: [version.value, version.changes, mirror.epoch] for cell, version in versions.items()}


def _noted(answer: ToolMessage, kind: str) -> Noted:
    return dict(note_on(answer).get(kind, {}))


def _versions(noted: Noted, mirror: Mirror, current: Mapping[str, Version]) -> dict[str, Version]:
    """After a restart the counts are lost, and only the values can be compared."""
    versions = {}
    for cell in sorted(noted.keys() & current.keys()):
        value, changes, epoch = noted[cell]
        if epoch != mirror.epoch:
            changes = current[cell].changes - (value != current[cell].value)
        versions[cell] = Version(value, changes=changes)
    return versions
