"""Builds HTML and SVG. Whatever is not already markup is escaped, so a user's text stays text."""

import re
from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from latticework.drawing.text import printable

Content: TypeAlias = str | Iterable["Content"] | None

_VOID = {"br", "img", "input", "link", "meta"}
# A line break after these keeps the difference between two versions of a page readable.
_BLOCKS = {"div", "dd", "g", "h1", "h2", "h3", "li", "p", "section", "table", "tr", "details", "figure"}


class Markup(str):
    """Text that is HTML or SVG already."""


def join(*content: Content) -> Markup:
    return Markup("".join(map(_escaped, content)))


def _escaped(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return "\n".join(escape(printable(line), quote=False) for line in content.split("\n"))
    return "" if content is None else join(*content)


def tag(selector: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """`tag("p.note.small", "Hello", data_step=1)`. An attribute that is None is left out."""
    name, *classes = selector.split(".")
    named = {"class": " ".join(filter(None, classes)) or None, **attributes}
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in named.items()
        if value is not None
    )
    closing = "" if name in _VOID else f"</{name}>"
    return Markup(f"<{opening}>{join(*content)}{closing}" + "\n" * (name in _BLOCKS))


def _attribute(value: str | float) -> str:
    return escape(printable(value)) if isinstance(value, str) else f"{round(value, 1):g}"


def table(headings: Iterable[Content], rows: Iterable[Iterable[Content]], style: str = "") -> Markup:
    """It scrolls by itself on a narrow screen."""
    head = tag("thead", tag("tr", (tag("th", heading) for heading in headings)))
    body = tag("tbody", (tag("tr", (tag("td", entry) for entry in row)) for row in rows))
    return tag("div.scroll", tag(f"table.{style}", head, body))


def with_code(text: str) -> Markup:
    """What stands between backticks is set as code."""
    return join(tag("code", part) if n % 2 else part for n, part in enumerate(re.split(r"`([^`]+)`", text)))


def separated(items: Iterable[Content], separator: Content = ", ") -> Markup:
    return Markup(join(separator).join(map(_escaped, items)))
