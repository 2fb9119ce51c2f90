"""Finds the models and protocols of users' files."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from latticework.machines.checks import check_machine, check_model
from latticework.machines.completion import completed
from latticework.machines.place import Place
from latticework.models import protocols
from latticework.models.base import BASE
from latticework.models.protocol import Protocol
from latticework.proofs.model import Model
from latticework.proofs.obligations.models import declared_models
from latticework.scripts import NAME, NAME_HINT
from latticework.spec.catalogue import Catalogue
from latticework.spec.discovery import declared
from latticework.spec.errors import suggest


def taken_names(catalogue: Catalogue) -> set[str]:
    """In lower case, as names become file names."""
    ours = [each.machine.name for each in declared(protocols, Protocol)]
    ours += [each.name for each in declared_models()]
    return {name.lower() for name in (*catalogue.levels, *catalogue.anomalies, *ours)}


def with_machines(
    catalogue: Catalogue, modules: Sequence[ModuleType], lines: Mapping[int, int | None]
) -> Catalogue:
    """`lines` gives, by its `id`, the line that made each declaration in the file that was given."""
    taken = taken_names(catalogue)
    rows: dict[str, Protocol] = {}
    models: dict[str, Model] = {}
    abouts = {module.__file__: module.__doc__ or "" for module in modules}
    found = list(_declared(modules, lines))
    for each, origin, at in sorted(found, key=lambda entry: isinstance(entry[0], Model)):
        (check_model(each, at) if isinstance(each, Model) else check_machine(each.machine, at))
        name = each.machine.name
        at.require(NAME.fullmatch(str(name)), f"{name!r} cannot be the name of a machine", NAME_HINT)
        is_about_a_row = isinstance(each, Model) and name in rows and rows[name].machine == each.machine
        is_free = name.lower() not in taken or (
            is_about_a_row and not models[name].invariants and not models[name].goals
        )
        at.require(
            is_free, f"the name `{name}` is taken", 'choose another, as with `machine.extended("other")`'
        )
        taken.add(name.lower())
        if isinstance(each, Protocol):
            _check_protocol(each, catalogue, at)
            rows[name], models[name] = each, Model(each.machine, origin=origin)
        else:
            models[name] = replace(completed(each, at), origin=origin, about=each.about or abouts[at.file])
    return replace(catalogue, models=models, protocols=rows)


def _declared(
    modules: Sequence[ModuleType], lines: Mapping[int, int | None]
) -> Iterator[tuple[Any, tuple[str, str], Place]]:
    """A file that is given, and also imported by another, has run twice. What it made counts once."""
    named = [
        (each, (Path(module.__file__ or "").stem, name), Place(module.__file__ or "", lines[id(each)] or 1))
        for module in modules
        for name, each in vars(module).items()
        if isinstance(each, Model | Protocol)
    ]
    made = {(type(each), _name(each)) for each, _, _ in named if lines[id(each)]}
    once = {id(each): (each, origin, at) for each, origin, at in reversed(named)}
    for each, origin, at in reversed(once.values()):
        if lines[id(each)] or (type(each), _name(each)) not in made or not _is_given(each, modules):
            yield each, origin, at


def _name(declaration: Model | Protocol) -> Any:
    return getattr(declaration.machine, "name", None)


def _is_given(imported: Model | Protocol, modules: Sequence[ModuleType]) -> bool:
    """It was imported from one of the files that were given."""
    files = {Path(module.__file__ or "").resolve() for module in modules}
    homes = (module for module in list(sys.modules.values()) if module not in modules)
    return any(
        Path(getattr(home, "__file__", None) or "").resolve() in files
        and any(each is imported for each in vars(home).values())
        for home in homes
    )


def _check_protocol(protocol: Protocol, catalogue: Catalogue, at: Place) -> None:
    hint = 'build it with `STORE.extended("name", ...)`; any other machine goes in a `Model`'
    at.require(protocol.machine.root is BASE, "a protocol's machine extends the base machine", hint)
    level, levels, anomalies = protocol.level, catalogue.levels, catalogue.anomalies
    at.require(level in levels, f"there is no level `{level}`", suggest(str(level), levels))
    for name in protocol.also_prevents:
        at.require(name in anomalies, f"there is no anomaly `{name}`", suggest(str(name), anomalies))
    at.require(
        protocol.incidental == Protocol.incidental, "`incidental` is ours", "list them in `also_prevents`"
    )
