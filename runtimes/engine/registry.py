"""The tools on offer. Their names and signatures are in the store; their functions, in each process."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from latticework.runtimes.core import pins
from latticework.runtimes.engine.keying import Key, Keying, Refusals
from latticework.runtimes.stores.base import Store
from latticework.runtimes.values import decode, encode, require_name
from latticework.spec.errors import UsageError, suggest
from latticework.spec.immutable import replace
from latticework.spec.values import freeze, show

REGISTRIES = "registries"


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_digest: dict[str, frozenset[str]] = {"": frozenset()}
        self._functions: dict[str, tuple[Callable[..., Any], bool]] = {}  # and whether each is read-only
        self._keyings: dict[str, Keying | None] = {}

    def offered(self) -> frozenset[str]:
        """Each tool on offer now, as `name@signature`."""
        return self.named_by(self._store.head().registry)

    def offer(
        self,
        name: str,
        function: Callable[..., Any] | None = None,
        *,
        signature: Any = None,
        read_only: bool = False,
        key: Key | None = None,
        refusals: Refusals = (),
    ) -> str:
        """Puts a tool on offer, in place of any of that name, and returns its `name@signature`.

        The signature is a version string or a JSON schema. By default it is the function's parameters.
        A call is an effect, unless the tool is `read_only`. With a `key`, such as "refund/{order}", it
        happens once for each key. `refusals` are the errors which mean that it did not, and free the key.
        """
        require_name(name, "a tool")
        if "@" in name:
            raise UsageError(f"a tool's name cannot hold `@`; for {name!r}, use `signature=`")
        if function is not None and not callable(function):
            raise UsageError(f"the function of tool `{name}` is not callable; a schema goes in `signature=`")
        if type(read_only) is not bool:
            raise UsageError(f"`read_only` of tool `{name}` is True or False, not {read_only!r:.60}")
        tool = f"{name}@{_signature(function, signature)}"
        keying = _keying(name, function, read_only, key, refusals)
        if function is not None:
            self._keyings[tool] = keying
            self._functions[tool] = function, read_only
        with self._store.atomic():
            self.replace({tool, *(other for other in self.offered() if pins.name_of(other) != name)})
        return tool

    def withdraw(self, name: str) -> None:
        with self._store.atomic():
            offered = self.offered()
            self.replace(offered - {require_tool(name, offered)})

    def replace(self, tools: Iterable[str]) -> None:
        """Makes these the tools on offer, in one step. Each is a `name@signature`, or a bare name."""
        if isinstance(tools, str):
            raise UsageError(f"`replace` takes a list of tools, as in replace([{tools!r}])")
        offered = set(tools)
        for tool in offered:
            require_name(tool, "a tool")
        digest = _digest(json.dumps(sorted(offered)), 24) if offered else ""
        with self._store.atomic():
            self._store.put(REGISTRIES, digest, sorted(offered))
            self._store.put_head(replace(self._store.head(), registry=digest))

    def named_by(self, digest: str) -> frozenset[str]:
        if digest not in self._by_digest:
            self._by_digest[digest] = frozenset(self._store.get(REGISTRIES, digest))
        return self._by_digest[digest]

    def function(self, tool: str) -> Callable[..., Any]:
        if tool not in self._functions:
            raise UsageError(f"this process has no function for {tool}; give one to `runtime.tools.offer`")
        return self._functions[tool][0]

    @property
    def has_functions(self) -> bool:
        return bool(self._functions)

    def keying(self, tool: str) -> Keying | None:
        return self._keyings.get(tool)

    def is_read_only(self, tool: str) -> bool:
        return tool in self._functions and self._functions[tool][1]


def require_tool(name: str, offered: frozenset[str]) -> str:
    tool = pins.find(name, offered)
    if tool is None:
        hint = suggest(str(name), sorted(map(pins.name_of, offered))) if offered else "none is"
        raise UsageError(f"no tool `{name}` is on offer; {hint}")
    return tool


def _keying(
    name: str, function: Callable[..., Any] | None, read_only: bool, key: Key | None, refusals: Refusals
) -> Keying | None:
    if key is None:
        if refusals != ():
            raise UsageError(f"`refusals` of tool `{name}` say when its key is freed, so it needs `key=`")
        return None
    if function is None:
        raise UsageError(f"the `key` of tool `{name}` goes with its function, in each process that calls it")
    if read_only:
        raise UsageError(f"tool `{name}` is `read_only`, so it has no effect for a `key` to name")
    return Keying(name, function, key, refusals)


def _signature(function: Callable[..., Any] | None, given: Any) -> str:
    if isinstance(given, str):
        return given
    if given is not None:
        return _digest(show(freeze(decode(encode(given))), width=1 << 62), 8)
    try:
        parameters = str(inspect.signature(function)) if function else ""
    except ValueError:  # some built-in functions do not say
        parameters = ""
    # A default such as `object()` prints its address, which differs from process to process.
    return _digest(re.sub(r" at 0x\w+", "", parameters), 8)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
