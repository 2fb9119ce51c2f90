"""What is wrong with a trace, and where."""

from collections.abc import Iterator
from contextlib import contextmanager

from latticework.drawing.text import printable
from latticework.spec.errors import UsageError


class TraceError(UsageError):
    """A trace that cannot be read. `line` and `field` are None where the fault has none."""

    def __init__(self, path: str, line: int | None, field: str | None, cause: str) -> None:
        super().__init__(path, line, field, cause)
        self.path, self.line, self.field, self.cause = path, line, field, cause

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return printable(f"{place}: `{self.field}` {self.cause}" if self.field else f"{place}: {self.cause}")


class NoToolsFile(TraceError):
    """Spans were given without a tools file."""

    def __init__(self, path: str, cause: str, starting_file: str) -> None:
        super().__init__(path, None, None, cause)
        self.args, self.starting_file = (path, cause, starting_file), starting_file


class Fault(Exception):
    """As TraceError, from code that does not know the name of the file."""

    def __init__(self, line: int | None, field: str | None, cause: str) -> None:
        super().__init__(line, field, cause)
        self.line, self.field, self.cause = line, field, cause


@contextmanager
def faults_of(path: str) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise TraceError(path, fault.line, fault.field, fault.cause) from None
