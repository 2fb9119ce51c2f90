"""Texts for which there is no room in memory."""

import io
import weakref
from array import array
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

from latticework.traces.errors import Fault

BUFFER = 1 << 16  # bytes


class Shelf:
    """A list of texts in a temporary file, which is made when it is first needed."""

    def __init__(self) -> None:
        self._starts = array("q", [0])  # of each, and of the next

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> bytes:
        start, end = self._starts[number : number + 2]
        try:
            self._file.seek(start)
            return self._file.read(end - start)
        except OSError as error:
            raise _fault(error) from None

    def extend(self, texts: Iterable[bytes]) -> None:
        try:
            self._file.seek(0, io.SEEK_END)
            # Only writing is buffered: texts are read in any order, and each read would fill the buffer.
            with open(self._file.fileno(), "wb", BUFFER, closefd=False) as writer:
                self._starts.extend(accumulate(map(writer.write, texts), initial=self._starts.pop()))
        except OSError as error:
            raise _fault(error) from None

    @cached_property
    def _file(self) -> io.FileIO:
        from tempfile import TemporaryFile  # slow to import, and seldom needed

        file = TemporaryFile(buffering=0)  # noqa: SIM115  (it lives as long as the texts do)
        weakref.finalize(self, file.close)
        return file


def _fault(error: OSError) -> Fault:
    cause = f"cannot keep its long texts in a temporary file ({error.strerror}); set TMPDIR"
    return Fault(None, None, cause)
