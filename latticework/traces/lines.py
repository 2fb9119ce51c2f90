"""Turns the bytes of a file into batches of records as UTF-8 text, whatever form the file was saved in."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress
from typing import IO

import msgspec

from latticework.spec.values import show
from latticework.traces.errors import Fault

MAX_LINE = 256 << 20  # bytes in a record: the most that a runtime accepts, with the spaces of an export
MAX_DEPTH = 200  # arrays and objects inside one another, the record included
TOO_LONG = f"the record is longer than the limit of {MAX_LINE >> 20} MiB"
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"

BLOCK = 1 << 16  # small enough that a batch stays in the processor's cache while its columns are converted
FEWEST_LINES = 128  # long lines get larger blocks, as each batch has a fixed cost
ARRAY_BATCH = 256  # records

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_TOKENS = ("true", "false", "null", "-", ".", "e-", "e+", "E-", "E+")  # in which a text may break off
_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


@dataclass(frozen=True)
class Batch:
    texts: list[bytes]  # one record each
    lines: Sequence[int]  # where each begins
    last: bool = False  # the file ends with this batch


def batches(file: IO[bytes]) -> Iterator[Batch]:
    blocks = text_of(file)
    start = b""
    while not start.strip() and (block := next(blocks, None)) is not None:
        start += block
    batched = _of_array if start.lstrip().startswith(b"[") else _of_lines
    return map(_within_limits, batched(chain([start], blocks)))


def text_of(file: IO[bytes]) -> Iterator[bytes]:
    """The content as blocks of UTF-8."""
    return _utf8(_uncompressed(file))


def _uncompressed(file: IO[bytes]) -> Iterator[bytes]:
    reader = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
    stream = gzip.GzipFile(fileobj=reader) if reader.peek(1)[:1] == b"\x1f" else reader
    try:
        size = BLOCK
        while block := stream.read(size):
            yield block
            last_line = len(block) - block.rfind(b"\n", 0, block.rfind(b"\n"))  # and what follows it
            size = min(max(BLOCK, FEWEST_LINES * last_line), 16 * BLOCK)
    except EOFError:
        raise Fault(None, None, "the gzip data is cut off") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Fault(None, None, f"the gzip data is damaged: {error}") from None


def _utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(blocks, b"")
    encoding = json.detect_encoding(first)
    if encoding.startswith("utf-8"):
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from blocks
        return
    line = 1
    try:
        for text in codecs.iterdecode(chain([first], blocks), encoding):
            yield text.encode()
            line += text.count("\n")
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        cause = "the last line is cut off" if "truncated" in error.reason else error.reason
        raise Fault(line, None, f"not valid {encoding.upper()}: {cause}") from None


def _of_lines(blocks: Iterable[bytes]) -> Iterator[Batch]:
    line, newline = 1, b""
    rest = bytearray()
    held = None  # a batch waits for the next, which shows that it is not the last
    for block in chain(blocks, [None]):
        if block is None:
            texts = [bytes(rest)]
        else:
            newline = newline or (b"\n" if b"\n" in block else b"\r" if b"\r" in block[:-1] else b"")
            *texts, tail = _split(block, newline or b"\n")
            if texts:
                texts[0] = bytes(rest) + texts[0]
                rest.clear()
            rest += tail
            if len(rest) > MAX_LINE:
                raise Fault(line + len(texts), None, TOO_LONG)
        batch = _without_blanks(texts, range(line, line + len(texts)))
        line += len(texts)
        if batch.texts:
            if held:
                yield held
            held = batch
    if held:
        yield Batch(held.texts, held.lines, last=True)


def _split(text: bytes, newline: bytes = b"\n") -> list[bytes]:
    """`bytes.split` looks at a byte at a time. For long lines, `find` is many times quicker."""
    if text.count(newline, 0, 2048) > 1:
        return text.split(newline)
    lines, start = [], 0
    while (end := text.find(newline, start)) >= 0:
        lines.append(text[start:end])
        start = end + 1
    return [*lines, text[start:]]


def _without_blanks(texts: list[bytes], lines: range) -> Batch:
    if all(texts) and not any(map(bytes.isspace, texts)):
        return Batch(texts, lines)
    kept = list(map(bytes.strip, texts))
    return Batch(list(compress(texts, kept)), list(compress(lines, kept)))


def _of_array(blocks: Iterable[bytes]) -> Iterator[Batch]:
    data = b"".join(blocks)
    items = _items(data)
    line, start, end = 1, 0, data.index(b"[") + 1
    for first in range(0, len(items), ARRAY_BATCH):
        texts, lines = list(map(bytes, items[first : first + ARRAY_BATCH])), []
        for text in texts:
            previous, start = start, data.index(text[:1], end)
            line += data.count(b"\n", previous, start)
            end = start + len(text)
            lines.append(line)
        yield Batch(texts, lines)


def _items(data: bytes) -> list[msgspec.Raw]:
    """The text of each item of an array, or a text of the same length."""
    # msgspec refuses these, which Python writes. The stand-ins only serve to find where the items end.
    masked = data
    for _ in range(2):
        try:
            items = msgspec.json.decode(masked, type=list[msgspec.Raw])
        except (msgspec.DecodeError, RecursionError):
            masked = data.replace(b"NaN", b"100").replace(b"Infinity", b"10000000")
            masked = masked.replace(b"\\ud", b"\\u0").replace(b"\\uD", b"\\u0")
        else:
            return items if masked is data else list(_unmasked(items, masked, data))
    raise Fault(line, None, TOO_DEEP) if (line := _line_too_deep(data)) else broken(data, 1, last=True)


def _unmasked(items: list[msgspec.Raw], masked: bytes, data: bytes) -> Iterator[msgspec.Raw]:
    end = masked.index(b"[") + 1
    for item in items:
        start = masked.index(bytes(item)[:1], end)
        end = start + len(item)
        yield msgspec.Raw(memoryview(data)[start:end])


def _within_limits(batch: Batch) -> Batch:
    # Two quick bounds on the depth clear nearly every record: half the length, and the opening brackets.
    if max(map(len, batch.texts)) > 2 * MAX_DEPTH:
        for text, line in zip(batch.texts, batch.lines, strict=True):
            if len(text) > MAX_LINE:
                raise Fault(line, None, TOO_LONG)
            openings = len(text) - len(text.replace(b"{", b"").replace(b"[", b""))  # `count` is far slower
            if openings > MAX_DEPTH and MAX_DEPTH + 1 in _depths(text):
                raise Fault(line, None, TOO_DEEP)
    return batch


def _depths(text: bytes, initial: int = 0) -> Iterator[int]:
    structure = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    outside_strings = b"".join(structure.split(b'"')[::2])
    return accumulate(map(_STEPS.__getitem__, outside_strings), initial=initial)


def _line_too_deep(array: bytes) -> int | None:
    """Where the first such record begins."""
    depth, begins = -1, None
    for line, text in enumerate(io.BytesIO(array), start=1):
        for deeper in _depths(text, depth):
            depth, begins = deeper, line if depth <= 0 else begins
            if depth > MAX_DEPTH:
                return begins
    return None


def broken(text: bytes, line: int, *, last: bool) -> Fault:
    """Why a text that begins on that line is not JSON."""
    try:
        decoded = codecs.getincrementaldecoder("utf-8")().decode(text).rstrip()
        json.loads(decoded)
    except UnicodeDecodeError as error:
        cause = f"byte 0x{text[error.start]:02x} is not UTF-8; save the trace as UTF-8 or UTF-16"
        return Fault(line + text.count(b"\n", 0, error.start), None, cause)
    except json.JSONDecodeError as error:
        return Fault(line + error.lineno - 1, None, _cause(decoded, error, last))
    except RecursionError:
        return Fault(line, None, TOO_DEEP)
    except ValueError:
        return Fault(line, None, "broken JSON: a number has too many digits")
    return Fault(line, None, "broken JSON")


def _cause(text: str, error: json.JSONDecodeError, last: bool) -> str:
    rest = text[error.pos :]
    begun = error.msg.startswith("Unterminated string") or ("\\u" in error.msg and len(rest) < 6)
    unfinished = begun or any(word.startswith(rest) for word in _TOKENS)
    if unfinished and last:
        return "the last line is cut off; if its writer was interrupted, remove that line"
    if text.strip() == "{":
        return "broken JSON: a record must be on one line, or in an array; `jq -c .` rewrites such a file"
    if unfinished:
        return "broken JSON: the line ends before its record does"
    found = show(rest.partition("\n")[0][:30], 24)
    return f"broken JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}, before {found}"
