"""`ToolGuard`: a model's tool calls take effect in issue order, once, and only as the model knew them."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.calls import Call
from latticework.runtimes.langgraph.signals import anotified, notified
from latticework.runtimes.langgraph.transcript import Tool, Tools
from latticework.spec.errors import UsageError

LONGEST_PATIENCE = 86_400  # seconds


class ToolGuard(AgentMiddleware[Any, Any]):
    """Middleware for `create_agent`; for a graph of your own, see `tool_node` and `bind_tools`.

    `tools` returns all tools on offer now, if they change while the agent runs. `patience` is how many
    seconds a call waits for an earlier one that has not even started.
    """

    def __init__(
        self, tools: Tools | None = None, *, patience: float = 60.0, messages_key: str = "messages"
    ) -> None:
        transcript.require_tools(tools)
        if not 0 < patience <= LONGEST_PATIENCE:
            raise UsageError(f"`patience` is above 0 and at most {LONGEST_PATIENCE} seconds, not {patience}")
        self._offered, self._patience, self._messages_key = tools, patience, messages_key

    def tool_node(self, tools: Iterable[Tool] = (), **options: Any) -> ToolNode:
        """A `ToolNode` with both hooks. Given only the sync one, the async node would block its loop."""
        options = {"messages_key": self._messages_key, **options}
        return ToolNode(
            list(tools), wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options
        )

    def bind_tools(
        self, model: BaseChatModel, tools: Iterable[Tool] = (), **options: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """`model.bind_tools`, with each tool chosen pinned to the schema that the model was shown."""
        fixed = transcript.by_name(tools)

        def bound() -> tuple[Runnable[LanguageModelInput, AIMessage], dict[str, str]]:
            offered = list((transcript.by_name(self._offered()) if self._offered else fixed).values())
            return model.bind_tools(offered, **options) if offered else model, _signatures(offered)

        def ask(prompt: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            chooser, shown = bound()
            plan = chooser.invoke(prompt, config)
            _pin([plan], shown)
            return plan

        async def aask(prompt: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            chooser, shown = bound()
            plan = await chooser.ainvoke(prompt, config)
            _pin([plan], shown)
            return plan

        return RunnableLambda(ask, aask, name="pinned_model")

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        request = self._with_tools_on_offer(request)
        shown = _signatures(request.tools)
        response = handler(request)
        _pin(response.result, shown)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        request = self._with_tools_on_offer(request)
        shown = _signatures(request.tools)
        response = await handler(request)
        _pin(response.result, shown)
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        call = Call(request, self._offered, self._messages_key)
        gate, task = call.gate, call.task
        gate.enter(task, [] if gate.recalled else call.journal.read())
        if (result := call.earlier_answer()) is not None:
            return result
        may_wait = True
        while changed := gate.start(call.id, task, may_wait):
            may_wait = notified(changed, self._patience)
        try:
            entry = call.journal.write(call.id, _make(call, handler))
        except BaseException as error:
            gate.stop(call.id, task, error)
            raise
        gate.finish(entry)
        return entry["result"]

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        call = Call(request, self._offered, self._messages_key)
        gate, task = call.gate, call.task
        gate.enter(task, [] if gate.recalled else await call.journal.aread())
        if (result := call.earlier_answer()) is not None:
            return result
        may_wait = True
        while changed := gate.start(call.id, task, may_wait):
            may_wait = await anotified(changed, self._patience)
        try:
            entry = await call.journal.awrite(call.id, await _amake(call, handler))
        except BaseException as error:
            gate.stop(call.id, task, error)
            raise
        gate.finish(entry)
        return entry["result"]

    def _with_tools_on_offer(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if self._offered is None:
            return request
        providers = [tool for tool in request.tools if isinstance(tool, dict)]  # the provider runs these
        return request.override(tools=[*transcript.by_name(self._offered()).values(), *providers])


def _make(call: Call, handler: Callable[[ToolCallRequest], Any]) -> Any:
    request, result = call.admit(), None
    if isinstance(request, ToolMessage):
        return request
    if call.store and (refusal := call.store.run(call.check_premises(call.store))):
        return refusal
    with call.relying():
        result = handler(request)
    return call.conclude(result)


async def _amake(call: Call, handler: Callable[[ToolCallRequest], Awaitable[Any]]) -> Any:
    request, result = call.admit(), None
    if isinstance(request, ToolMessage):
        return request
    if call.store and (refusal := await call.store.arun(call.check_premises(call.store))):
        return refusal
    with call.relying():
        result = await handler(request)
    return call.conclude(result)


def _signatures(tools: Iterable[object]) -> dict[str, str]:
    return {tool.name: transcript.signed(tool) for tool in tools if isinstance(tool, BaseTool)}


def _pin(messages: Iterable[BaseMessage], shown: Mapping[str, str]) -> None:
    for message in messages:
        if isinstance(message, AIMessage) and message.tool_calls:
            chosen = {call["name"] for call in message.tool_calls}
            transcript.add_note(message, tools=sorted(shown[name] for name in chosen & shown.keys()))
