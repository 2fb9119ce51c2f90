"""A first tools file, guessed from the names of the tools and of their arguments."""

import json
import re
from collections.abc import Collection, Mapping

READING = {"read", "get", "load", "fetch", "list", "open", "view", "show", "lookup"}
WRITING = {"write", "set", "put", "save", "update", "edit", "delete", "remove", "create", "append", "add"}

HEADER = """\
# A guess from the names alone: check every line. Tools that touch one thing must name one cell.
#   reads = "note/{key}"       a template over the arguments; the result is the value
#   writes = "note/{key}"      with value = "{text}", if that is what a read would then give
#   effect = "refund/{order}"  what must happen only once
# A table with nothing in it says that the tool touches nothing shared. A tool with no table fails the check.
"""


def starting_file(arguments: Mapping[str, Collection[str]]) -> str:
    """`arguments` has the names that were seen, by tool."""
    return "\n".join(
        [HEADER, *(_table(tool, list(arguments[tool]), arguments) for tool in sorted(arguments))]
    )


def _table(tool: str, names: list[str], others: Mapping[str, Collection[str]]) -> str:
    verb, noun = _words(tool)
    table = f"[tools.{tool if re.fullmatch(r'[A-Za-z0-9_-]+', tool) else _quoted(tool)}]"
    seen = f"# arguments: {', '.join(map(_quoted, names)) or 'none by name'}"
    if verb not in READING | WRITING or not noun:
        return f"# {table}\n{seen}\n"
    alike = [others[each] for each in sorted(others) if _words(each)[1] == noun and others[each]]
    shared = [
        name for name in next(iter(alike), ()) if name.isidentifier() and all(name in each for each in alike)
    ]
    cell = f"{noun}/{{{shared[0]}}}" if shared else noun
    return f"{table}\n{seen}\n{'reads' if verb in READING else 'writes'} = {_quoted(cell)}\n"


def _words(tool: str) -> tuple[str, str]:
    words = [each.lower() for each in re.findall(r"[A-Z]?[a-z0-9]+", tool)] or [""]
    return words[0], words[-1] if len(words) > 1 else ""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
