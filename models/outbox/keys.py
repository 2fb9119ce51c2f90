"""Under `gated`, an effect with a key happens once, however many transactions ask for it.

A key, such as `refund/17`, names an effect in the user's terms. It is taken when the effect is issued, and is
free again if the effect is dropped or undone. An effect is held until the commit, or is reversible and goes
out at once, or is a pivot, which goes out at once and cannot be undone by the runtime.

Assumed: Each transaction has one effect, and a call is one step. The models `outbox` and `keys` have what can
go wrong within a call.
"""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.operation import Key
from latticework.spec.sorts import OpId


class GatedKeys(Record, frozen=True):
    asked: Map[OpId, Key] = EMPTY  # the key that each transaction has asked for
    pivots: frozenset[OpId] = frozenset()
    reversible: frozenset[OpId] = frozenset()  # the effects of the others are held until the commit
    open: frozenset[OpId] = frozenset()
    committed: frozenset[OpId] = frozenset()  # they have committed, and no retraction has begun
    holders: frozenset[OpId] = frozenset()  # a key's record names them
    answered: frozenset[OpId] = frozenset()  # holders whose results are given to others
    standing: frozenset[OpId] = frozenset()  # they answer for an effect that has happened, and is not undone
    logged: frozenset[OpId] = frozenset()  # the history has their keys


def hold(s: GatedKeys, op: OpId, key: Key) -> GatedKeys:
    """Transaction {op} takes {key} for an effect that is held."""
    return replace(s, asked=s.asked | {op: key}, open=s.open | {op}, holders=s.holders | {op})


def book(s: GatedKeys, op: OpId, key: Key) -> GatedKeys:
    """Transaction {op} takes {key}, and makes a reversible call."""
    return replace(hold(s, op, key), reversible=s.reversible | {op}, standing=s.standing | {op})


def charge(s: GatedKeys, op: OpId, key: Key) -> GatedKeys:
    """Transaction {op} takes {key}, and calls a pivot."""
    return replace(hold(s, op, key), pivots=s.pivots | {op}, standing=s.standing | {op})


def take_over(s: GatedKeys, op: OpId, first: OpId) -> GatedKeys:
    """Transaction {op} calls the pivot that transaction {first} left behind, which becomes its own."""
    return charge(undo(s, first), op, s.asked[first])


def reuse(s: GatedKeys, first: OpId) -> GatedKeys:
    """Someone asks for the key of transaction {first}, and is given its result."""
    return s


def commit(s: GatedKeys, op: OpId) -> GatedKeys:
    """Transaction {op} commits."""
    after = replace(s, open=s.open - {op}, committed=s.committed | {op})
    return made_known(after, op) if op in s.standing else after


def release(s: GatedKeys, op: OpId) -> GatedKeys:
    """The held effect of transaction {op} is sent."""
    return made_known(replace(s, standing=s.standing | {op}), op)


def abort(s: GatedKeys, op: OpId) -> GatedKeys:
    """Transaction {op} aborts."""
    after = turned_back(s, op)
    return made_known(after, op) if op in s.pivots else after


def recall(s: GatedKeys, op: OpId) -> GatedKeys:
    """The retraction of transaction {op} begins."""
    return turned_back(s, op)


def undo(s: GatedKeys, op: OpId) -> GatedKeys:
    """The effect of transaction {op} is undone: by its compensation, or if it is a pivot, by a person."""
    freed = replace(s, holders=s.holders - {op}, answered=s.answered - {op})
    return replace(freed, standing=s.standing - {op}, logged=s.logged - {op})


def made_known(s: GatedKeys, op: OpId) -> GatedKeys:
    return replace(s, answered=s.answered | {op}, logged=s.logged | {op})


def turned_back(s: GatedKeys, op: OpId) -> GatedKeys:
    holders = s.holders if op in s.standing else s.holders - {op}
    return replace(
        s, open=s.open - {op}, committed=s.committed - {op}, holders=holders, answered=s.answered - {op}
    )


def is_new(s: GatedKeys, op: OpId) -> bool:
    """An id is used once."""
    return op not in s.asked


