"""`ToolGuard`: a model's tool calls take effect in issue order, once, and only as the model knew them."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.langgraph import transcript
from latticework.runtimes.langgraph.calls import Call, Handler
from latticework.runtimes.langgraph.foreign import either
from latticework.runtimes.langgraph.transcript import Tool, Tools
from latticework.runtimes.waiting.modes import Awaiting, Blocking, Mode, complete
from latticework.spec.errors import UsageError

LONGEST_PATIENCE = 86_400  # seconds


class ToolGuard(AgentMiddleware[Any, Any]):
    """Middleware for `create_agent`; for a graph of your own, see `tool_node` and `bind_tools`.

    `tools` returns all tools on offer now, if they change while the agent runs. `patience` is how many
    seconds a call waits for an earlier one that has not even started, before it raises `OutOfTurn`.

    Pins and reads are noted in each message's `response_metadata["latticework"]`, with digests in place of
    stored values. The starts and answers of an unfinished batch are pending writes of the checkpointer.
    """

    def __init__(
        self, tools: Tools | None = None, *, patience: float = 60.0, messages_key: str = "messages"
    ) -> None:
        transcript.require_tools(tools)
        if not 0 < patience <= LONGEST_PATIENCE:
            raise UsageError(f"`patience` is above 0 and at most {LONGEST_PATIENCE} seconds, not {patience}")
        self._offered, self._patience, self._messages_key = tools, patience, messages_key
        self._engine = Engine()  # keeps the time for its waits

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

        async def ask(mode: Mode, prompt: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            offered = list((transcript.by_name(self._offered()) if self._offered else fixed).values())
            chooser, shown = model.bind_tools(offered, **options) if offered else model, _signatures(offered)
            plan = await either(mode, chooser.invoke, chooser.ainvoke, prompt, config)
            _pin([plan], shown, prompt)
            return plan

        async def aask(prompt: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            return await ask(Awaiting(self._engine), prompt, config)

        return RunnableLambda(
            lambda prompt, config: complete(ask(Blocking(self._engine), prompt, config)),
            aask,
            name="pinned_model",
        )

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        return complete(self._ask(Blocking(self._engine), request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        return await self._ask(Awaiting(self._engine), request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return complete(self._call(Blocking(self._engine), request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return await self._call(Awaiting(self._engine), request, handler)

    async def _call(self, mode: Mode, request: ToolCallRequest, handler: Handler) -> Any:
        return await Call(request, self._offered, self._messages_key).answer(mode, handler, self._patience)

    async def _ask(self, mode: Mode, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        if self._offered:
            providers = [tool for tool in request.tools if isinstance(tool, dict)]  # the provider runs these
            request = request.override(tools=[*transcript.by_name(self._offered()).values(), *providers])
        shown = _signatures(request.tools)
        response: ModelResponse[Any] = await either(mode, handler, handler, request)
        _pin(response.result, shown, request.messages)
        return response


def _signatures(tools: Iterable[object]) -> dict[str, str]:
    return {tool.name: transcript.signed(tool) for tool in tools if isinstance(tool, BaseTool)}


def _pin(messages: Iterable[BaseMessage], shown: Mapping[str, str], prompt: object) -> None:
    for message in messages:
        if isinstance(message, AIMessage) and message.tool_calls:
            chosen = {call["name"] for call in message.tool_calls}
            transcript.add_note(message, tools=sorted(shown[name] for name in chosen & shown.keys()))
            known, sources = transcript.knowledge(prompt if isinstance(prompt, list) else [])
            if known:
                transcript.add_note(message, known=known, sources=sources)
