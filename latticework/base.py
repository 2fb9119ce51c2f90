"""The base machine of agents and shared memory, for a protocol of your own. See docs/extending.md."""

from latticework.models.base import BASE
from latticework.models.protocol import Protocol
from latticework.models.protocols.unguarded import STORE
from latticework.models.state import State, Writes, history
from latticework.spec.sorts import Agent, Cell, OpId, Time, Tool, Value

__all__ = [
    "BASE",
    "STORE",
    "Agent",
    "Cell",
    "OpId",
    "Protocol",
    "State",
    "Time",
    "Tool",
    "Value",
    "Writes",
    "history",
]
