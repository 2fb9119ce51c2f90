"""Plausible bugs in the guards and machines. Each is a slightly wrong copy of the real one."""

from dataclasses import replace

from latticework.models import guards
from latticework.models.base import BASE
from latticework.models.base.operations import is_open
from latticework.models.levels import attach
from latticework.models.machine import Condition, Machine
from latticework.models.protocols import causal, locking
from latticework.models.state import State
from latticework.spec.levels import Guard, guard
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import OpId, Position


def swapped(machine: Machine, right: Guard | Condition, wrong: Guard | Condition) -> Machine:
    old, new = (attach(each)[1] if isinstance(each, Guard) else each for each in (right, wrong))
    assert any(old in action.guards for action in machine.actions)
    actions = tuple(
        replace(action, guards=tuple(new if each is old else each for each in action.guards))
        for action in machine.actions
    )
    return replace(machine, actions=actions)


def _unchanged(h: History, op: Operation, after: float, cells: frozenset[str]) -> bool:
    later = [other for other in h if other.write_time > after]
    return all(
        other.write_values[cell] == op.read_values[cell]
        for other in later
        for cell in other.write_set & cells
    )


@guard("commit")
def skips_written_cells(h: History, op: Operation) -> bool:
    """Validation leaves out the cells that the operation also writes."""
    return _unchanged(h, op, op.read_time, op.read_set - op.write_set)


@guard("commit")
def window_off_by_one(h: History, op: Operation) -> bool:
    """Validation overlooks the first commit after the read."""
    return _unchanged(h, op, op.read_time + 1, op.read_set)


@guard("commit")
def validates_by_value(h: History, op: Operation) -> bool:
    """Validation looks only at a cell's last value, so a change from x to y and back passes."""
    return all(
        _unchanged(
            [
                other
                for other in h
                if not any(cell in later.write_set and later.write_time > other.write_time for later in h)
            ],
            op,
            op.read_time,
            op.read_set & {cell},
        )
        for cell in op.read_set
    )


@guard("commit")
def trusts_its_own_agent(h: History, op: Operation) -> bool:
    """Validation looks only at other agents' commits."""
    return _unchanged([other for other in h if other.agent != op.agent], op, op.read_time, op.read_set)


@guard("commit")
def refuses_every_write(h: History, op: Operation) -> bool:
    """The level is safe because it never lets anything be written."""
    return not op.write_set


@guard("commit")
def ignores_aborted_preds(h: History, op: Operation) -> bool:
    """A predecessor must have committed, but may since have been retracted."""
    return all(any(other.id == pred for other in h) for pred in op.preds)


@guard("land")
def orders_until_commit(op: Operation, effect: Position) -> bool:
    """Effects are kept in order only while the operation is open."""
    return op.write_time > 0 or all(landed <= effect for landed in op.co)  # type: ignore[operator]


@guard("commit")
def validates_the_old_registry(h: History, op: Operation) -> bool:
    """The planned tool is looked up in the registry as it was at the read."""
    return op.planned_tool is None or op.planned_tool in op.read_registry


def cascades_one_level(s: State, ids: frozenset[OpId]) -> bool:
    """A retraction takes its direct dependents along, but not theirs."""
    roots = frozenset(op for op in ids if not s.ops[op].preds & ids)
    return causal.takes_all_dependents(s, ids) or not any(
        s.ops[op].preds & roots for op in s.log - ids if not s.ops[op].aborted
    )


def commits_without_a_lease(s: State, op: OpId) -> bool:
    """A holder that outlived its lease may still commit."""
    return is_open(s, op)


NEVER_RETRACTS = BASE.extended("L0", without=["retract", "abandon"])

# The bug, the machine that it is put in, what it replaces, and the anomaly that gets through.
LET_THROUGH: tuple[tuple[Guard | Condition, str, Guard | Condition, str], ...] = (
    (skips_written_cells, "L1", guards.validate_reads, "A1"),
    (window_off_by_one, "L1", guards.validate_reads, "A1"),
    (validates_by_value, "L1", guards.validate_reads, "A1"),
    (trusts_its_own_agent, "L1", guards.validate_reads, "lost-update"),
    (ignores_aborted_preds, "L2", guards.validate_preds, "A3"),
    (cascades_one_level, "causal", causal.takes_all_dependents, "A3"),
    (orders_until_commit, "L3", guards.in_issue_order, "A6"),
    (validates_the_old_registry, "L4", guards.validate_tool, "A2"),
)
EXPIRED_LEASE = swapped(locking.LOCKING.machine, locking.has_its_lease, commits_without_a_lease)
