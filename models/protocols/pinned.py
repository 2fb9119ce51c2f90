"""`sequenced`, and a check at commit of the tool that was planned."""

from latticework.models.protocol import Protocol
from latticework.models.protocols.sequenced import SEQUENCED
from latticework.models.state import State
from latticework.spec.sorts import OpId


def pin_holds(s: State, op: OpId) -> bool:
    """The planned tool is still on offer, with the same signature."""
    pinned = s.ops[op].planned_tool
    return pinned is None or pinned in s.registry


PINNED = Protocol(
    SEQUENCED.machine.extended("pinned", guards=[("commit", pin_holds)]),
    "L4",
    "also pins the planned tool and its signature",
)
