"""The TLA+ twin of a Python machine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from latticework.models.ledger import flagged_history
from latticework.models.machine import Machine
from latticework.proofs.model import Edit, Model, Tla
from latticework.proofs.plan import bounds
from latticework.proofs.tlc.launch import source
from latticework.proofs.tlc.layout import bullets, comment, define, module
from latticework.proofs.tlc.source import applied, generated_guard
from latticework.spec.immutable import Map
from latticework.spec.levels import GUARD_ARGUMENTS, Guard
from latticework.spec.operation import KEY
from latticework.spec.sorts import AGENT, CELL, REPLICA, TOOL, VALUE, Bounds

_SETS = {"agents": AGENT, "cells": CELL, "values": VALUE, "tools": TOOL, "replicas": REPLICA, "keys": KEY}
_CONSTANTS = ("Agents", "Cells", "Values", "Tools", "Replicas", "MaxOps", "MaxEffects", "Drafts")


@dataclass(frozen=True)
class Twin:
    machine: Machine
    tla: Tla

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.machine.initial.__struct_fields__)


def twin_of(model: Model) -> Twin:
    assert model.tla is not None
    return Twin(model.machine, model.tla)


def edited(tla: Tla, edit: Edit) -> Tla:
    text = tla.texts.get(edit.module) or source(edit.module)
    if text.count(edit.old) != 1:
        raise ValueError(f"{edit.module}.tla has `{edit.old}` {text.count(edit.old)} times, and not once")
    return replace(tla, texts=tla.texts | {edit.module: text.replace(edit.old, edit.new)})


def on_base(name: str, init: str, next: str, **more: Any) -> Tla:
    """A machine of a module that extends Base.tla, whose `next` takes the bounds."""
    usual = Tla(name, init, f"{next}(b)", constants=_unread, record=within, extends=("Anomalies", "Levels"))
    return replace(usual, **more)


def history_of(machine: Machine, records: str = "History") -> str:
    """In TLA+, with the flags of the ledger if the machine keeps one."""
    return f"Flagged({records})" if machine.history is flagged_history else records


def generated_level(machine: Machine, guards: tuple[Guard, ...]) -> Tla:
    conditions = [
        define(
            f"Generated{action.capitalize()}(known, asked)",
            bullets("/\\", (applied(generated_guard(each), known, "asked") for each in own)) or "TRUE",
        )
        for action in GUARD_ARGUMENTS
        for own in [[guard for guard in guards if guard.action == action]]
        for known in ["known" if action == "land" else history_of(machine, "known")]
    ]
    step = "GeneratedNext(b) == Guarded(b, GeneratedCommit, GeneratedRetract, GeneratedLand)"
    below, init = "Levels", "BaseInit"
    if machine.history is flagged_history:
        below, init, step = "Ledger", "LedgerInit", rf"{step} /\ Flag"
    text = module("GeneratedLevel", [below], [comment(f"The level {machine.name}."), *conditions, step])
    return on_base("GeneratedLevel", init, "GeneratedNext", texts=Map(GeneratedLevel=text))


def within(sizes: Bounds) -> Mapping[str, Any]:
    """The bounds as Base.tla's record `b`."""
    sets = {name: frozenset(sort.elements(sizes)) for name, sort in _SETS.items()}
    switches = {name: sizes[name] > 0 for name in ("drafts", "deletes", "searches", "bases", "merges")}
    return {**sets, "ops": sizes["ops"], "effects": sizes["effects"], **switches}


def constants(sizes: Bounds) -> Mapping[str, Any]:
    """The bounds as Base.tla's constants, which only a machine's `Spec` reads."""
    record = within(sizes)
    return {name: record[name.removeprefix("Max").lower()] for name in _CONSTANTS}


def _unread(sizes: Bounds) -> Mapping[str, Any]:
    """TLC wants the constants all the same."""
    return constants(bounds())
