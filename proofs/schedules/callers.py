"""Whose code is running. The order in which users take their locks matters; a library's is its own affair."""

import dis
import functools
import os
import sys
import sysconfig
import zlib
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, Literal

from latticework.proofs.schedules.steps import Line

Author = Literal["user", "library", "runtime", "relay", "launcher"]

# Any other package counts as the user's, which costs schedules and loses none.
LIBRARIES = (
    "_pytest", "agents", "aiosqlite", "anyio", "griffe", "httpcore", "httpx", "langchain", "langgraph",
    "langsmith", "openai", "opentelemetry", "pluggy", "psycopg", "pydantic", "requests", "tenacity",
    "urllib3",
)  # fmt: skip
# These only pass a call on.
RELAYS = ("threading", "queue", "contextlib", "asyncio.locks", "asyncio.queues", "asyncio.events")

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_LAUNCHERS: set[CodeType] = set()
_authors: dict[str, Author] = {}


def launcher(function: Any) -> Any:
    """Marks a function of the scheduler that calls whatever the scenario has handed over."""
    _LAUNCHERS.add(function.__code__)
    return function


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def author(frame: FrameType) -> Author:
    file = frame.f_code.co_filename
    found = _authors.get(file) or _authors.setdefault(file, _author(module_of(frame), file))
    return "launcher" if found == "relay" and frame.f_code in _LAUNCHERS else found


def _author(module: str, file: str) -> Author:
    if module.startswith("latticework.proofs.schedules") or module in RELAYS:
        return "relay"
    if module.startswith("latticework.runtimes"):
        return "runtime"
    package = module.partition(".")[0]
    if "site-packages" in file or "dist-packages" in file:
        trusted = package in LIBRARIES or package.startswith(("langchain_", "langgraph_", "psycopg_"))
    else:
        trusted = file.startswith((_STANDARD, "<frozen"))
    return "library" if trusted or module.startswith("latticework.spec") else "user"


def stack() -> Iterator[FrameType]:
    """From the inside out, as far as the start of this thread or of this step of a task."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code not in _LAUNCHERS:
        yield frame
        frame = frame.f_back


def caller() -> FrameType | None:
    """The code that has called a hook. None if the hooked function itself was given as a callback."""
    frame: FrameType | None = sys._getframe(2)
    while frame and (by := author(frame)) == "relay":
        frame = frame.f_back
    return frame if frame and by != "launcher" else None


def is_users(frame: FrameType | None) -> bool:
    return frame is None or author(frame) == "user"


def is_looping(frame: FrameType | None) -> bool:
    """It is asking for the next item of a `for` loop."""
    if frame is None:
        return False
    opcodes = frame.f_code.co_code[: frame.f_lasti + 1 : 2]
    return dis.opname[opcodes.rstrip(b"\0")[-1]] == "FOR_ITER"  # it may stand in the instruction's cache


def user_frames() -> Iterator[FrameType]:
    return (frame for frame in stack() if author(frame) == "user")


def line_of(frame: FrameType | None) -> Line | None:
    return frame and Line(frame.f_code.co_filename, frame.f_lineno)


def user_line() -> Line | None:
    return line_of(next(user_frames(), None))


def awaiting(coroutine: Any) -> Iterator[FrameType]:
    """The frames of a suspended coroutine, from the outside in."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


@functools.lru_cache(maxsize=4096)
def hint_for(*names: str) -> str:
    """Three characters for a place in the code. Two places that share them only cost a few more choices."""
    return f"{zlib.crc32(' '.join(names).encode()) % 4096:03x}"
