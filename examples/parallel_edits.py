"""One agent issues two edits of one file at once. Both report success, and one is lost."""

from langchain.agents import create_agent
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore
from showcase import ScriptedModel, show

from latticework.langgraph import ToolGuard

FILES = ("files",)
EDITS = [("edit", {"old": "port=80", "new": "port=443"}), ("edit", {"old": "tls=off", "new": "tls=on"})]


def edit(old: str, new: str) -> str:
    """Replace some text in the configuration."""
    text = get_store().get(FILES, "config").value["text"]
    get_store().put(FILES, "config", {"text": text.replace(old, new)})
    return "Edited."


def scenario(fixed: bool) -> str:
    model = ScriptedModel(reply=lambda messages: EDITS if len(messages) == 1 else "Done.")
    middleware = [ToolGuard()] if fixed else []  # the fix
    agent = create_agent(model, [edit], middleware=middleware, store=InMemoryStore())

    agent.store.put(FILES, "config", {"text": "port=80 tls=off"})
    agent.invoke({"messages": "Serve over TLS."})
    return f"the file reads {agent.store.get(FILES, 'config').value['text']!r}."


if __name__ == "__main__":
    show(__doc__, scenario, ignore=["A6"])  # the order of the edits is not the trouble
