"""A store's row of the matrix, and what follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from latticework.conformance.adapter import METHODS
from latticework.conformance.faults import DUTIES
from latticework.conformance.schedule import methods_for
from latticework.conformance.search import Search, Sighting
from latticework.conformance.targets import Target
from latticework.conformance.witnesses import witness_of
from latticework.proofs.obligation import Engine
from latticework.spec.anomaly import Anomaly
from latticework.spec.catalogue import Catalogue
from latticework.spec.levels import CHAIN

Status = Literal["prevents", "admits", "unchecked", "unknown"]
Required = Mapping[str, bool]  # the anomalies that must not be admitted, and whether each has to be checked


def required_by(level: str, catalogue: Catalogue) -> Required:
    return {name: name in catalogue.excluded(level) for name in catalogue.prevented(level)}


@dataclass(frozen=True)
class Findings:
    target: Target
    catalogue: Catalogue
    row: Mapping[str, Status]  # by anomaly
    reasons: Mapping[str, str]  # why an anomaly is unchecked or unknown
    sightings: Mapping[str, Sighting]
    schedules: Mapping[Engine, int]
    begun: int
    committed: int
    waited: int  # schedules in which a step waited
    seconds: float

    @property
    def faults(self) -> dict[str, str]:
        """A sentence for each duty that the store broke."""
        return {duty: self.sightings[duty].witness.sentence for duty in DUTIES if duty in self.sightings}

    @property
    def level(self) -> str | None:
        """The highest level of the chain that the store meets. A store with a fault has none."""
        return next((each.name for each in reversed(CHAIN) if each.name in self.levels), None)

    @property
    def levels(self) -> list[str]:
        """Every level that the store meets, the user's own among them."""
        met = [name for name in self.catalogue.levels if not self.short_of(required_by(name, self.catalogue))]
        return [] if self.faults else met

    def short_of(self, required: Required) -> list[str]:
        wanting = (name for name in required if self.row[name] != "prevents")
        return [name for name in wanting if required[name] or self.row[name] == "admits"]

    def status(self, required: Required | None) -> int:
        """The exit status. With nothing `required`, any anomaly that is not advisory is a failure."""
        serious = [name for name, each in self.catalogue.anomalies.items() if not each.advisory]
        cells = {self.row[name] for name in (serious if required is None else self.short_of(required))}
        # The user's own anomalies were asked for, by the file that declares them.
        own = {self.row[name] for name in serious if not self.catalogue.anomalies[name].ships}
        unchecked = "unchecked" in (cells if required else own if required is None else ())
        if "admits" in cells or self.faults.keys() - {"returns"}:
            return 1
        # A hang is a time-out, which settles nothing.
        return 3 if self.faults or "unknown" in cells or unchecked else 0

    @classmethod
    def of(cls, target: Target, catalogue: Catalogue, search: Search, seconds: float) -> Self:
        cells = {name: _cell(search, anomaly) for name, anomaly in catalogue.anomalies.items()}
        row = {name: status for name, (status, _) in cells.items()}
        reasons = {name: reason for name, (_, reason) in cells.items() if reason}
        counts = search.schedules, search.begun, search.committed, search.waited
        return cls(target, catalogue, row, reasons, search.sightings, *counts, seconds)


def _cell(search: Search, anomaly: Anomaly) -> tuple[Status, str]:
    """An anomaly is put to the test only by an adapter that can take the steps of its shortest witness."""
    if anomaly.name in search.sightings:
        return "admits", ""
    witness = witness_of(anomaly)
    if witness is None:
        return "unchecked", "no schedule of an adapter's steps is known to show it"
    needed, methods = methods_for(witness), search.executor.methods
    if methods and needed - methods:
        return "unchecked", f"the adapter has no {_listed(needed - methods)}"
    if fault := next((duty for duty in DUTIES if duty in search.sightings), None):
        return "unknown", f"the store {DUTIES[fault].breach}"
    if needed - search.worked:
        return "unknown", f"the store never let {_listed(needed - search.worked)} go through"
    return "prevents", ""


def _listed(methods: frozenset[str]) -> str:
    return " or ".join(f"`{name}`" for name in METHODS if name in methods)
