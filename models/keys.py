"""Effect keys, for a tool that acts at once: write that a call is coming, call, write the answer.

A request may arrive late or never, its caller may die at any point, and a lease may run out at any point.
"""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.operation import Key
from latticework.spec.sorts import OpId


class Keys(Record, frozen=True):
    asked: Map[OpId, Key] = EMPTY  # by every operation so far
    # The store
    holders: frozenset[OpId] = frozenset()  # a key's record names them
    leased: frozenset[OpId] = frozenset()  # holders that are still waited for
    answered: frozenset[OpId] = frozenset()  # holders whose records say that the effect has happened
    logged: frozenset[OpId] = frozenset()  # the history has their keys, or will once their operations end
    # The callers and the world
    calling: frozenset[OpId] = frozenset()  # alive, and waiting for the receiver
    flying: frozenset[OpId] = frozenset()  # their requests can still arrive
    standing: frozenset[OpId] = frozenset()  # their effects have happened, and are not undone
    given: Map[OpId, OpId] = EMPTY  # those that made no call, and whose result each got
    undone: frozenset[OpId] = frozenset()


def call(s: Keys, op: OpId, key: Key) -> Keys:
    """Operation {op} takes {key}, and sends its request."""
    taken = replace(s, asked=s.asked | {op: key}, holders=s.holders | {op}, leased=s.leased | {op})
    return replace(taken, calling=s.calling | {op}, flying=s.flying | {op})


def reuse(s: Keys, op: OpId, first: OpId) -> Keys:
    """Operation {op} asks for the key of operation {first}, and is given its result."""
    return replace(s, asked=s.asked | {op: s.asked[first]}, given=s.given | {op: first})


def arrive(s: Keys, op: OpId) -> Keys:
    """The request of operation {op} arrives, and its effect happens."""
    return replace(s, flying=s.flying - {op}, standing=s.standing | {op})


def lose(s: Keys, op: OpId) -> Keys:
    """The request of operation {op} is lost, or turned down."""
    return replace(s, flying=s.flying - {op})


def succeed(s: Keys, op: OpId) -> Keys:
    """The call of operation {op} returns, and its result is recorded."""
    return replace(fail(s, op), answered=s.answered | {op}, logged=s.logged | {op})


def refuse(s: Keys, op: OpId) -> Keys:
    """The call of operation {op} raises a refusal, which frees its key if it still has it."""
    return freed(fail(s, op), op)


def fail(s: Keys, op: OpId) -> Keys:
    """The call of operation {op} raises some other error."""
    return expire(crash(s, op), op)


def crash(s: Keys, op: OpId) -> Keys:
    """The process of operation {op} is killed."""
    return replace(s, calling=s.calling - {op})


def expire(s: Keys, op: OpId) -> Keys:
    """The lease of operation {op} runs out."""
    return replace(s, leased=s.leased - {op})


def resolve(s: Keys, op: OpId) -> Keys:
    """A person finds out whether the effect of operation {op} has happened."""
    happened = replace(s, answered=s.answered | {op}, logged=s.logged | {op})
    return happened if op in s.standing else freed(s, op)


def undo(s: Keys, op: OpId) -> Keys:
    """A person undoes the effect of operation {op}, and says so."""
    return replace(freed(s, op), standing=s.standing - {op}, undone=s.undone | {op}, logged=s.logged - {op})


def freed(s: Keys, op: OpId) -> Keys:
    return replace(s, holders=s.holders - {op}, answered=s.answered - {op})


def is_new(s: Keys, op: OpId) -> bool:
    """An id is used once."""
    return op not in s.asked


def is_next(s: Keys, op: OpId) -> bool:
    """Ids are interchangeable, so a search hands them out in order."""
    return op == len(s.asked)


def is_free(s: Keys, key: Key) -> bool:
    """The key has no record."""
    return all(s.asked[op] != key for op in s.holders)


def has_its_key(s: Keys, first: OpId) -> bool:
    """The key's record names that operation."""
    return first in s.holders


def has_a_result(s: Keys, first: OpId) -> bool:
    """The record says that the effect has happened."""
    return first in s.answered


