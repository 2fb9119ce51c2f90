"""One agent issues two edits of one file at once. Both report success, and one is lost."""

import threading

from langchain.agents import create_agent
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore
from showcase import ScriptedModel, show

from latticework.langgraph import Recorder, ToolGuard

FILES = ("files",)
EDITS = [("edit", {"old": "port=80", "new": "port=443"}), ("edit", {"old": "tls=off", "new": "tls=on"})]


def run(recorder: Recorder, fixed: bool) -> str:
    second_has_read, first_has_written = threading.Event(), threading.Event()

    def edit(old: str, new: str) -> str:
        """Replace some text in the configuration."""
        text = get_store().get(FILES, "config").value["text"]
        if old == "port=80":  # the first edit is slow enough for the second to start, if it may
            second_has_read.wait(0.5)
        else:
            second_has_read.set()
            first_has_written.wait()
        get_store().put(FILES, "config", {"text": text.replace(old, new)})
        first_has_written.set()
        return "Edited."

    model = ScriptedModel(reply=lambda messages: EDITS if len(messages) == 1 else "Done.")
    middleware = [ToolGuard()] if fixed else []  # the fix
    agent = recorder.watch(create_agent(model, [edit], middleware=middleware, store=InMemoryStore()))

    agent.store.put(FILES, "config", {"text": "port=80 tls=off"})
    agent.invoke({"messages": "Serve over TLS."})
    return f"the file reads {agent.store.get(FILES, 'config').value['text']!r}."


if __name__ == "__main__":
    show(__doc__, run)
