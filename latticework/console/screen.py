"""Writes lines to a terminal or a log. Users' text is never read as markup."""

import textwrap
from typing import TextIO

from rich.console import Console
from rich.text import Text

from latticework.drawing.text import printable
from latticework.proofs.obligation import Outcome

WIDTH = 100
COLOURS = {"refuted": "bold red", "unknown": "yellow", "prevents": "green", "admits": "dim"}


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.console = Console(file=stream, highlight=False)
        if not self.console.is_terminal:
            self.console.width = WIDTH
        self.width = min(self.console.width, WIDTH)

    def say(self, text: str = "", style: str = "") -> None:
        """As it is, so that an id, a path or a command can be copied and searched for."""
        self.console.print(Text("\n".join(map(printable, text.split("\n"))), style), soft_wrap=True)

    def fit(self, text: str, style: str = "") -> None:
        """Broken between words, with the later lines further in than the first."""
        hanging = " " * (len(text) - len(text.lstrip()) + 4)
        lines = textwrap.wrap(
            text, self.width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
        )
        self.say("\n".join(lines), style)

    def tell(self, text: str, style: str = "") -> None:
        """A sentence. A log has no right margin, so there it stays on one line."""
        (self.fit if self.console.is_terminal else self.say)(text, style)


def scope(outcome: Outcome) -> str:
    """How far a verdict that something never happens reaches. A witness needs no such word."""
    if outcome.verdict not in ("proved", "exhausted", "sampled"):
        return ""
    if outcome.bounds:
        return f"within {outcome.reach}"
    return "at any size" if outcome.verdict == "proved" else ""
