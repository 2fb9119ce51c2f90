"""Errors that are the user's to fix. The command line prints them plainly and exits with status 2."""

import difflib
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class UsageError(ValueError):
    """Bad usage or bad input. The message names the cause."""


class DefinitionError(UsageError):
    """A fault in a Python file that declares anomalies, detectors, guards or levels."""

    def __init__(self, file: str, line: int, problem: str, hint: str) -> None:
        super().__init__(file, line, problem, hint)
        self.file, self.line, self.problem, self.hint = file, line, problem, hint

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.problem}\n  hint: {self.hint}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for a word that is none of the known ones."""
    choices = list(known)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(choices)}"


@contextmanager
def blaming(function: Callable[..., Any]) -> Iterator[None]:
    """Reports whatever a user's function raises at its own file and line."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        file = function.__code__.co_filename
        if not any(frame.filename == file for frame in traceback.extract_tb(error.__traceback__)):
            raise
        raise raised_in(file, error) from None


def raised_in(file: str, error: BaseException) -> DefinitionError:
    """The error, placed at the last line of that file that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    hint = "this was raised as the line ran; mend it and run again"
    return DefinitionError(file, (lines[-1] if lines else 0) or 1, f"{type(error).__name__}: {error}", hint)
