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

from latticework import assert_race_free, cli, find_races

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


def together(*works: Callable[[], object]) -> None:
    with ThreadPoolExecutor(len(works)) as pool:
        for done in [pool.submit(work) for work in works]:
            done.result()


def meanwhile(work: Callable[[], object]) -> None:
    """Somebody else does this, start to finish."""
    with ThreadPoolExecutor(1) as elsewhere:
        elsewhere.submit(work).result()


def show(story: str | None, scenario: Callable[[bool], str], ignore: Sequence[str] = ()) -> None:
    """`find_races` breaks the story, `latticework check` draws that, and no schedule breaks the fix."""
    parser = argparse.ArgumentParser(description=story)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="for the trace and its diagrams (default: a temporary one)"
    )
    folder = parser.parse_args().folder or Path(tempfile.mkdtemp(prefix="latticework-"))
    folder.mkdir(parents=True, exist_ok=True)
    endings: list[str] = []

    race = find_races(lambda: scenario(False), ignore=ignore)
    if race.verdict != "refuted":
        raise SystemExit(f"the bug was not found: {race}")
    find_races(lambda: endings.append(scenario(False)), ignore=ignore, replay=race.schedule)
    print(f"Broken: {endings.pop()}\n\n{race}\n")
    race.export(folder / "broken.jsonl")
    cli.main(["check", str(folder / "broken.jsonl"), "--out", str(folder / "diagnosis")])

    proof = assert_race_free(lambda: endings.append(scenario(True)))
    print("", *(f"Fixed: {ending}" for ending in sorted(set(endings))), proof, sep="\n")
