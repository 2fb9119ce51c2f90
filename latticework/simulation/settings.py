"""The numbers of a simulation. Each field is an option of the command, and knows its own range."""

from dataclasses import dataclass, field, fields
from typing import Any

from latticework.spec.errors import UsageError


def _number(default: float, least: float, most: float, meaning: str, team: bool = False) -> Any:
    return field(default=default, metadata={"range": (least, most), "meaning": meaning, "team": team})


@dataclass(frozen=True)
class Settings:
    """Those marked `team` shape only the workload of that name."""

    seed: int = _number(0, 0, 2**63, "fixes every random choice")
    latency: float = _number(5.0, 0.001, 86_400, "median seconds of a generation")
    tool_latency: float = _number(1.0, 0.001, 86_400, "median seconds of an effect")
    spread: float = _number(0.5, 0, 3, "sigma of the log-normal latencies")
    attempts: int = _number(5, 1, 1000, "tries at an operation before its agent gives it up")
    agents: int = _number(8, 1, 256, "agents at work together", team=True)
    cells: int = _number(16, 1, 1_000_000, "cells that they share", team=True)
    ops: int = _number(4, 1, 1000, "operations of each agent, one after another", team=True)
    reads: int = _number(2, 1, 100, "cells that an operation reads, if there are that many", team=True)
    read_only: float = _number(0.25, 0, 1, "share of operations that write nothing", team=True)
    effects: int = _number(0, 0, 100, "effects that an operation issues side by side", team=True)
    retractions: float = _number(0.0, 0, 1, "share of operations that are retracted and redone", team=True)
    tool_changes: float = _number(0.0, 0, 1, "share of operations during which the tool changes", team=True)

    def __post_init__(self) -> None:
        for each in fields(self):
            require(option(each.name), getattr(self, each.name), *each.metadata["range"])


def option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise UsageError(f"{name} is from {least:,} to {most:,}, not {value}")
