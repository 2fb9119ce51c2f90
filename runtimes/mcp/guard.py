"""One client's calls. A read is remembered; any other waits for the turn, and is made if those still hold."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from latticework.runtimes.adapters.tools_file import Names, Use
from latticework.runtimes.engine.keying import KeyedCall
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict, StoreError, Unrepeatable
from latticework.runtimes.mcp import catalogue, messages
from latticework.runtimes.mcp.calls import Call, Failed, InDoubt, make
from latticework.runtimes.mcp.history import TURN, History
from latticework.runtimes.mcp.messages import CALL, Json, Message
from latticework.runtimes.mcp.reads import MOST, Read, Sight, holds, near, sight
from latticework.runtimes.mcp.server import Server, ServerGone
from latticework.spec.errors import UsageError

AT_ONCE = 8  # repeated reads in flight
PATIENCE = 20.0  # seconds for one of them, beyond three times what it took at first
NAMED = 20  # reads in one refusal

_log = logging.getLogger("latticework.mcp")
_NOT_RECORDED = (Conflict, StoreError, Unrepeatable, UsageError)


class Guard:
    def __init__(self, server: Server, history: History, uses: Mapping[str, Use]) -> None:
        self._server, self._history, self._uses = server, history, uses
        self._listed: catalogue.Tools = {}  # as the client was told
        self._found: catalogue.Tools | None = None  # for a client that calls without listing
        self._reads: dict[str, Read] = {}  # the latest of each, oldest first
        # Stale reads that a model may have no way to repeat, as of a resource. Any further read will do.
        self._out_of_reach: list[Read] = []
        self._late: dict[Call, list[Read]] = {}  # for each call, the reads answered since it was issued
        self._doubted: set[str] = set()
        self._moves = 0  # odd while the server has one of this client's calls
        self._sorting, self._order = asyncio.Lock(), asyncio.Lock()  # both serve in order of arrival
        self._repeats = asyncio.Semaphore(AT_ONCE)

    def listed(self, answer: Message) -> None:
        self._listed |= catalogue.tools_in(answer)

    def issue(self, request: Message, reply: Callable[[Message], None]) -> Call:
        """A call rests on what the client knew as it sent it, and not on a read that it sent with it."""
        call = Call(request, reply)
        call.planned, call.basis = self._listed.get(call.name), list(self._reads.values())
        self._late[call] = []
        return call

    def forget(self, call: Call) -> None:
        del self._late[call]

    async def serve(self, call: Call) -> Message | None:
        """The answer for the client, if it still wants one. What this raises has kept the call from it."""
        if call.request.method != CALL:
            return await self._read(call, None, None)
        async with self._sorting:
            if call.planned is None and call.name not in (self._found or ()):
                self._found = await catalogue.offered(self._server, call.request)
        tool, use = call.planned or (self._found or {}).get(call.name), self._uses.get(call.name)
        signed = catalogue.signed(tool) if tool else None
        if not (use.writes or use.effect) if use else catalogue.is_read_only(tool):
            self._found = await catalogue.offered(self._server, call.request)
            catalogue.require_unchanged(call.planned, self._found)
            if use or catalogue.is_read_only(self._found.get(call.name)):
                return await self._read(call, signed, use)
        async with self._order:
            return await self._write(call, signed, use)

    # Reads

    async def _read(self, call: Call, tool: str | None, use: Use | None) -> Message:
        history, server, request = self._history, self._server, call.request
        clock = history.clock
        with suppress(StoreError):  # an earlier time only makes it suspect sooner
            clock = await history.step(history.now)
        moves, questions, began = self._moves, server.questions, time.monotonic()
        call.is_sent = True
        answer = await server.request(request)
        if answer.needs_input or answer.task or (use and not use.reads):
            return answer
        params = (
            {"name": call.name, "arguments": call.arguments} if request.method == CALL else call.arguments
        )
        mapped = _touched(use, call.arguments)[0]
        cells = mapped or (history.cell(call.name, call.arguments),)
        read = Read(request.method, params, cells, bool(mapped), self._sight(answer), clock)
        read.seconds = time.monotonic() - began
        read.is_repeatable = server.questions == questions and "inputResponses" not in request.params
        try:
            await history.step(history.record_read, tool, _values({read: read.seen}), clock)
        except _NOT_RECORDED as error:
            _log.warning("a read with %s is not in the history: %s", call.name, error)
        # The client's own call has ended meanwhile, and may have changed it. One under way looks by itself.
        while read.is_repeatable and moves != self._moves and self._moves % 2 == 0:
            moves = self._moves
            if (now := await self._look(call, read)) and now.whole != read.seen.whole:
                read.seen, read.is_blurred = now, True
        self._remember(read)
        return answer

    def _remember(self, read: Read) -> None:
        if earlier := self._reads.pop(read.key, None):
            read.ticks = earlier.ticks
        while self._out_of_reach:
            if self._reads.get((lost := self._out_of_reach.pop()).key) is lost:
                del self._reads[lost.key]
        self._reads[read.key] = read
        for late in self._late.values():
            late.append(read)

    def _sight(self, answer: Message) -> Sight:
        return sight(answer, self._history.value_of(answer))

    async def _look(self, call: Call, read: Read) -> Sight | None:
        async with self._repeats:
            try:
                params, seconds = read.params | call.request.meta, PATIENCE + 3 * read.seconds
                return self._sight(await self._server.ask(read.method, params, seconds))
            except TimeoutError:
                return None

    # Other calls

    async def _write(self, call: Call, tool: str | None, use: Use | None) -> Message | None:
        history, touches = self._history, _Touches.of(call, use)
        try:
            async with history.turn(tool) as tx:
                tools = await catalogue.offered(self._server, call.request)
                catalogue.require_unchanged(call.planned, tools)
                if use is None and catalogue.may_only_read(call.name, tools):
                    await self._doubt(call.name)
                checked = await self._require_fresh(call, touches, tools)
                await self._make(tx, call, touches, checked)
        except _NOT_RECORDED as error:
            if not call.is_sent:
                raise
            _log.warning("a call of %s was made, and could not be recorded as such: %s", call.name, error)
            if call.answer is None and self._server.fate:
                raise ServerGone(self._server.fate) from error
        return call.answer

    async def _doubt(self, name: str) -> None:
        """Repeating a call on a guess could repeat an effect, so the gap is told instead."""
        if name not in self._doubted:
            _log.warning(
                "the server does not say whether %s only reads, so no call can be refused for resting on its "
                "result; name it in a tools file (--tools)",
                name,
            )
            await self._history.step(self._history.record_doubt)
            self._doubted.add(name)

    async def _require_fresh(self, call: Call, touches: "_Touches", tools: catalogue.Tools) -> list[Read]:
        """Returns the reads that it has checked."""
        history = self._history
        chosen = near(call.basis, call.arguments, touches.cells, bool(touches.writes))
        others = {*call.basis} - {*chosen}
        suspects = [r for r in call.basis if r in others and not r.is_given_up and history.is_suspect(r)]
        chosen += suspects[-MOST:]
        for read in chosen:  # a tool that is no longer a read could do anything
            read.is_repeatable &= read.method != CALL or self._is_read_tool(read, tools)
        checks = (holds(read, partial(self._look, call), history.is_suspect(read)) for read in chosen)
        for read, held in zip(chosen, await asyncio.gather(*checks), strict=True):
            read.is_stale = not held
            read.clock = history.clock if held else read.clock
        for read in suspects[:-MOST]:
            read.is_given_up = True
        stale = [read for read in chosen if read.is_stale]
        self._out_of_reach = [read for read in stale if not self._is_read_tool(read, tools)]
        if stale or suspects[:-MOST]:
            raise Conflict(_what_to_read(stale, len(suspects[:-MOST])))
        return chosen

    def _is_read_tool(self, read: Read, tools: catalogue.Tools) -> bool:
        name = read.params.get("name")
        return name in tools and (name in self._uses or catalogue.is_read_only(tools[name]))

    async def _make(self, tx: Transaction, call: Call, touches: "_Touches", checked: list[Read]) -> None:
        history, before = self._history, _values({read: read.seen for read in checked})
        action = partial(self._send, call, bool(touches.key))
        if touches.key:
            effect = tx.effect_once(KeyedCall(touches.key, call.name, refusals=Failed), action)
        else:
            effect = tx.issue(call.name, action)
        try:
            result, failure = await effect.aperform(), None
        except (Failed, InDoubt, ServerGone) as error:
            result, failure = None, error
        after = await self._look_after(call, touches, checked) if call.is_sent else {}
        if failure is None:
            writes: Json = {}
            if call.is_sent:
                writes = {cell: now for cell, now in _values(after).items() if now != before.get(cell, now)}
                writes |= dict.fromkeys(touches.writes or [TURN], history.value(touches.value))
            else:
                call.answer = messages.answer(call.request, _replayed(result))
            await history.step(history.record_call, tx, before, writes)
        elif call.is_sent and not (call.answer and call.answer.needs_input):
            await history.step(history.record_failure, tx, call.name, not isinstance(failure, Failed))
        else:
            await tx.aabandon()
            after = {}
        # Only now is it known that the turn has lasted, so that these show no other client's write.
        for read, now in after.items():
            read.seen = now
        if isinstance(failure, ServerGone):
            raise failure

    async def _send(self, call: Call, is_keyed: bool) -> Any:
        self._moves += 1
        try:
            return await make(self._server, call, is_keyed)
        finally:
            self._moves += 1

    async def _look_after(self, call: Call, touches: "_Touches", checked: list[Read]) -> dict[Read, Sight]:
        """What the client's own call has changed is no news to it."""
        late = [read for read in self._late[call] if not (read.is_stale or self._history.is_suspect(read))]
        reads = [read for read in checked + late if read.is_repeatable and touches.may_change(read)]
        with suppress(ServerGone):
            sights = await asyncio.gather(*(self._look(call, read) for read in reads))
            return {read: now for read, now in zip(reads, sights, strict=True) if now}
        return {}


