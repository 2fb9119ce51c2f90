"""Replaces methods and functions, for all who hold them, and puts them back."""

import ctypes
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from latticework.proofs.schedules.baton import LOCAL

# Called as `hook(strand, real, *args, **kwargs)`, and only on a thread of the scenario.
Hook = Callable[..., Any]

_ABSENT = object()
_IMMUTABLE = 1 << 8  # of a type's flags


class Patches(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._functions: dict[int, tuple[Any, Any]] = {}

    def method(self, owner: type, names: str, hook: Hook) -> None:
        """Those of the names that this version of Python has."""
        for name in names.split():
            if hasattr(owner, name):
                self.attribute(owner, name, hooked(getattr(owner, name), hook))

    def attribute(self, owner: Any, name: str, value: Any) -> None:
        self.callback(_assign, owner, name, vars(owner).get(name, _ABSENT))
        _assign(owner, name, value)

    def function(self, real: Any, hook: Hook) -> None:
        """Takes effect with `rebind`."""
        self._functions[id(real)] = (real, hooked(real, hook))

    def rebind(self) -> None:
        """In every module, as `from time import sleep` keeps the function that it found."""
        pairs, self._functions = self._functions, {}
        self.callback(_rebind, {id(new): real for real, new in pairs.values()})
        _rebind({key: new for key, (_, new) in pairs.items()})

    def family(self, base: type, patch: Callable[[type], None]) -> None:
        """Patches each subclass, also those that are yet to be defined."""
        for each in set(_subclasses(base)):
            patch(each)

        def defined(new: type, /, **options: Any) -> None:
            super(base, new).__init_subclass__(**options)  # type: ignore[arg-type]
            patch(new)

        self.attribute(base, "__init_subclass__", classmethod(defined))


def hooked(real: Any, hook: Hook) -> Any:
    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        strand = LOCAL.strand
        if strand is None or strand.inside:
            return real(*args, **kwargs)
        return hook(strand, real, *args, **kwargs)

    return call


def _assign(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, type) and owner.__flags__ & _IMMUTABLE:
        # An app makes its locks when it is imported, so a stand-in class would come too late. The type itself
        # has to change, and CPython has no public way to do that to one of its own.
        namespace = gc.get_referents(vars(owner))[0]
        kept = namespace.pop(name, None)  # alive until the caches have forgotten it
        if value is not _ABSENT:
            namespace[name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
        del kept
    elif value is _ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


def _rebind(replacements: dict[int, Any]) -> None:
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and not name.startswith("latticework.proofs.schedules."):
            namespace = object.__getattribute__(module, "__dict__")  # which wakes no lazy module
            if not replacements.keys().isdisjoint(map(id, namespace.values())):
                for key, value in list(namespace.items()):
                    if id(value) in replacements:
                        namespace[key] = replacements[id(value)]


def _subclasses(base: type) -> Iterator[type]:
    each: type
    for each in base.__subclasses__():
        yield each
        yield from _subclasses(each)
