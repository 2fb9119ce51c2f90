"""What the LangGraph examples share: a model that follows a script, and the telling of each story."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langsmith import configure

from latticework import assert_clean, cli
from latticework.langgraph import Recorder

configure(enabled=False)  # nothing leaves this machine, whatever the environment says

Call = tuple[str, dict[str, Any]]


class ScriptedModel(BaseChatModel):
    """`reply` is given the messages, and returns either text or a list of (tool, arguments)."""

    reply: Callable[[list[BaseMessage]], str | list[Call]]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        reply = self.reply(messages)
        if isinstance(reply, str):
            return ChatResult(generations=[ChatGeneration(message=AIMessage(reply))])
        turn = sum(isinstance(message, AIMessage) for message in messages)
        calls = [{"name": name, "args": args, "id": f"{turn}.{i}"} for i, (name, args) in enumerate(reply)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def meanwhile(work: Callable[[], object]) -> None:
    """Somebody else does this, start to finish, so that the race has the same outcome on every run."""
    with ThreadPoolExecutor(1) as elsewhere:
        elsewhere.submit(work).result()


def show(story: str | None, run: Callable[[Recorder, bool], str], needs_store: bool = True) -> None:
    """Runs the story broken, has `latticework check` diagnose and draw it, and runs it fixed."""
    parser = argparse.ArgumentParser(description=story)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="for traces and diagrams (default: a temporary one)"
    )
    folder = parser.parse_args().folder or Path(tempfile.mkdtemp(prefix="latticework-"))
    folder.mkdir(parents=True, exist_ok=True)

    broken = Recorder(needs_store=needs_store)
    print(f"Broken: {run(broken, False)}\n")
    broken.export(folder / "broken.jsonl")
    if cli.main(["check", str(folder / "broken.jsonl"), "--out", str(folder / "diagnosis")]) != 1:
        raise SystemExit("the broken run was not diagnosed")

    fixed = Recorder(needs_store=needs_store)
    print(f"\nFixed: {run(fixed, True)}")
    fixed.export(folder / "fixed.jsonl")
    print(f"Its trace is clean, at {assert_clean(folder / 'fixed.jsonl').level}.")
