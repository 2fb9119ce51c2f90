"""The world outside the memory: tools come and go, and effects land in any order, twice or never."""

from latticework.models.base.operations import is_open
from latticework.models.machine import Action
from latticework.models.state import State, with_op
from latticework.spec.immutable import replace
from latticework.spec.sorts import Bounds, OpId, Position, Tool


def offer(s: State, tools: frozenset[Tool]) -> State:
    """The tools on offer become {tools}."""
    return replace(s, registry=tools)


def issue(s: State, op: OpId, effect: Position) -> State:
    """Operation {op} issues effect {effect}."""
    return with_op(s, replace(s.ops[op], io=(*s.ops[op].io, effect)))


def land(s: State, op: OpId, effect: Position) -> State:
    """Effect {effect} of operation {op} reaches the world."""
    return with_op(s, replace(s.ops[op], co=(*s.ops[op].co, effect)))


def compensate(s: State, op: OpId, effect: Position) -> State:
    """Effect {effect} of operation {op} is undone."""
    return with_op(s, replace(s.ops[op], compensated=(*s.ops[op].compensated, effect)))


def is_a_change(s: State, tools: frozenset[Tool]) -> bool:
    """The registry changes."""
    return tools != s.registry


def is_next_effect(s: State, op: OpId, effect: Position) -> bool:
    """Effects are numbered from 0 as they are issued."""
    return effect == len(s.ops[op].io)


def was_issued(s: State, op: OpId, effect: Position) -> bool:
    """Only an issued effect can land, while its operation is open or once it is in the history."""
    return (op in s.open or op in s.log) and effect in s.ops[op].io


def can_be_undone(s: State, op: OpId, effect: Position) -> bool:
    """A landed effect can be undone once."""
    return (op in s.open or op in s.log) and effect in s.ops[op].co and effect not in s.ops[op].compensated


def has_room(s: State, op: OpId, bounds: Bounds) -> bool:
    """A search allows an operation one landing more than it can have effects."""
    return op in s.ops and len(s.ops[op].co) <= bounds["effects"]


ACTIONS = (
    Action(offer, (is_a_change,)),
    Action(issue, (is_open, is_next_effect)),
    Action(land, (was_issued,), limits=(has_room,)),
    Action(compensate, (can_be_undone,)),
)
