"""Pins: a planned tool must still be on offer, with the same signature. A tool is `name@signature`."""

from collections.abc import Collection, Sequence

from latticework.runtimes.contracts import ensure
from latticework.runtimes.errors import ToolChanged


def name_of(tool: str) -> str:
    return tool.partition("@")[0]


def find(name: str, registry: Collection[str]) -> str | None:
    """The tool that a name, with or without its signature, stands for."""
    if name in registry:
        return name
    return min((tool for tool in registry if name_of(tool) == name), default=None)


@ensure(
    lambda planned, registry, result: (result is None) == set(planned).issubset(registry),
    "a plan is refused exactly when one of its tools is gone",
)
def refuse(planned: Sequence[str], registry: Collection[str]) -> ToolChanged | None:
    gone = next((tool for tool in planned if tool not in registry), None)
    return None if gone is None else ToolChanged(gone, find(name_of(gone), registry))


def recorded(planned: Sequence[str], registry: Collection[str]) -> str:
    """A record names one planned tool. It is one that is gone, if any is, so that A2 is not hidden."""
    return next((tool for tool in planned if tool not in registry), planned[0])
