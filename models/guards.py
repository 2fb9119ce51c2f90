"""The guards of the chain, in the form in which users write their own, with their lemmas."""

from latticework.models.machine import Invariant
from latticework.models.state import State
from latticework.spec.levels import Guard, guard
from latticework.spec.operation import History, Operation
from latticework.spec.sorts import OpId, Position


@guard("commit")
def validate_reads(h: History, op: Operation) -> bool:
    """Since the read, no commit has put another value in a cell that was read."""
    return all(
        other.write_values[cell] == op.read_values[cell]
        for other in h
        if other.write_time > op.read_time
        for cell in other.write_set & op.read_set
    )


@guard("commit")
def validate_searches(h: History, op: Operation) -> bool:
    """Since the read, no commit has put a value in a cell that was searched for and not found."""
    return all(
        other.write_values[cell] is None
        for other in h
        if other.write_time > op.read_time
        for cell in other.write_set - op.read_set
        if cell in op.searched
    )


@guard("commit")
def validate_preds(h: History, op: Operation) -> bool:
    """Every predecessor has committed and still stands."""
    return all(any(other.id == pred and not other.aborted for other in h) for pred in op.preds)


@guard("retract")
def cascade(h: History, ids: frozenset[OpId]) -> bool:
    """Whatever depends on a retracted operation is retracted with it."""
    return all(op.aborted or op.id in ids for op in h if op.preds & ids)


@guard("land")
def in_issue_order(op: Operation, effect: Position) -> bool:
    """An effect is never released after one that was issued later."""
    return all(landed <= effect for landed in op.co)  # type: ignore[operator]


@guard("commit")
def validate_tool(h: History, op: Operation) -> bool:
    """The planned tool is still on offer, with the same signature."""
    return op.planned_tool is None or op.planned_tool in op.write_registry


def preds_are_logged(s: State) -> bool:
    """The predecessors of a committed operation are committed."""
    return all(s.ops[op].preds <= s.log for op in s.log)


def counts_up(effects: tuple[Position, ...]) -> bool:
    """The sequence is 0, 1, 2 and so on."""
    places = range(len(effects))
    return all(effects[k] == k and effects.count(k) == 1 for k in places) and all(
        k in places for k in effects
    )


def effects_are_numbered(s: State) -> bool:
    """Effects are issued as 0, 1, 2 and so on, and only those land."""
    return all(
        counts_up(op.io) and all(effect in op.io for effect in op.co)  # type: ignore[arg-type]
        for op in s.ops.values()
    )


def no_way_back(landed: tuple[Position, ...]) -> bool:
    """An effect has landed twice, or has been passed over, so these can never be a permutation."""
    repeated = any(landed.count(effect) > 1 for effect in landed)
    return repeated or any(earlier not in landed for effect in landed for earlier in range(effect))


def landings_follow_issue(s: State) -> bool:
    """Effects have landed just as issued so far, unless one was repeated or passed over."""
    return all(counts_up(op.co) or no_way_back(op.co) for op in s.ops.values())  # type: ignore[arg-type]


# By the anomaly that each mechanism is claimed to prevent.
GUARDS: dict[str, tuple[Guard, ...]] = {
    "A1": (validate_reads, validate_searches),
    "A3": (validate_preds, cascade),
    "A6": (in_issue_order,),
    "A2": (validate_tool,),
    "A7": (),  # the ledger refuses nothing
}
LEMMAS: dict[str, tuple[Invariant, ...]] = {
    "A3": (preds_are_logged,),
    "A6": (effects_are_numbered, landings_follow_issue),
}
