"""Lays out TLA+, in which the column of a bullet is part of the meaning."""

from collections.abc import Iterable, Sequence

WIDTH = 72  # of one formula, before it is indented


def beside(*parts: str) -> str:
    """The parts one after another, each shifted as a block, so that its bullets stay aligned."""
    text = ""
    for part in parts:
        text += part.replace("\n", "\n" + " " * len(text.rpartition("\n")[2]))
    return text


def below(head: str, body: str) -> str:
    """`head body`, on one line if that is short."""
    line = f"{head} {body}"
    return line if fits(line) else f"{head}\n{beside('    ', body)}"


def fits(text: str) -> bool:
    return "\n" not in text and len(text) <= WIDTH


def bullets(symbol: str, items: Iterable[str]) -> str:
    return "\n".join(beside(f"{symbol} ", item) for item in items)


def define(head: str, body: str) -> str:
    return f"{head} ==\n{beside('    ', body)}"


def comment(text: str) -> str:
    """Any text as one line that the parser skips. What could end a comment or a module is broken up."""
    plain = " ".join(text.split()).encode("ascii", "backslashreplace").decode().replace("\x00", "")
    for mark in ("(*", "*)", "--", "--", "==", "=="):  # twice, since the marks of a long run overlap
        plain = plain.replace(mark, f"{mark[0]} {mark[1]}")
    return rf"\* {plain}"


def module(name: str, extends: Sequence[str], parts: Iterable[str]) -> str:
    return "\n\n".join([f"---- MODULE {name} ----\nEXTENDS {', '.join(extends)}", *parts, "====\n"])
