"""What a client has read, which of that is worth repeating before a call, and whether it still holds."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from heapq import nlargest
from typing import Any, NamedTuple

from latticework.runtimes.mcp.messages import CALL, Json, Message
from latticework.runtimes.recording.values import digest

WINDOW = 32  # this many of the latest reads are repeated, and as many of those most like the call
MAPPED_WINDOW = 4  # the same, where the tools file says what the reads and the call touch
MOST = 1000  # further reads that are repeated because another client has written since
SLOW = 2.0  # seconds. A read that took longer is not repeated just for being among the latest.
TICK = 1.1  # seconds in which a clock moves
LONGEST_NAME = 1000  # characters; a longer argument is content, and names nothing

# Reading a file changes this, so repeating one read would make another stale.
_ACCESS_TIME = re.compile(rb"(?:accessed|Accessed|atime)[^,\n]{0,32}?\d\d:\d\d:\d\d(?:\.\d+)?")


class Sight(NamedTuple):
    """A result, as digests."""

    whole: bytes
    words: bytes  # without its digits
    value: Any  # for the history


def sight(answer: Message, value: Any) -> Sight:
    text = _ACCESS_TIME.sub(b"", json.dumps(answer.content, sort_keys=True).encode())
    return Sight(sha256(text).digest(), sha256(text.translate(None, b"0123456789")).digest(), value)


@dataclass(eq=False)
class Read:
    method: str
    params: Json
    cells: tuple[str, ...]
    is_mapped: bool  # the tools file named the cells
    seen: Sight  # by the client, or after one of the client's own calls
    clock: int  # of the store, when that was last known to hold
    seconds: float = 0  # that it took
    is_repeatable: bool = True  # not if the user or the model had to answer a question for it
    is_blurred: bool = False  # `seen` was taken outside the turn, so it may show another's write too
    ticks: bool = False  # its numbers change with time
    is_stale: bool = False  # a call has been refused for it
    is_given_up: bool = False  # the client has been told that there are too many to check

    @property
    def key(self) -> str:
        return digest([self.method, self.params])

    def __str__(self) -> str:
        if self.method != CALL:
            return f"the resource {self.params['uri']}"
        return f"{self.params['name']} with {json.dumps(self.params['arguments'], ensure_ascii=False)}"


Look = Callable[[Read], Awaitable[Sight | None]]


def near(reads: Sequence[Read], arguments: Json, touched: Collection[str], is_mapped: bool) -> list[Read]:
    """The reads that are repeated even if no other client has written, as a person may have."""
    exact = [read for read in reads if is_mapped and read.is_mapped]
    others = [read for read in reads if not (is_mapped and read.is_mapped)]
    chosen = {*_window(exact, arguments, MAPPED_WINDOW), *_window(others, arguments, WINDOW)}
    cells = set(touched)
    return [read for read in reads if read in chosen or read.is_stale or not cells.isdisjoint(read.cells)]


def _window(reads: Sequence[Read], arguments: Json, width: int) -> list[Read]:
    latest = [read for read in reads if read.seconds < SLOW][-width:]
    if len(latest) == len(reads):
        return latest
    wanted = set(_names(arguments))
    named = {read: set(_names(read.params.get("arguments", read.params))) for read in reversed(reads)}
    counts = Counter(name for names in named.values() for name in names)
    # A name that many reads share, such as a repository's, says little. A read with none may be of anything.
    weights = {name: _likeness(name, wanted) / count for name, count in counts.items()}
    scores = {read: sum(map(weights.__getitem__, names)) if names else 1 for read, names in named.items()}
    return latest + nlargest(width, filter(scores.__getitem__, scores), key=scores.__getitem__)


def _likeness(name: str, wanted: Collection[str]) -> float:
    """A part counts too, as a folder is part of a path."""
    return 1 if name in wanted else 0.01 * any(name in each or each in name for each in wanted)


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names(item)
    elif type(value) in (str, int) and 0 < len(str(value)) <= LONGEST_NAME:
        yield str(value)


async def holds(read: Read, look: Look, is_suspect: bool) -> bool:
    """Whether a call may rest on the read. It is suspect if another client may have written to it since."""
    if not read.is_repeatable:
        return not is_suspect
    if (read.is_blurred and is_suspect) or (now := await look(read)) is None:
        return False
    if now.whole == read.seen.whole:
        read.ticks = read.is_blurred = False
        return True
    if is_suspect or read.is_stale:
        return False
    return await _varies(read, look, now)


async def _varies(read: Read, look: Look, first: Sight) -> bool:
    """Tells a result that changes by itself from one that a person has changed, which then stays put."""
    only_numbers = first.words == read.seen.words
    if only_numbers and read.ticks:
        return True
    second, third = await look(read), await look(read)
    if second is None or third is None:
        return False
    if third.whole == read.seen.whole:  # a passing failure
        return True
    if len({first.whole, second.whole, third.whole}) == 3:
        return only_numbers or not first.words == second.words == third.words
    if only_numbers:
        await asyncio.sleep(TICK)
        later = await look(read)
        read.ticks = later is not None and later.words == third.words and later.whole != third.whole
    return only_numbers and read.ticks
