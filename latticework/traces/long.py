"""Long texts, such as pages of model output, are kept once each. Past a limit, they go to disk."""

import io
import sys
import weakref
from array import array
from contextlib import suppress
from functools import cached_property
from typing import IO

from msgspec import Raw

from latticework.traces.errors import Fault

MOST_HELD = 300_000_000  # bytes

_hash = hash


class LongTexts(dict[str, Raw]):
    """Looking up a text gives what stands in for it: the sign, and a number that only equal texts share."""

    def __init__(self, sign: bytes) -> None:
        self._sign, self._held = sign, 0
        self._fresh: list[str] = []  # these are numbered on from those in the file
        self._starts = array("q", [0])  # of those in the file, and of the next
        self._filed: dict[int, int] = {}  # their numbers, each under the first free key from its hash on

    def __missing__(self, text: str) -> Raw:
        if self._held > MOST_HELD:
            self._file_all()
        number = self._filed.get(self._key(text)) if self._filed else None
        if number is None:
            number = len(self._starts) - 1 + len(self._fresh)
            self._fresh.append(text)
        self._held += sys.getsizeof(text)
        self[text] = stand_in = Raw(b"%b%d" % (self._sign, number))
        return stand_in

    def text(self, number: int) -> str:
        if (place := number - len(self._starts) + 1) >= 0:
            return self._fresh[place]
        start, end = self._starts[number : number + 2]
        self._file.seek(start)
        return self._file.read(end - start).decode(errors="surrogatepass")

    def _key(self, text: str) -> int:
        key = _hash(text)
        while key in self._filed and self.text(self._filed[key]) != text:
            key += 1
        return key

    def _file_all(self) -> None:
        try:
            self._file.seek(0, io.SEEK_END)
            for text in self._fresh:
                key = _hash(text)
                while key in self._filed:
                    key += 1
                self._filed[key] = len(self._starts) - 1
                self._starts.append(self._starts[-1] + self._file.write(text.encode(errors="surrogatepass")))
            self._file.flush()
        except OSError as error:
            cause = f"cannot keep its long values in a temporary file ({error.strerror}); set TMPDIR"
            raise Fault(None, None, cause) from None
        self._fresh, self._held = [], 0
        self.clear()

    @cached_property
    def _file(self) -> IO[bytes]:
        from tempfile import TemporaryFile  # slow to import, and seldom needed

        file = TemporaryFile()  # noqa: SIM115  (it lives as long as the texts do)
        weakref.finalize(self, _discard, file)
        return file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing fails to write what nobody will read
        file.close()
