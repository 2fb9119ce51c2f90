"""What a run is asked to verify. Every family of obligations is derived from this."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from latticework.models import protocols
from latticework.models.levels import level_machine
from latticework.models.machine import Machine
from latticework.models.protocol import Protocol
from latticework.proofs.scope import Scope, Scopes, listed
from latticework.spec.catalogue import Catalogue
from latticework.spec.discovery import declared
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.levels import CHAIN, Level
from latticework.spec.sorts import Bounds

# Every bound of the base machine. A feature is off at 0.
_FEATURES = ("tools", "effects", "replicas", "keys", "drafts", "deletes", "searches", "bases", "merges")
BOUND_NAMES = ("agents", "cells", "values", "ops", *_FEATURES)


def bounds(**given: int) -> Map[str, int]:
    """Bounds for the base machine: one agent, cell, value and operation unless more are given."""
    return Map({name: int(name not in _FEATURES) for name in BOUND_NAMES}) | given


# Every feature of the base machine is on.
Z3_BOUNDS = bounds(**dict.fromkeys(_FEATURES, 1)) | Map(
    agents=3, cells=2, values=2, ops=4, tools=2, effects=2, replicas=2, steps=10
)
# For an effect to overtake one of two that have landed, there must be three.
THREE_EFFECTS = bounds(cells=0, effects=3, steps=10)


@dataclass(frozen=True)
class Row:
    """A row of the matrix: a level or a runtime."""

    machine: Machine
    level: str  # itself, or the level that the runtime refines
    prevents: tuple[str, ...]  # claimed
    is_runtime: bool
    summary: str
    is_built_in: bool = True
    has_lemmas: bool = True  # then a failed induction fails the run, and else it only widens the search
    incidental: tuple[str, ...] = ()  # also claimed, and left to Z3: they would need large searches of TLC

    @property
    def name(self) -> str:
        return self.machine.name


@dataclass(frozen=True)
class Plan:
    catalogue: Catalogue
    overrides: Bounds = EMPTY  # from --bounds
    deep: bool = False
    only: tuple[str, ...] = ()  # globs over ids; none selects everything
    timeout: float = 180  # seconds, for each obligation
    postgres: str | None = field(default=None, repr=False)  # a URL, which may hold a password

    def selects(self, obligation_id: str) -> bool:
        return not self.only or any(fnmatchcase(obligation_id, glob) for glob in self.only)

    def scope(self, usual: Bounds, deep: Bounds = EMPTY) -> Map[str, int]:
        """The usual bounds of an obligation, changed by `deep` in a deep run, and then by the user's."""
        chosen = Map(usual) | (deep if self.deep else {})
        return chosen | {name: size for name, size in self.overrides.items() if name in chosen}

    def scopes(self, usual: Scopes) -> list[Scope]:
        """Those that this run goes through, each once, with the bounds that it has in this run."""
        chosen = (
            Scope(
                Map(each.bounds) if each.fixed else self.scope(each.bounds, each.deep),
                EMPTY,
                each.without,
                each.limits,
            )
            for each in listed(usual)
            if self.deep or not each.deep_only
        )
        return list(dict.fromkeys(chosen))

    @cached_property
    def z3_bounds(self) -> Map[str, int]:
        """By default a run has room to begin and commit every operation, and two steps more."""
        sizes = self.scope(Z3_BOUNDS, {"cells": 3, "values": 3, "ops": 6, "tools": 3, "effects": 3})
        return sizes | {"steps": self.overrides.get("steps", 2 * sizes["ops"] + 2)}

    def near(self, shortest: int) -> Map[str, int]:
        """Bounds for a search for a variant of a run of that many steps. Each step more is dear."""
        bounds = self.z3_bounds
        if self.deep or "steps" in self.overrides:
            return bounds
        return bounds | {"steps": max(2 * bounds["ops"], shortest + 2)}

    @cached_property
    def rows(self) -> dict[str, Row]:
        """The levels, and then the runtimes from the weakest up."""
        levels = [self._level_row(level) for level in self.catalogue.levels.values()]
        ordered = sorted(declared(protocols, Protocol), key=lambda each: (each.level, each.order))
        runtimes = map(self._runtime_row, ordered)
        own = (  # nothing is claimed of a user's protocol that the user has not said
            replace(self._runtime_row(each), is_built_in=False, has_lemmas=False, incidental=())
            for each in self.catalogue.protocols.values()
        )
        return {row.name: row for row in (*levels, *runtimes, *own)}

    def _level_row(self, level: Level) -> Row:
        name, machine = level.name, level_machine(level.name, self.catalogue.levels)
        summary = f"excludes {', '.join(self.catalogue.excluded(name)) or 'nothing'}"
        is_built_in = level in CHAIN
        has_lemmas = is_built_in or level.lemmas is not None
        return Row(machine, name, self.catalogue.prevented(name), False, summary, is_built_in, has_lemmas)

    def _runtime_row(self, protocol: Protocol) -> Row:
        prevents = (*self.catalogue.prevented(protocol.level), *protocol.also_prevents)
        return Row(
            protocol.machine, protocol.level, prevents, True, protocol.summary, incidental=protocol.incidental
        )
