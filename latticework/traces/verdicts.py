"""What `check` found, as plain data. It keeps only the few operations that it shows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from latticework.spec.anomaly import Finding
from latticework.spec.operation import Operation
from latticework.traces.assembled import Place

Status = Literal["found", "absent", "unchecked"]


@dataclass(frozen=True)
class Example:
    """One witness of an anomaly."""

    text: str
    places: tuple[Place, ...]  # of the operations that it names, the one to blame first
    operations: tuple[Operation, ...] = field(repr=False)
    finding: Finding = field(repr=False)

    @property
    def lines(self) -> tuple[int, ...]:
        return tuple(each.line for each in self.places)

    def to_json(self) -> dict[str, Any]:
        paths, ids = [each.path for each in self.places], [op.id for op in self.operations]
        return {"text": self.text, "paths": paths, "lines": list(self.lines), "ids": ids}


@dataclass(frozen=True)
class AnomalyReport:
    name: str
    title: str
    advisory: bool
    status: Status
    fields: frozenset[str] = field(repr=False)  # that its definition looks at
    count: int = 0  # operations to blame
    witnesses: tuple[Example, ...] = ()
    agents: tuple[tuple[str, int], ...] = ()  # those most to blame, each with its share of the count
    cells: tuple[tuple[str, int], ...] = ()
    needs: tuple[str, ...] = ()  # fields to log, if it is unchecked for want of them
    remedy: str = ""  # what would have it checked
    ties: tuple[tuple[int, ...], ...] = ()  # lines whose commits tie, if it is unchecked for want of an order

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "count": self.count,
            "advisory": self.advisory,
            "witnesses": [each.to_json() for each in self.witnesses],
            "agents": dict(self.agents),
            "cells": dict(self.cells),
            "needs": list(self.needs),
            "remedy": self.remedy,
            "ties": list(map(list, self.ties)),
        }


@dataclass(frozen=True)
class Verdict:
    path: str
    operations: int
    level: str  # the highest that it meets
    anomalies: Mapping[str, AnomalyReport]
    required: str | None  # the level that was asked for
    forbidden: tuple[str, ...]  # the anomalies that fail the trace
    to_check: tuple[str, ...]  # the required level's own, which leave it in doubt if they are unchecked
    warnings: tuple[str, ...]
    doubts: tuple[str, ...]  # why the trace may lack operations
    timestamps: bool = field(repr=False)  # the times of its operations are nanoseconds since 1970

    def having(self, status: Status, among: Iterable[str] | None = None) -> list[AnomalyReport]:
        names = self.anomalies if among is None else among
        return [self.anomalies[name] for name in names if self.anomalies[name].status == status]

    @property
    def found(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.having("found"))

    @property
    def status(self) -> int:
        """The exit status: 1 if a forbidden anomaly is found, 3 if it or its level is in doubt, or 0."""
        if self.having("found", self.forbidden):
            return 1
        return 3 if self.doubts or self.having("unchecked", self.to_check) else 0