@dataclass(frozen=True)
class _Touches:
    """What the tools file says of one call. With no `writes`, it may change anything."""

    cells: Names = ()
    writes: Names = ()
    key: str = ""
    value: Any = None

    @classmethod
    def of(cls, call: Call, use: Use | None) -> "_Touches":
        keys = Use(effect=use.effect).touched(call.arguments)[2] if use else ()
        if len(keys) > 1:
            raise UsageError(
                f"it has {len(keys)} effect keys, and a call can have one. Make a call for each."
            )
        reads, writes = _touched(use, call.arguments)
        value: Any = [call.name, call.arguments]
        with suppress(UsageError):
            value = use.written(call.arguments) if use and writes else value
        return cls((*reads, *writes), writes, "".join(keys), value)

    def may_change(self, read: Read) -> bool:
        return not (self.writes and read.is_mapped) or any(cell in self.writes for cell in read.cells)


def _touched(use: Use | None, arguments: Json) -> tuple[Names, Names]:
    """A call that lacks an argument of a template is guarded as if the file did not name its cells."""
    try:
        return use.touched(arguments)[:2] if use else ((), ())
    except UsageError:
        return (), ()


def _values(sights: Mapping[Read, Sight]) -> Json:
    return {cell: seen.value for read, seen in sights.items() for cell in read.cells}


def _replayed(result: Any) -> Json:
    """A person who resolves a doubt may give any JSON as the result, or none."""
    if isinstance(result, dict) and isinstance(result.get("content"), list):
        return result
    return messages.said("This has been done already." if result is None else json.dumps(result))


def _what_to_read(stale: Sequence[Read], unchecked: int) -> str:
    lines = []
    if stale:
        lines += ["What you read earlier has changed since. Read this again, then redo the work:"]
        lines += [f"- {read}" for read in stale[:NAMED]]
        lines += [f"- and {len(stale) - NAMED} more, which the next refusal names"] * (len(stale) > NAMED)
    if unchecked:
        lines += [
            f"Another client has written, and your oldest {unchecked} reads are too many to check. "
            "Read again whatever this call rests on, then redo the work."
        ]
    return "\n".join(lines)
