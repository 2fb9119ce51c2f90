"""Finds what a folder of modules declares, so that adding a file is all that it takes."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


def modules(package: ModuleType) -> Iterator[ModuleType]:
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        yield importlib.import_module(found.name)


def declared_in(found: Iterable[ModuleType], kind: type[T]) -> list[T]:
    """Each object of that kind that one of the modules has a name for, once."""
    values = (value for module in found for value in vars(module).values())
    return list({id(value): value for value in values if isinstance(value, kind)}.values())


def declared(package: ModuleType, kind: type[T]) -> list[T]:
    return declared_in(modules(package), kind)
