"""The TLA+ twin of each Python machine, and its bounds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from latticework.models.levels import level_guards
from latticework.models.machine import Machine
from latticework.proofs.plan import Plan, Row
from latticework.proofs.tlc.driver import source
from latticework.proofs.tlc.layout import bullets, comment, define, module
from latticework.proofs.tlc.source import applied, generated_guard
from latticework.proofs.tlc.values import Fields
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.levels import CHAIN, GUARD_ARGUMENTS, Guard
from latticework.spec.sorts import AGENT, CELL, REPLICA, TOOL, VALUE, Bounds

# The protocols that are written on Store.tla, with their initial states. Each has a module of its name.
PROTOCOLS = {
    "unguarded": "BaseInit", "locking": "LockingInit", "snapshot": "TrackingInit", "ssi": "TrackingInit",
    "causal": "TrackingInit", "sequenced": "SequencedInit", "pinned": "SequencedInit", "gated": "GatedInit",
}  # fmt: skip
_CONSTANTS = ("Agents", "Cells", "Values", "Tools", "Replicas", "MaxOps", "MaxEffects", "Drafts")


@dataclass(frozen=True)
class Twin:
    machine: Machine
    module: str  # which extends Base
    init: str
    next: str  # an operator that takes the bounds
    texts: Map[str, str] = EMPTY  # modules that are not those of spec/tla

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.machine.initial.__struct_fields__)

    def edited(self, name: str, old: str, new: str) -> "Twin":
        """With one passage of one module replaced."""
        text = self.texts.get(name) or source(name)
        if text.count(old) != 1:
            raise ValueError(f"{name}.tla has `{old}` {text.count(old)} times, and not once")
        return replace(self, texts=self.texts | {name: text.replace(old, new)})


def has_twin(row: Row) -> bool:
    return not row.is_runtime or row.name in PROTOCOLS


def is_written(row: Row) -> bool:
    return row.is_runtime or any(level.name == row.name for level in CHAIN)


def twin_of(plan: Plan, row: Row) -> Twin:
    if row.is_runtime:
        name = row.name.capitalize()
        return Twin(row.machine, name, PROTOCOLS[row.name], f"{name}Next")
    if is_written(row):
        return Twin(row.machine, "Levels", "BaseInit", f"{row.name}Next")
    text = _level_module(row.name, level_guards(row.name, plan.catalogue.levels))
    return Twin(row.machine, "GeneratedLevel", "BaseInit", "GeneratedNext", Map(GeneratedLevel=text))


def _level_module(name: str, guards: tuple[Guard, ...]) -> str:
    conditions = [
        define(
            f"Generated{action.capitalize()}(known, asked)",
            bullets("/\\", (applied(generated_guard(each), "known", "asked") for each in own)) or "TRUE",
        )
        for action in GUARD_ARGUMENTS
        for own in [[guard for guard in guards if guard.action == action]]
    ]
    machine = "GeneratedNext(b) == Guarded(b, GeneratedCommit, GeneratedRetract, GeneratedLand)"
    return module("GeneratedLevel", ["Levels"], [comment(f"The level {name}."), *conditions, machine])


def within(bounds: Bounds) -> Fields:
    """The bounds as a machine's `Next(b)` takes them."""
    sorts = {"agents": AGENT, "cells": CELL, "values": VALUE, "tools": TOOL, "replicas": REPLICA}
    sets = {name: frozenset(sort.elements(bounds)) for name, sort in sorts.items()}
    return Fields(sets, ops=bounds["ops"], effects=bounds["effects"], drafts=bounds["drafts"] > 0)


def constants(bounds: Bounds) -> Mapping[str, Any]:
    """The bounds as a machine's `Spec` takes them."""
    return dict(zip(_CONSTANTS, within(bounds).values(), strict=True))
