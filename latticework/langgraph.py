"""Record a LangGraph app as a trace, and guard its store and its tool calls. See docs/langgraph.md."""

try:
    from latticework.runtimes.langgraph.effects import effect
    from latticework.runtimes.langgraph.nodes import guarded
    from latticework.runtimes.langgraph.recorder import Recorder
    from latticework.runtimes.langgraph.store import GuardedStore
    from latticework.runtimes.langgraph.tools import ToolGuard
    from latticework.runtimes.langgraph.transcript import read_only
except ImportError as error:
    if not (error.name or "").startswith(("langgraph", "langchain", "pydantic")):
        raise
    raise ImportError(
        "latticework.langgraph needs langgraph 1.3 and langchain 1.7, or later: "
        f"pip install 'latticework[langgraph]' ({error})",
        name=error.name,
    ) from error

__all__ = ["GuardedStore", "Recorder", "ToolGuard", "effect", "guarded", "read_only"]
