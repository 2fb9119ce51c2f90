"""What every runtime does: it reads committed values from one store. Nothing is checked."""

from latticework.models.base import BASE
from latticework.models.base.operations import is_open
from latticework.models.protocol import Protocol
from latticework.models.state import State
from latticework.spec.sorts import OpId, Replica, Tool


def reads_the_store(replica: Replica | None) -> bool:
    """There is one copy of the memory."""
    return replica is None


def plans_an_offered_tool(s: State, tool: Tool | None) -> bool:
    """Only a tool on offer can be planned."""
    return tool is None or tool in s.registry


def retracts_one(ids: frozenset[OpId]) -> bool:
    """Only the operation named is retracted."""
    return all(one == other for one in ids for other in ids)


def writes_wait_for_commit(s: State) -> bool:
    """An open operation has written nothing."""
    return all(not s.ops[op].write_set for op in s.open)


# The part that all protocols share. Each says for itself what a retraction takes with it.
STORE = BASE.extended(
    "store",
    without=("sync", "draft", "peek", "compensate"),
    guards=[("begin", plans_an_offered_tool), ("begin", reads_the_store), ("land", is_open)],
    lemmas=[writes_wait_for_commit],
)

UNGUARDED = Protocol(
    STORE.extended("unguarded", guards=[("retract", retracts_one)]), "L0", "the last writer wins"
)
