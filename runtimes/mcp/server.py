"""The server's process, and the answers that the proxy is waiting for."""

import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from latticework.runtimes.mcp.messages import CANCEL, Id, Json, Message, message
from latticework.runtimes.tokens import new_token
from latticework.spec.errors import UsageError

GRACE = 2.0  # seconds for a server to exit, once its input is closed
# The server of a killed proxy must not go on writing once the turn has passed to another. This leads the
# server's process group, and ends all of it when the pipe from the proxy closes, as it does in any death.
_WARDEN = 'trap "" TERM; read -r _; kill -TERM 0; sleep 2; kill -KILL 0'
_OWN = "latticework-"


class ServerGone(Exception):
    """The server has exited, and will answer nothing more."""


class Server:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self.output = process, process.stdin, process.stdout
        self._awaited: dict[Id | None, asyncio.Future[Message]] = {}
        self.fate = ""  # once it has gone
        self.questions = 0  # how often it has asked the client's user or model for something

    def send(self, sent: Message) -> None:
        if not self._input.is_closing():
            self._input.write(sent.line)

    def request(self, sent: Message) -> asyncio.Future[Message]:
        if self.fate:
            raise ServerGone(self.fate)
        answer = self._awaited[sent.id] = asyncio.get_running_loop().create_future()
        answer.add_done_callback(lambda _: self._awaited.pop(sent.id, None))
        self.send(sent)
        return answer

    async def ask(self, method: str, params: Json, seconds: float | None) -> Message:
        """A request of the proxy's own, of which the client hears nothing."""
        sent = message(id=_OWN + new_token(), method=method, params=params)
        try:
            async with asyncio.timeout(seconds):
                return await self.request(sent)
        except (TimeoutError, asyncio.CancelledError):
            self.send(message(method=CANCEL, params={"requestId": sent.id}))
            raise

    def takes(self, heard: Message) -> bool:
        """Whether this is an answer that the client is not to be given, or not yet."""
        if heard.method is not None:
            self.questions += heard.method in ("elicitation/create", "sampling/createMessage")
            return False
        if (answer := self._awaited.get(heard.id)) and not answer.done():
            answer.set_result(heard)
            return True
        return str(heard.id).startswith(_OWN)

    async def end(self) -> None:
        self._input.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), GRACE)
        if (status := self._process.returncode) is None:
            self.fate = "the server has stopped answering"
        else:
            how = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
            self.fate = f"the server {how}"
        for answer in self._awaited.values():
            if not answer.done():
                answer.set_exception(ServerGone(self.fate))


@asynccontextmanager
async def started(command: Sequence[str]) -> AsyncIterator[Server]:
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    warden = subprocess.Popen(_WARDEN, shell=True, stdin=pipe, stdout=null, stderr=null, process_group=0)
    assert warden.stdin
    with warden.stdin:
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, limit=sys.maxsize, process_group=warden.pid
            )
        except OSError as error:  # its arguments are not repeated, as they may hold a secret
            raise UsageError(f"the server {command[0]!r} cannot be started: {error.strerror}") from None
        try:
            yield Server(process)
        finally:
            if process.returncode is None:
                warden.stdin.close()
                await process.wait()
