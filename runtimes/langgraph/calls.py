"""One tool call in its batch: whether it may be made, and what is noted on its answer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest

from latticework.runtimes.core import pins
from latticework.runtimes.errors import ToolChanged
from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.attempt import ATTEMPT
from latticework.runtimes.langgraph.gate import gate_for, waves
from latticework.runtimes.langgraph.internals import Task
from latticework.runtimes.langgraph.journal import Journal
from latticework.runtimes.langgraph.premises import PREMISES, Premises, StalePremise
from latticework.runtimes.langgraph.store import GuardedStore, Steps
from latticework.runtimes.langgraph.transcript import Tools, is_read_only, note_on
from latticework.runtimes.recording.values import digest
from latticework.runtimes.records import Version, Versions
from latticework.spec.errors import UsageError


class Call:
    def __init__(self, request: ToolCallRequest, tools: Tools | None, messages_key: str) -> None:
        self.id, self.name = str(request.tool_call["id"]), request.tool_call["name"]
        self._request, self._tools = request, tools
        self.task = _task_of(request)
        self.store = self.task.store if isinstance(self.task.store, GuardedStore) else None
        self._premises: Premises | None = None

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
        self.gate = gate_for(self.task, batch, waves(pending))
        self.journal = Journal(self.task.checkpointer if len(pending) > 1 else None, self.task, batch)

    def earlier_answer(self) -> Any:
        return self._result_of(self.id)

    def admit(self) -> ToolCallRequest | ToolMessage:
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

    def check_premises(self, store: GuardedStore) -> Steps[ToolMessage | None]:
        """Before the tool runs, since its effects outside the store cannot be taken back."""
        if self.id in self._reading:
            self._premises = Premises(store)
            return None
        known, sources = _knowledge(self._before)
        current = yield from store.versions(known.keys())
        siblings = {
            cell: seen for _, each in self._earlier() for cell, seen in _noted(each, "writes").items()
        }
        premises = Premises(
            store, _versions(known, store, current), sources, _versions(siblings, store, current)
        )
        try:
            premises.require_fresh(premises.relied_on((), ()), (), current)
        except StalePremise as stale:
            return self._refusal(str(stale))
        self._premises = premises
        return None

    @contextmanager
    def relying(self) -> Iterator[None]:
        """Puts made in here are checked against the premises. A refused one is reported by `conclude`."""
        token = PREMISES.set(self._premises)
        try:
            yield
        except StalePremise:
            if not (self._premises and self._premises.refusal):
                raise
        finally:
            PREMISES.reset(token)

    def conclude(self, result: Any) -> Any:
        premises, answer = self._premises, transcript.answer_to(self.id, result)
        if premises is None or self.store is None:
            return result
        if premises.refusal and (result is None or (answer and answer.status == "error")):
            result = answer = self._refusal(str(premises.refusal), "Stopped at a write to the store.")
        learnt = premises.reads if self.id in self._reading and answer and answer.status != "error" else {}
        if answer and (learnt or premises.writes):
            reads, writes = _note(learnt, self.store), _note(premises.writes, self.store)
            transcript.add_note(answer, reads=reads, writes=writes)
        return result

    def _offered(self) -> dict[str, BaseTool]:
        if self._tools:
            return transcript.by_name(self._tools())
        added = [self._request.tool] if self._request.tool else []  # by middleware, if the node lacks it
        return transcript.by_name([*self._request.runtime.tools, *added])

    def _result_of(self, id: str) -> Any:
        """From the transcript, or from this step, perhaps before it was interrupted or tried again."""
        entry = self.gate.answered.get(id)
        return entry["result"] if entry else self._given.get(id)

    def _earlier(self) -> Iterator[tuple[str, ToolMessage]]:
        for id in self._names:
            if id == self.id:
                return
            if answer := transcript.answer_to(id, self._result_of(id)):
                yield id, answer

    def _refusal(self, reason: str, outcome: str = "Not run.") -> ToolMessage:
        message = ToolMessage(f"{outcome} {reason}", name=self.name, tool_call_id=self.id, status="error")
        transcript.add_note(message, refused=True)
        return message


def _task_of(request: ToolCallRequest) -> Task:
    task, attempt = Task.of(request.runtime.config), ATTEMPT.get()
    if task is None:
        raise UsageError("a ToolGuard works only in a running graph")
    if attempt and attempt.task == task.info.task_id:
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


Noted = dict[str, list[Any]]  # for each cell: a digest of its value, its count of changes, and who counted


def _note(versions: Versions, store: GuardedStore) -> Noted:
    return {cell: [version.value, version.changes, store.epoch] for cell, version in versions.items()}


def _noted(answer: ToolMessage, kind: str) -> Noted:
    return dict(note_on(answer).get(kind, {}))


def _knowledge(messages: Sequence[Any]) -> tuple[Noted, dict[str, str]]:
    """What the model has read since the user last spoke, with its own writes, and which tool read each."""
    start = max((i for i, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    known: Noted = {}
    sources: dict[str, str] = {}
    for answer in transcript.answers_in(list(messages[start:])):
        known |= _noted(answer, "reads")
        sources |= dict.fromkeys(_noted(answer, "reads"), str(answer.name))
        known |= {cell: seen for cell, seen in _noted(answer, "writes").items() if cell in known}
    return known, sources


def _versions(noted: Noted, store: GuardedStore, current: Mapping[str, Version]) -> dict[str, Version]:
    """After a restart the counts are lost, and only the values can be compared."""
    versions = {}
    for cell in sorted(noted.keys() & current.keys()):
        value, changes, epoch = noted[cell]
        if epoch != store.epoch:
            changes = current[cell].changes - (value != current[cell].value)
        versions[cell] = Version(value, changes=changes)
    return versions
