"""Validation, and a retraction that takes along exactly what depends on it."""

from latticework.models.protocol import Protocol
from latticework.models.protocols.validation import VALIDATING
from latticework.models.state import State
from latticework.spec.sorts import OpId


def preds_stand(s: State, op: OpId) -> bool:
    """No predecessor has been retracted."""
    return not any(s.ops[pred].aborted for pred in s.ops[op].preds)


def takes_all_dependents(s: State, ids: frozenset[OpId]) -> bool:
    """No surviving dependent is left behind."""
    return not any(s.ops[op].preds & ids for op in s.log - ids if not s.ops[op].aborted)


def takes_only_dependents(s: State, ids: frozenset[OpId]) -> bool:
    """Besides the operation named, only its dependents are retracted."""
    roots = [op for op in ids if not s.ops[op].preds & ids]
    return all(one == other for one in roots for other in roots)


CAUSAL = Protocol(
    VALIDATING.extended(
        "causal",
        guards=[
            ("commit", preds_stand),
            ("retract", takes_all_dependents),
            ("retract", takes_only_dependents),
        ],
    ),
    "L2",
    "also tracks predecessors, and retracts dependents",
)