def is_flying(s: Keys, op: OpId) -> bool:
    """The request is on its way."""
    return op in s.flying


def is_over(s: Keys, op: OpId) -> bool:
    """The request can no longer arrive."""
    return op not in s.flying


def is_calling(s: Keys, op: OpId) -> bool:
    """The operation is waiting for its receiver."""
    return op in s.calling


def has_ended(s: Keys, op: OpId) -> bool:
    """The operation is no longer in its call."""
    return op not in s.calling


def stands(s: Keys, op: OpId) -> bool:
    """A call that returns has happened."""
    return op in s.standing


def did_nothing(s: Keys, op: OpId) -> bool:
    """A call that raises a refusal has not happened."""
    return op not in s.standing


def is_leased(s: Keys, op: OpId) -> bool:
    """The operation is still waited for."""
    return op in s.leased


def is_holder(s: Keys, op: OpId) -> bool:
    """The key's record names the operation."""
    return op in s.holders


def is_in_doubt(s: Keys, op: OpId) -> bool:
    """There is no answer, and nobody waits for one."""
    return op not in s.answered and op not in s.leased


def is_answered(s: Keys, op: OpId) -> bool:
    """The record says that the effect has happened."""
    return op in s.answered


def records_cover_the_world(s: Keys) -> bool:
    """An effect that stands, or can still come to, has its key's record."""
    return s.flying | s.standing <= s.holders and not s.flying & s.standing


def holders_are_alone(s: Keys) -> bool:
    """A key has one record."""
    return all(i in s.asked and (i == j or s.asked[i] != s.asked[j]) for i in s.holders for j in s.holders)


def callers_have_asked(s: Keys) -> bool:
    """Whoever is in a call, or was given a result, has named a key."""
    return all(op in s.asked for op in s.calling) and all(
        op in s.asked and s.given[op] in s.asked for op in s.given
    )


def happens_once(s: Keys) -> bool:
    """No two effects with one key stand together."""
    return all(i == j or s.asked[i] != s.asked[j] for i in s.standing for j in s.standing)


def records_are_true(s: Keys) -> bool:
    """If a key's record or the history says that an effect has happened, that effect stands."""
    return s.answered | s.logged <= s.standing


def results_are_real(s: Keys) -> bool:
    """A caller that makes no call gets the result of an effect with its key, which has happened."""
    return all(s.asked[op] == s.asked[s.given[op]] and s.given[op] in s.standing | s.undone for op in s.given)


def a_result_is_reused(s: Keys) -> bool:
    """A second caller is given the first one's result."""
    return bool(s.given)


def happens_again_once_undone(s: Keys) -> bool:
    """An effect is undone, and then happens again under the same key."""
    return any(s.asked[i] == s.asked[j] for i in s.undone for j in s.answered)


def happens_after_a_failure(s: Keys) -> bool:
    """A call comes to nothing, and a later one with its key happens."""
    failed = frozenset(op for op in s.asked if op not in s.given) - s.standing - s.undone
    return any(s.asked[i] == s.asked[j] for i in failed for j in s.answered)


def stands_in_doubt(s: Keys) -> bool:
    """Doubt is needed: an effect stands, and nobody is left to say so."""
    return bool(s.standing - s.answered - s.calling - s.leased)


KEYS = Machine(
    "keys",
    Keys(),
    (
        Action(call, (is_new, is_free), limits=(is_next,)),
        Action(reuse, (is_new, has_its_key, has_a_result), limits=(is_next,)),
        Action(arrive, (is_flying,)),
        Action(lose, (is_flying,)),
        Action(succeed, (is_calling, stands)),
        Action(refuse, (is_calling, is_over, did_nothing)),
        Action(fail, (is_calling,)),
        Action(crash, (is_calling,)),
        Action(expire, (is_leased,)),
        Action(resolve, (is_holder, is_over, is_in_doubt)),
        Action(undo, (is_holder, has_ended, is_answered)),
    ),
    (records_cover_the_world, holders_are_alone, callers_have_asked, records_are_true),
)
