"""Loads the catalogue: the files of `spec/anomalies/`, and the user's own, by one path."""

import functools
import importlib
import pkgutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from latticework.proofs.symbolic.definitions import anomaly_formula, guard_formula, lemma_formula
from latticework.runtimes import detectors
from latticework.scripts import NAME, NAME_HINT, faults_in, running
from latticework.spec import anomalies
from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.catalogue import Catalogue
from latticework.spec.discovery import declared, declared_in
from latticework.spec.errors import DefinitionError, suggest
from latticework.spec.levels import CHAIN, Guard, Level
from latticework.spec.source import error_at

T = TypeVar("T")


def load(files: Iterable[str | Path] = (), *, machines: bool = False) -> Catalogue:
    """Raises `DefinitionError`, with file and line, for any fault in a declaration.

    `machines` loads models and protocols too, which only `verify` has a use for.
    """
    lines: dict[int, int | None] = {}
    loaded = {Path(module.__file__ or "").resolve(): module for module in _built_in()}
    for file in map(Path, files):
        if file.resolve() not in loaded:
            loaded[file.resolve()] = _run(file, machines, lines)
    modules = list(loaded.values())
    shipped = declared(detectors, Detector)
    known = _anomalies(_once(modules, Anomaly))
    levels = _levels(_once(modules, Level), _once(modules, Guard), known)
    catalogue = Catalogue(known, _detectors([*shipped, *_once(modules, Detector)], known), levels)
    if not (machines and lines):
        return catalogue
    from latticework.machines.loading import with_machines  # which loads the solver

    return with_machines(catalogue, modules, lines)


def _once(modules: list[ModuleType], kind: type[T]) -> list[T]:
    """A file that is given, and also imported by another, has run twice. Its declarations count once."""
    first: dict[object, T] = {}
    for module in modules:
        seen: Counter[object] = Counter()  # a function that declares gives all that it makes one origin
        for each in declared_in([module], kind):
            seen[origin := _origin(each)] += 1
            first.setdefault((origin, seen[origin]), each)
    return list(first.values())


def _origin(declaration: object) -> tuple[object, ...]:
    match declaration:
        case Level(name, where=(file, line)):
            return name, Path(file).resolve(), line
        case Anomaly(name, function) | Detector(name, function) | Guard(name, function):
            return name, Path(function.__code__.co_filename).resolve(), function.__code__.co_firstlineno
    raise TypeError(declaration)


def _built_in() -> Iterator[ModuleType]:
    for found in pkgutil.iter_modules(anomalies.__path__):
        with faults_in(str(Path(anomalies.__path__[0], f"{found.name}.py"))):
            module = importlib.import_module(f"{anomalies.__name__}.{found.name}")
        yield module


def _run(file: Path, machines: bool, lines: dict[int, int | None]) -> ModuleType:
    """Adds to `lines`, by its `id`, the line that made each model and protocol, or None if it is imported."""
    from latticework.declarations import refuse_lost, watching
    from latticework.models.protocol import Protocol
    from latticework.proofs.model import Model

    with watching(file) as made, running(file) as module:
        refuse_lost(file, module, made)
    own = [*declared_in([module], Model), *declared_in([module], Protocol)]
    lines |= {id(each): next((line for other, line in made if other is each), None) for each in own}
    if not (own and machines) and not any(
        declared_in([module], kind) for kind in (Anomaly, Detector, Level, Guard)
    ):
        if own:
            raise DefinitionError(
                str(file), 1, "the file declares only machines", "give it to `latticework verify`"
            )
        hint = (
            'put @anomaly("its-name") on the definition; a level or a model needs a name, '
            "outside any `if`, as in `mine = level(...)` or `MODEL = Model(...)`"
        )
        raise DefinitionError(str(file), 1, "the file declares nothing", hint)
    return module


def _anomalies(found: list[Anomaly]) -> dict[str, Anomaly]:
    known: dict[str, Anomaly] = {}
    for each in found:
        if not NAME.fullmatch(each.name):
            raise error_at(each.definition, f"{each.name!r} cannot be the name of an anomaly", NAME_HINT)
        # Names become file names, which some systems compare without case.
        if twin := next((other for other in known.values() if other.name.lower() == each.name.lower()), None):
            hint = f"choose another name; the first is in {twin.definition.__code__.co_filename}"
            raise error_at(each.definition, f"there is already an anomaly named `{twin.name}`", hint)
        _require_translatable(each)
        known[each.name] = each
    return known


@functools.lru_cache(maxsize=256)
def _require_translatable(anomaly: Anomaly) -> None:
    """This takes far longer than to check a short history, and `find_races` checks many."""
    anomaly_formula(anomaly, explained=True)


def _detectors(found: list[Detector], known: dict[str, Anomaly]) -> dict[str, Detector]:
    by_name: dict[str, Detector] = {}
    for each in found:
        if each.anomaly not in known:
            raise error_at(each.find, f"there is no anomaly `{each.anomaly}`", suggest(each.anomaly, known))
        if by_name.setdefault(each.anomaly, each) is not each:
            raise error_at(
                each.find, f"`{each.anomaly}` already has a detector", "an anomaly has one at most"
            )
    return by_name


def _levels(found: list[Level], guards: list[Guard], known: dict[str, Anomaly]) -> dict[str, Level]:
    levels = {level.name: level for level in CHAIN}
    for level in found:
        _check_level(level, levels, known)
        levels[level.name] = level
    for each in known.values():
        if each.prevented_by is not None and each.prevented_by not in [*levels][1:]:
            problem = f"there is no level `{each.prevented_by}` that could prevent `{each.name}`"
            raise error_at(each.definition, problem, suggest(str(each.prevented_by), [*levels][1:]))
    used = Counter(map(_origin, {guard for level in found for guard in level.guards}))
    for guard in guards:
        used[_origin(guard)] -= 1
        if used[_origin(guard)] < 0:
            hint = 'add `mine = level("my-level", above="L0", excludes=[...], guards=[...])`'
            raise error_at(guard.allows, f"no level uses the guard `{guard.allows.__name__}`", hint)
    return levels


def _check_level(level: Level, levels: dict[str, Level], known: dict[str, Anomaly]) -> None:
    from latticework.models import protocols
    from latticework.models.protocol import Protocol

    def require(holds: Any, problem: str, hint: str) -> None:
        if not holds:
            raise DefinitionError(*level.where, problem, hint)

    taken = [*levels, *(each.machine.name for each in declared(protocols, Protocol))]
    require(NAME.fullmatch(str(level.name)), f"{level.name!r} cannot be the name of a level", NAME_HINT)
    require(
        level.name.lower() not in map(str.lower, taken), f"the name `{level.name}` is taken", "choose another"
    )
    require(level.above in levels, f"there is no level `{level.above}`", suggest(str(level.above), levels))
    require(level.adds, "the level excludes nothing new", "list an anomaly in `excludes`")
    for name in level.adds:
        require(name in known, f"there is no anomaly `{name}`", suggest(str(name), known))
    for guard in level.guards:
        require(isinstance(guard, Guard), "one of `guards` is not a guard", 'put @guard("commit") on it')
        guard_formula(guard)
    for lemma in level.lemmas or ():
        lemma_formula(lemma)
