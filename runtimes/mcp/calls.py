"""One request of the client's, and waiting until the server has finished with it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from latticework.runtimes.mcp.messages import CALL, LIST, NOT_ACCEPTED, Json, Message, table
from latticework.runtimes.mcp.reads import Read
from latticework.runtimes.mcp.server import Server

QUIET = 5.0  # seconds without a sign of work, after which a cancelled call is taken to have stopped
POLL = 0.25  # seconds between questions about a task


class Failed(Exception):
    """The server says that the call did not succeed."""


class InDoubt(Exception):
    """The call may or may not have happened. The text is stored, so it holds nothing of the server's."""


@dataclass(eq=False)
class Call:
    request: Message
    reply: Callable[[Message], None]
    planned: Json | None = None  # its tool, as the client had listed it
    basis: Sequence[Read] = ()
    is_sent: bool = False
    is_held: bool = False  # it was sent during the turn, which must outlast it
    answer: Message | None = None  # that the client has yet to be given
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    progress: int = 0  # how often the server has reported some

    @property
    def name(self) -> str:
        return str(self.request.params.get("name")) if self.request.method == CALL else "resource"

    @property
    def arguments(self) -> Json:
        params = self.request.params
        return table(params, "arguments") if self.request.method == CALL else {"uri": params.get("uri")}


async def make(server: Server, call: Call, is_keyed: bool) -> Json | None:
    """The result to give to later callers. Without a key, a call that may have happened counts as made."""
    answered = server.request(call.request)
    call.is_sent = call.is_held = True
    cancelled = asyncio.create_task(call.cancelled.wait())
    try:
        either: list[asyncio.Future[Any]] = [answered, cancelled]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        await _until_quiet(server, call, answered)
    finally:
        cancelled.cancel()
        answered.cancel()
    if answered.cancelled():
        if is_keyed:
            raise InDoubt("the client cancelled it")
        return None
    answer = answered.result()
    if answer.task:
        call.reply(answer)
        await _until_done(server, call, answer.task, is_keyed)
        return None
    call.answer = answer
    if is_keyed and "error" in answer.body and table(answer.body, "error").get("code") not in NOT_ACCEPTED:
        raise InDoubt("an error of the server")
    if answer.has_failed or answer.needs_input:
        raise Failed
    return {key: each for key, each in answer.content.items() if key != "resultType"}


async def _until_quiet(server: Server, call: Call, answered: asyncio.Future[Message]) -> None:
    """A server need not answer a cancelled call, nor stop it, and has no way to say that it has stopped."""
    progress = None
    while not answered.done() and progress != call.progress:
        progress = call.progress
        await asyncio.wait([answered], timeout=QUIET)
        if not answered.done():  # one that does one thing at a time answers this only afterwards
            await server.ask(LIST, call.request.meta, None)


async def _until_done(server: Server, call: Call, task: str, is_keyed: bool) -> None:
    while True:
        status = (await server.ask("tasks/get", {"taskId": task} | call.request.meta, None)).result.get(
            "status"
        )
        if status == "failed":
            raise Failed
        if status not in ("working", "input_required"):
            if is_keyed and status != "completed":
                raise InDoubt("its task was cancelled or lost")
            return
        await asyncio.sleep(POLL)
