"""The tools file, which says what each tool reads and writes. No log format and no protocol does."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from latticework.runtimes.engine import arguments
from latticework.runtimes.engine.keying import filled
from latticework.spec.errors import UsageError, suggest

Templates = str | tuple[str, ...]
Names = tuple[str, ...]


class Use(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """Templates over a call's arguments. An argument that is a list gives one name for each item."""

    reads: Templates = ()
    writes: Templates = ()
    effect: Templates = ()
    value: str | None = None

    @cached_property
    def names(self) -> frozenset[str]:
        """The arguments that it needs."""
        return frozenset(name for names in self._needs.values() for name in names)

    @cached_property
    def _needs(self) -> dict[str, list[str]]:
        templates = (*_each(self.reads), *_each(self.writes), *_each(self.effect), self.value or "")
        return {each: arguments.fields(repr(each), [each]) for each in templates}

    def touched(self, named: Mapping[str, Any]) -> tuple[Names, Names, Names]:
        """The cells that the call reads, those that it writes, and the keys of its effects."""
        return self._all(self.reads, named), self._all(self.writes, named), self._all(self.effect, named)

    def written(self, named: Mapping[str, Any]) -> Any:
        """If the file does not say what the cells then hold, the arguments stand for it."""
        if self.value is None:
            return named
        if (whole := re.fullmatch(r"\{(\w+)\}", self.value)) and whole[1] in named:
            return named[whole[1]]
        try:
            return self.value.format_map(named)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise UsageError(f"{self.value!r} cannot take {error} from this call") from None

    def _all(self, templates: Templates, named: Mapping[str, Any]) -> Names:
        return tuple(dict.fromkeys(name for each in _each(templates) for name in self._filled(each, named)))

    def _filled(self, template: str, named: Mapping[str, Any]) -> Iterator[str]:
        lists = [name for name in self._needs[template] if isinstance(named.get(name), list)]
        lists = [name for name in lists if f"{{{name}}}" in template]
        for items in product(*map(named.__getitem__, lists)):
            yield filled(repr(template), template, {**named, **dict(zip(lists, items, strict=True))})


def _each(templates: Templates) -> Names:
    return (templates,) if isinstance(templates, str) else templates


def read_tools(path: str | os.PathLike[str]) -> dict[str, Use]:
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path}: is not UTF-8, which TOML has to be; save it as that") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not TOML: {error}") from None
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    tools = document.get("tools")
    if document.keys() != {"tools"} or not isinstance(tools, dict):
        raise UsageError(f"{path}: a tools file has a table [tools.NAME] for each tool, and nothing else")
    return {name: _use(f"{path}: [tools.{name}]", table) for name, table in tools.items()}


def _use(place: str, table: Any) -> Use:
    for key in table if isinstance(table, dict) else ():
        if key not in Use.__struct_fields__:
            raise UsageError(f"{place} has the unknown key `{key}`; {suggest(key, Use.__struct_fields__)}")
    try:
        use = msgspec.convert(table, Use)
        names = use.names
    except (msgspec.ValidationError, UsageError) as error:
        raise UsageError(f"{place}: {error}") from None
    if "" in (*names, *_each(use.reads), *_each(use.writes), *_each(use.effect)):
        raise UsageError(f"{place}: a template reads like 'note/{{key}}', and no part of it is empty")
    if use.value is not None and not use.writes:
        raise UsageError(f"{place} has a `value` and no `writes`")
    return use
