"""Two-phase commit. Messages are never taken back, so each may arrive late, twice or never."""

from enum import StrEnum, auto
from typing import NewType

from latticework import Action, Machine, Map, Model, Record, replace

Node = NewType("Node", str)


class Phase(StrEnum):
    WORKING = auto()
    PREPARED = auto()
    COMMITTED = auto()
    ABORTED = auto()


class State(Record):
    phase: Map[Node, Phase] = Map()  # how far each node that takes part has come
    votes: frozenset[Node] = frozenset()  # the yes votes that were sent
    decision: Phase | None = None  # what the coordinator has decided


def enlist(s: State, node: Node) -> State:
    """{node} joins the transaction."""
    return replace(s, phase=s.phase | {node: Phase.WORKING})


def prepare(s: State, node: Node) -> State:
    """{node} prepares, and votes yes."""
    return replace(s, phase=s.phase | {node: Phase.PREPARED}, votes=s.votes | {node})


def give_up(s: State, node: Node) -> State:
    """{node} aborts by itself."""
    return replace(s, phase=s.phase | {node: Phase.ABORTED})


def decide_commit(s: State) -> State:
    """The coordinator decides to commit."""
    return replace(s, decision=Phase.COMMITTED)


def decide_abort(s: State) -> State:
    """The coordinator decides to abort."""
    return replace(s, decision=Phase.ABORTED)


def obey(s: State, node: Node) -> State:
    """{node} hears the decision, and follows it."""
    return replace(s, phase=s.phase | {node: s.decision})


def is_undecided(s: State) -> bool:
    """The coordinator has not decided."""
    return s.decision is None


def is_new(s: State, node: Node) -> bool:
    """The node has not joined."""
    return node not in s.phase


def is_working(s: State, node: Node) -> bool:
    """The node has not voted."""
    return s.phase[node] == Phase.WORKING


def all_voted_yes(s: State) -> bool:
    """Every node that takes part has voted yes."""
    return all(node in s.votes for node in s.phase)


def can_hear(s: State, node: Node) -> bool:
    """The node takes part, and there is a decision."""
    return node in s.phase and s.decision is not None


def all_or_nothing(s: State) -> bool:
    """No node commits while another aborts."""
    return not (Phase.COMMITTED in s.phase.values() and Phase.ABORTED in s.phase.values())


def two_commit(s: State) -> bool:
    """Two nodes commit."""
    return len([node for node in s.phase if s.phase[node] == Phase.COMMITTED]) > 1


TWO_PHASE_COMMIT = Machine(
    "two-phase-commit",
    State(),
    [
        Action(enlist, [is_undecided, is_new]),
        Action(prepare, [is_working]),
        Action(give_up, [is_working]),
        Action(decide_commit, [is_undecided, all_voted_yes]),
        Action(decide_abort, [is_undecided]),
        Action(obey, [can_hear]),
    ],
)
MODEL = Model(
    TWO_PHASE_COMMIT,
    invariants=[all_or_nothing],
    goals=[two_commit],
    assumes="Neither a node nor the coordinator forgets what it has voted or decided.",
)