def is_next(s: GatedKeys, op: OpId) -> bool:
    """Ids are interchangeable, so a search hands them out in order."""
    return op == len(s.asked)


def is_free(s: GatedKeys, key: Key) -> bool:
    """The key has no record."""
    return all(s.asked[op] != key for op in s.holders)


def has_its_key(s: GatedKeys, first: OpId) -> bool:
    """The key's record names that transaction."""
    return first in s.holders


def has_a_result(s: GatedKeys, first: OpId) -> bool:
    """The record says that the effect has happened for good."""
    return first in s.answered


def was_a_pivot(s: GatedKeys, first: OpId) -> bool:
    """That transaction called a pivot."""
    return first in s.pivots


def was_lost(s: GatedKeys, first: OpId) -> bool:
    """That transaction has aborted."""
    return goes_back(s, first)


def is_open(s: GatedKeys, op: OpId) -> bool:
    """The transaction has begun and has not finished."""
    return op in s.open


def is_committed(s: GatedKeys, op: OpId) -> bool:
    """The transaction has committed, and stands."""
    return op in s.committed


def is_unsent(s: GatedKeys, op: OpId) -> bool:
    """The effect has not happened."""
    return op not in s.standing


def can_be_taken_back(s: GatedKeys, op: OpId) -> bool:
    """The effect has a compensation, or has not happened."""
    return op in s.reversible or op not in s.standing


def stands(s: GatedKeys, op: OpId) -> bool:
    """The effect has happened, and is not undone."""
    return op in s.standing


def goes_back(s: GatedKeys, op: OpId) -> bool:
    """The transaction has aborted, or is being retracted."""
    return op not in s.open and op not in s.committed


def holders_are_alone(s: GatedKeys) -> bool:
    """A key has one record."""
    return all(i in s.asked and (i == j or s.asked[i] != s.asked[j]) for i in s.holders for j in s.holders)


def calls_at_once_stand(s: GatedKeys) -> bool:
    """An open transaction has not committed, and if it has called a pivot, that stands."""
    return (
        not s.open & s.committed and s.open & s.pivots <= s.standing and all(op in s.asked for op in s.pivots)
    )


def happens_once(s: GatedKeys) -> bool:
    """No two effects with one key stand together."""
    return all(i == j or s.asked[i] != s.asked[j] for i in s.standing for j in s.standing)


def keys_are_free_unless_used(s: GatedKeys) -> bool:
    """A key is taken exactly while its effect stands or may yet be sent: undoing or dropping it frees it."""
    return s.holders == s.standing | s.open | s.committed


def results_are_final(s: GatedKeys) -> bool:
    """A result is given to others only while its effect stands, and no abort can undo it."""
    return s.answered <= s.standing and not s.answered & s.open and s.answered <= s.committed | s.pivots


def history_is_true(s: GatedKeys) -> bool:
    """The history has the key of no effect but one that stands, and of each whose result others can get."""
    return s.answered <= s.logged and s.logged <= s.standing


def happens_again_once_undone(s: GatedKeys) -> bool:
    """An effect is undone, and then happens for good under the same key."""
    return any(s.asked[i] == s.asked[j] for i in s.reversible - s.standing for j in s.answered)


def a_held_effect_is_sent(s: GatedKeys) -> bool:
    """A held effect is sent, and its result is there for others."""
    return bool(s.answered - s.pivots - s.reversible)


GATED_KEYS = Machine(
    "gated-keys",
    GatedKeys(),
    (
        Action(hold, (is_new, is_free), limits=(is_next,)),
        Action(book, (is_new, is_free), limits=(is_next,)),
        Action(charge, (is_new, is_free), limits=(is_next,)),
        Action(take_over, (is_new, has_its_key, was_a_pivot, was_lost), limits=(is_next,)),
        Action(reuse, (has_its_key, has_a_result)),
        Action(commit, (is_open,)),
        Action(release, (is_committed, is_unsent)),
        Action(abort, (is_open,)),
        Action(recall, (is_committed, can_be_taken_back)),
        Action(undo, (stands, goes_back)),
    ),
    (holders_are_alone, calls_at_once_stand, keys_are_free_unless_used),
)
