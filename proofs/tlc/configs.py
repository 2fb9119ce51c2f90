"""Reads a .cfg file as TLC does: a stream of tokens, in which lines mean nothing and comments nest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from latticework.spec.immutable import Map

_PLURALS = {
    "CONSTANTS": "CONSTANT", "INVARIANTS": "INVARIANT", "PROPERTIES": "PROPERTY",
    "CONSTRAINTS": "CONSTRAINT", "ACTION_CONSTRAINTS": "ACTION_CONSTRAINT",
}  # fmt: skip
_KEYWORDS = {
    *_PLURALS.values(), "SPECIFICATION", "INIT", "NEXT", "VIEW", "SYMMETRY", "TYPE", "TYPE_CONSTRAINT",
    "CHECK_DEADLOCK", "ALIAS", "POSTCONDITION",
}  # fmt: skip
_TOKEN = re.compile(
    r"""(?P<blank> [ \t\r\n]+ | \\\*[^\r\n]* )
      | (?P<comment> \(\* )
      | "(?: [^"\\`\r\n] | \\["\\tnfr] | `[ -~]*?' )*"
      | \w+
      | /\\ | \\/ | //  # so that what follows is not taken for a comment
      | (?![";?`]) [!-~]""",
    re.VERBOSE | re.ASCII,
)
_BRACKET = re.compile(r"\(\*|\*\)")


class Unreadable(Exception):
    """TLC would take the fault for the end of the file, say nothing, and check only what came before."""

    def __init__(self, text: str, position: int, problem: str) -> None:
        super().__init__(problem)
        self.line = text.count("\n", 0, position) + 1


@dataclass(frozen=True)
class Settings:
    # For TLC, line for line. The comments are blank, and so is CHECK_DEADLOCK, which TLC 2.15 does not know.
    text: str
    sections: Map[str, tuple[str, ...]]  # the tokens after each keyword, which is in the singular

    def named(self, *keywords: str) -> list[str]:
        """As in "CONSTRAINT Small"."""
        return [f"{keyword} {name}" for keyword in keywords for name in self.sections.get(keyword, ())]

    @property
    def allows_deadlock(self) -> bool:
        return "FALSE" in self.sections.get("CHECK_DEADLOCK", ())


def read_settings(text: str) -> Settings:
    sections: dict[str, tuple[str, ...]] = {}
    kept, keyword, tokens = list(re.sub(r"[^\n]", " ", text)), "", _tokens(text)
    for token in tokens:
        if token[0] == "CHECK_DEADLOCK":
            value = next(tokens, None)
            if value is None or value[0] not in ("TRUE", "FALSE") or token[0] in sections:
                raise Unreadable(text, token.start(), "CHECK_DEADLOCK comes once, and takes TRUE or FALSE")
            sections[token[0]], keyword = (value[0],), ""
            continue
        kept[token.start() : token.end()] = token[0]
        if (word := _PLURALS.get(token[0], token[0])) in _KEYWORDS:
            keyword = word
        elif keyword:
            sections[keyword] = (*sections.get(keyword, ()), token[0])
        else:
            raise Unreadable(
                text, token.start(), f"a keyword such as INVARIANT is needed before `{token[0]}`"
            )
    return Settings("".join(kept) + "\n", Map(sections))


def _tokens(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            what = "this string" if text[position] == '"' else f"the character {text[position]!a}"
            raise Unreadable(text, position, f"TLC cannot read {what}, and would ignore the rest of the file")
        position = _after_comment(text, position) if token["comment"] else token.end()
        if not token.lastgroup:
            yield token


def _after_comment(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "(*" else -1
        if depth == 0:
            return bracket.end()
    raise Unreadable(text, start, "this comment is never closed, so TLC would ignore the rest of the file")
