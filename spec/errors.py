"""Errors that are the user's to fix. The command line prints them plainly and exits with status 2."""

import difflib
from collections.abc import Iterable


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
