"""A verification workbench for concurrency anomalies in multi-agent LLM systems.

The names in `__all__`, and those that the manual shows, are the public interface.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latticework.machines.testing import assert_lock_step
    from latticework.models.machine import Action, Machine
    from latticework.proofs.claims.liveness import LeadsTo
    from latticework.proofs.driver import Driver
    from latticework.proofs.model import Model
    from latticework.proofs.schedules.shared import shared
    from latticework.proofs.schedules.steps import ScenarioError
    from latticework.races.api import RaceReport, assert_race_free, find_races
    from latticework.runtimes.agreement.call import agree
    from latticework.runtimes.agreement.coordinator import Coordinator
    from latticework.runtimes.agreement.peer import Peer
    from latticework.runtimes.agreement.terms import Decision, TooManyFaults
    from latticework.runtimes.engine.flags import Flag
    from latticework.runtimes.engine.transaction import Transaction
    from latticework.runtimes.errors import (
        Conflict,
        KeyInDoubt,
        MergeConflict,
        OutcomeUnknown,
        ResultNotKept,
        StoreError,
        Unrepeatable,
    )
    from latticework.runtimes.runtime import Runtime
    from latticework.spec.anomaly import anomaly, detector
    from latticework.spec.immutable import Map, Record, replace
    from latticework.spec.levels import guard, level
    from latticework.spec.operation import History, Operation
    from latticework.traces.api import assert_clean, check, check_all
    from latticework.traces.errors import TraceError
    from latticework.traces.reader import read_trace
    from latticework.traces.report import TraceReport

# Imported on first use, so that each part starts without the others.
_LAZY = {
    "machines.testing": ("assert_lock_step",),
    "models.machine": ("Action", "Machine"),
    "proofs.claims.liveness": ("LeadsTo",),
    "proofs.driver": ("Driver",),
    "proofs.model": ("Model",),
    "spec.immutable": ("Map", "Record", "replace"),
    "proofs.schedules.shared": ("shared",),
    "proofs.schedules.steps": ("ScenarioError",),
    "races.api": ("RaceReport", "assert_race_free", "find_races"),
    "runtimes.agreement.call": ("agree",),
    "runtimes.agreement.coordinator": ("Coordinator",),
    "runtimes.agreement.peer": ("Peer",),
    "runtimes.agreement.terms": ("Decision", "TooManyFaults"),
    "runtimes.errors": (
        "Conflict",
        "KeyInDoubt",
        "MergeConflict",
        "OutcomeUnknown",
        "ResultNotKept",
        "StoreError",
        "Unrepeatable",
    ),
    "runtimes.runtime": ("Runtime",),
    "runtimes.engine.flags": ("Flag",),
    "runtimes.engine.transaction": ("Transaction",),
    "spec.anomaly": ("anomaly", "detector"),
    "spec.levels": ("guard", "level"),
    "spec.operation": ("History", "Operation"),
    "traces.api": ("assert_clean", "check", "check_all"),
    "traces.errors": ("TraceError",),
    "traces.reader": ("read_trace",),
    "traces.report": ("TraceReport",),
}

__all__ = [
    "Action",
    "Conflict",
    "Coordinator",
    "Decision",
    "Driver",
    "Flag",
    "History",
    "KeyInDoubt",
    "LeadsTo",
    "Machine",
    "Map",
    "MergeConflict",
    "Model",
    "Operation",
    "OutcomeUnknown",
    "Peer",
    "RaceReport",
    "Record",
    "ResultNotKept",
    "Runtime",
    "ScenarioError",
    "StoreError",
    "TooManyFaults",
    "TraceError",
    "TraceReport",
    "Transaction",
    "Unrepeatable",
    "agree",
    "anomaly",
    "assert_clean",
    "assert_lock_step",
    "assert_race_free",
    "check",
    "check_all",
    "detector",
    "find_races",
    "guard",
    "level",
    "read_trace",
    "replace",
    "shared",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
