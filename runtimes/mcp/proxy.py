"""Relays lines between a client and a server. Tool calls and reads of resources go by way of the guard."""

import asyncio
import logging
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from latticework.runtimes.adapters.tools_file import Use
from latticework.runtimes.errors import Conflict, KeyInDoubt, ResultNotKept, StoreError, ToolChanged
from latticework.runtimes.mcp import messages
from latticework.runtimes.mcp.calls import Call
from latticework.runtimes.mcp.guard import Guard
from latticework.runtimes.mcp.history import History
from latticework.runtimes.mcp.messages import CALL, CANCEL, LIST, READ, Id, Message, as_id, table
from latticework.runtimes.mcp.server import GRACE, Server, ServerGone, started
from latticework.spec.errors import UsageError

LEASE = 10.0  # seconds after which the turn of a killed proxy is free. Its server has been ended by then.

_log = logging.getLogger("latticework.mcp")
_REFUSALS = (Conflict, KeyInDoubt, ResultNotKept, StoreError, UsageError)


async def relay(
    command: Sequence[str], history: History, uses: Mapping[str, Use], source: BinaryIO, sink: BinaryIO
) -> None:
    """Returns when the client has hung up, and raises `ServerGone` if the server went first."""
    # A client that is slow to read must not hold up the loop, which renews the lease.
    with ThreadPoolExecutor(1) as writer:
        async with started(command) as server:
            await Proxy(server, Guard(server, history, uses), writer, sink).run(source)


class Proxy:
    def __init__(self, server: Server, guard: Guard, writer: ThreadPoolExecutor, sink: BinaryIO) -> None:
        self._server, self._guard, self._writer, self._sink = server, guard, writer, sink
        self._calls: dict[Id, tuple[Call, asyncio.Task[None]]] = {}
        self._passed: dict[Id | None, Any] = {}  # the methods of the other requests that await an answer

    async def run(self, source: BinaryIO) -> None:
        loop, hung_up = asyncio.get_running_loop(), asyncio.Event()

        def listen() -> None:
            with suppress(RuntimeError):  # the loop has closed
                with suppress(OSError):
                    for line in source:
                        loop.call_soon_threadsafe(self._from_client, line)
                loop.call_soon_threadsafe(hung_up.set)

        threading.Thread(target=listen, daemon=True).start()
        hearing, leaving = asyncio.create_task(self._hear()), asyncio.create_task(hung_up.wait())
        await asyncio.wait([hearing, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not hearing.done():
            await asyncio.wait([hearing, self._all_served()], timeout=LEASE, return_when="FIRST_COMPLETED")
        has_died = hearing.done()
        await self._server.end()
        for id, (call, task) in self._calls.items():
            if not call.is_sent:
                task.cancel()
                self._tell(messages.error(id, f"{self._server.fate}. The call was not made."))
        await self._all_served()
        await asyncio.wait([hearing], timeout=GRACE)
        for passed in self._passed:
            self._tell(messages.error(passed, self._server.fate))
        if has_died:
            raise ServerGone(self._server.fate)

    def _all_served(self) -> asyncio.Future[Any]:
        return asyncio.gather(*(task for _, task in self._calls.values()), return_exceptions=True)

    def _from_client(self, line: bytes) -> None:
        found = messages.parsed(line)
        if found is None and line.strip():  # the server might make more of it, unguarded
            self._tell(messages.error(None, "the line is no JSON-RPC message", messages.PARSE_ERROR))
        for sent in found or ():
            if sent.id is not None and sent.method is not None and self._server.fate:
                self._tell(messages.error(sent.id, self._server.fate))
            elif sent.id is not None and sent.method in (CALL, READ):
                self._start(sent.id, sent)
            elif sent.method == CANCEL:
                self._cancel(sent)
            else:
                if sent.id is not None and sent.method is not None:
                    self._passed[sent.id] = sent.method
                self._server.send(sent)

    def _start(self, id: Id, request: Message) -> None:
        if id in self._calls:
            self._tell(messages.error(id, "a request with this id is still under way"))
            return
        call = self._guard.issue(request, self._tell)
        task = asyncio.create_task(self._serve(call))
        self._calls[id] = call, task
        task.add_done_callback(partial(self._served, id))

    def _served(self, id: Id, _: object) -> None:
        self._guard.forget(self._calls.pop(id)[0])

    def _cancel(self, notice: Message) -> None:
        id = as_id(notice.params.get("requestId"))
        self._passed.pop(id, None)
        if id in self._calls:
            call, task = self._calls[id]
            call.cancelled.set()
            if not call.is_held:
                task.cancel()
            if not call.is_sent:
                return
        self._server.send(notice)

    async def _serve(self, call: Call) -> None:
        request = call.request
        try:
            answer = await self._guard.serve(call)
        except ServerGone as gone:
            fate = "may or may not have taken effect" if call.is_held else "has had no effect"
            answer = messages.error(request.id, f"{gone}. The call {fate}.")
        except _REFUSALS as refusal:
            text = f"Refused: {call.name} was not called. {refusal}"
            answer = messages.answer(request, messages.said(text, is_error=True))
            if isinstance(refusal, ToolChanged) and not request.is_modern:  # for a client that keeps its list
                self._tell(messages.message(method="notifications/tools/list_changed"))
        except Exception as error:  # or the client would wait for ever
            _log.exception("a call of %s has crashed", call.name)
            answer = call.answer or messages.error(request.id, f"the proxy failed with {error!r}")
        if answer and not call.cancelled.is_set():
            self._tell(answer)

    async def _hear(self) -> None:
        async for line in self._server.output:
            # What is no message is passed on too, and is the client's to judge.
            for heard in messages.parsed(line) or [Message({}, line)]:
                if self._server.takes(heard):
                    continue
                if heard.method is None and self._passed.pop(heard.id, None) == LIST:
                    self._guard.listed(heard)
                if (token := heard.params.get("progressToken")) is not None:
                    for call, _ in self._calls.values():
                        call.progress += table(call.request.params, "_meta").get("progressToken") == token
                self._tell(heard)

    def _tell(self, told: Message) -> None:
        """If the client has gone, this fails unheard, and the end of its input follows."""
        self._writer.submit(lambda: (self._sink.write(told.line), self._sink.flush()))
