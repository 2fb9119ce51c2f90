"""Makes any text safe to show, and guesses how much room it takes without loading a font."""

import unicodedata

from latticework.spec.values import shared_start

MONO = 7.25  # pixels to a column of 12px monospace


def printable(text: str) -> str:
    """The text with each character that would break XML, hide or reorder its neighbours spelt out."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp") else char
        for char in text
    )


def columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def mono_width(text: str) -> float:
    return MONO * columns(text)


def prose_width(text: str, size: float = 14) -> float:
    """A little more than the width in Helvetica."""
    return size * sum(_ems(char) for char in text)


def _ems(char: str) -> float:
    if char in " .,:;'!|()[]fijlrt\"":
        return 0.31
    if char in "mwMW@%…—→" or columns(char) == 2:
        return 1
    return 0.76 if char.isupper() else 0.57


def fit(text: str, room: int) -> str:
    """At most that many columns. Both ends stay, as paths and ids often differ only at the end."""
    text = printable(text if len(text) <= 2 * room else text[:room] + text[-room:])
    if columns(text) <= room:
        return text
    tail = _start(text[::-1], room // 3)[::-1]
    return f"{_start(text, room - 1 - columns(tail))}…{tail}"


def _start(text: str, room: int) -> str:
    text = text[:room]
    while columns(text) > room:
        text = text[:-1]
    return text


def fit_apart(text: str, others: set[str], room: int) -> str:
    """As `fit`, but starting near the first difference if one of the others would look the same."""
    short = fit(text, room)
    alike = [other for other in others if other != text and fit(other, room) == short]
    if not alike:
        return short
    start = max(shared_start(text, other) for other in alike) - room // 4
    return f"…{_start(printable(text[max(start, 0) :][:room]), room - 2)}…"


def wrap(text: str, room: float) -> list[str]:
    """Lines of at most that many pixels. A word that is too long for a line is broken."""
    lines = [""]
    for word in printable(text).split(" "):
        if lines[-1] and prose_width(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
            continue
        if lines[-1]:
            lines.append("")
        for char in word:
            if prose_width(lines[-1] + char) > room:
                lines.append("")
            lines[-1] += char
    return lines


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
