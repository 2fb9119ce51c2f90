"""One client's calls as operations of the runtime, and what the log says of the other clients' calls.

The state is the server's, so a cell only holds what was last seen of it. Where a read finds something else,
that goes on record as a write by `server`. Cells thus never refuse a call, and can be shared by servers
that turn out to have different data.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, Finished, StoreError
from latticework.runtimes.mcp.messages import Json, Message
from latticework.runtimes.mcp.reads import Read
from latticework.runtimes.recording.timeline import UNMARKED
from latticework.runtimes.recording.values import digest, traced
from latticework.runtimes.records import Entry
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.tokens import new_token
from latticework.runtimes.waiting.modes import Awaiting

T = TypeVar("T")
Values = Mapping[str, Any]

TURN = "mcp/server"  # every call queues for it, and one that may have changed anything writes it
SERVER = "server"


class History:
    """The methods that are not async use the store, and are run by `step`."""

    def __init__(self, runtime: Runtime, keeps_contents: bool) -> None:
        self._runtime, self._store, self._keeps_contents = runtime, runtime.store, keeps_contents
        self.agent = f"client-{new_token()[:8]}"
        self.clock = self._store.head().clock  # up to which the log has been followed
        self._last_call = 0  # of another client
        self._last_write: dict[str, int] = {}  # by another client, of each cell

    async def step(self, section: Callable[..., T], *arguments: Any) -> T:
        return await Awaiting(self._runtime).step(partial(section, *arguments))

    @asynccontextmanager
    async def turn(self, tool: str | None) -> AsyncIterator[Transaction]:
        """However long the server takes, the turn is kept for as long as this process lives."""
        await self.step(self._offer, tool)
        async with self._runtime.transaction(self.agent, queue=[TURN]) as tx:
            renewing = asyncio.create_task(self._renew(tx))
            try:
                await self.step(self._follow, tx, tool)
                yield tx
            finally:
                renewing.cancel()

    def is_suspect(self, read: Read) -> bool:
        """Whether another client has made a call since that may have changed it. Ask during the turn."""
        if not read.is_mapped:
            return read.clock < self._last_call
        return any(read.clock < self._last_write.get(cell, 0) for cell in (TURN, *read.cells))

    def now(self) -> int:
        return self._store.head().clock

    def cell(self, name: str, arguments: Json) -> str:
        """For a read that the tools file does not name."""
        shown = json.dumps(arguments, sort_keys=True) if self._keeps_contents else ""
        return f"mcp/{name}/{shown if 0 < len(shown) <= 200 else digest(arguments)[:16]}"

    def value(self, content: Any) -> Any:
        return traced(content) if self._keeps_contents else digest(content)

    def value_of(self, answer: Message) -> Any:
        """A result that is one text has the value of that text, as the write that gave it has."""
        match answer.content:
            case _ if answer.has_failed:
                return None
            case {"content": [{"text": text}]} | {"contents": [{"text": text}]}:
                return self.value(text)
        return self.value(answer.content)

    def record_read(self, tool: str | None, values: Values, since: int) -> None:
        """A read that ran beside a call may have seen either side of it, so it is no news of the server."""
        with self._store.atomic():
            self._offer(tool)
            current = self._store.look([TURN, *values])[1]
            if not current[TURN].line:
                self._note({cell: value for cell, value in values.items() if current[cell].writer <= since})
            tx = self._runtime.begin(self.agent)
            if tool:
                tx.plan(tool)
            tx.read_many(values.keys() - self._differing(values).keys())
            tx.commit()

    def record_call(self, tx: Transaction, reads: Values, writes: Values) -> None:
        with self._store.atomic():
            self._note(reads)
            tx.read_many(reads)
            for cell, value in writes.items():
                tx.write(cell, value)
            tx.commit()

    def record_failure(self, tx: Transaction, name: str, may_have_happened: bool) -> None:
        """Aborted, with no writes. It is logged within the turn, as it may have changed something anyway."""
        with self._store.atomic():
            tx.renew()  # whoever has ended its turn has logged it too
            io = (f"0:{name}",)
            co = io if may_have_happened else ()
            self._store.append(Entry(self.now() + 1, "", self.agent, self.clock, io=io, co=co, aborted=True))
            tx.abandon()

    def record_doubt(self) -> None:
        """So that `check` does not pass a history from which reads may be missing."""
        self._runtime.begin(UNMARKED).commit()

    def _note(self, values: Values) -> None:
        if news := self._differing(values):
            tx = self._runtime.begin(SERVER)
            for cell, value in news.items():
                tx.write(cell, value)
            tx.commit()

    def _differing(self, values: Values) -> Values:
        current = self._store.look(values)[1]
        return {cell: value for cell, value in values.items() if json.loads(current[cell].value) != value}

    def _offer(self, tool: str | None) -> None:
        """The store's tools are all that were ever called: another proxy's server may rightly have others."""
        tools = self._runtime.tools
        if tool and tool not in tools.offered():
            with self._store.atomic():
                tools.replace(tools.offered() | {tool})

    def _follow(self, tx: Transaction, tool: str | None) -> None:
        if tool:
            tx.plan(tool)
        with self._store.snapshot():
            head = self._store.head()
            if head.horizon > self.clock:  # what was compacted could be anything
                self._last_call = self._last_write[TURN] = head.horizon
            for entry in self._store.entries(self.clock):
                if entry.io and entry.agent != self.agent:
                    self._last_call = entry.id
                    self._last_write |= dict.fromkeys(entry.writes or [TURN], entry.id)
            self.clock = head.clock

    async def _renew(self, tx: Transaction) -> None:
        with suppress(Conflict, Finished):  # the call finds that out at its next step
            while True:
                await asyncio.sleep(self._runtime.lease / 5)
                with suppress(StoreError):
                    await self.step(tx.renew)
