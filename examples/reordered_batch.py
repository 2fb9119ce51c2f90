"""The model says: back up, migrate, announce. The transcript agrees, and the world sees another order."""

import asyncio

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from showcase import ScriptedModel, show

from latticework.langgraph import ToolGuard


def scenario(fixed: bool) -> str:
    world = []

    async def take(step: str) -> str:
        await asyncio.sleep(1)
        world.append(step)
        return step

    async def back_up() -> str:
        """Back the database up."""
        return await take("back up")

    async def migrate() -> str:
        """Migrate the database."""
        return await take("migrate")

    async def announce() -> str:
        """Tell everyone that it is done."""
        return await take("announce")

    tools = [back_up, migrate, announce]
    model = ScriptedModel(reply=lambda messages: [(tool.__name__, {}) for tool in tools])
    graph = StateGraph(MessagesState)
    graph.add_node("plan", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolGuard().tool_node(tools) if fixed else ToolNode(tools))  # the fix
    graph.add_edge(START, "plan").add_edge("plan", "tools")

    state = asyncio.run(graph.compile().ainvoke({"messages": "Upgrade the database."}))
    transcript = [message.text for message in state["messages"][2:]]
    return f"the transcript shows {transcript}, and the world saw {world}."


if __name__ == "__main__":
    show(__doc__, scenario)
