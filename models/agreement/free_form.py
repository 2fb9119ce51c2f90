"""Agents that are simply told to agree. In each round they vote on stopping, and then revise their values.

An agent revises as it likes, since its model may answer anything. The votes are given the benefit of the
doubt: an honest agent votes to stop only when it sees everybody agree.
"""

from latticework.models.agreement.group import Member
from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Value


class Talk(Record, frozen=True):
    value: Map[Member, Value] = EMPTY  # of each honest agent
    voted: bool = False  # in this round
    had_agreed: bool = False  # at the last vote
    stopped: frozenset[Member] = frozenset()  # their values are their decisions


def talking(s: Talk) -> frozenset[Member]:
    return frozenset(s.value) - s.stopped


def agree(s: Talk, agents: frozenset[Member]) -> bool:
    return all(s.value[one] == s.value[other] for one in agents for other in agents)


def has_dissolved(s: Talk) -> bool:
    """Every agent held the same value, and one round later they differ."""
    return s.had_agreed and not agree(s, talking(s))


def is_split(s: Talk) -> bool:
    """Honest agents have stopped with different values, each sure that the group agreed."""
    return not agree(s, s.stopped)


def free_form(n: int, f: int) -> Machine:
    quorum = 2 * n // 3 + 1

    def start(s: Talk, values: Map[Member, Value]) -> Talk:
        """The honest agents start with {values}."""
        return replace(s, value=values)

    def vote(s: Talk, stop: frozenset[Member], told: frozenset[Member]) -> Talk:
        """Honest votes to stop: {stop}.[ The faulty agent votes to stop too, but tells only {told}.]"""
        faulty = n - len(s.value)
        done = {agent for agent in talking(s) if len(stop) + (faulty if agent in told else 0) >= quorum}
        return replace(s, voted=True, had_agreed=agree(s, talking(s)), stopped=s.stopped | done)

    def revise(s: Talk, values: Map[Member, Value]) -> Talk:
        """Having seen the others, the agents revise to {values}."""
        return replace(s, value=s.value | values, voted=False)

    def has_not_started(s: Talk) -> bool:
        return not s.value

    def few_are_faulty(values: Map[Member, Value]) -> bool:
        return len(values) >= n - f

    def is_time_to_vote(s: Talk) -> bool:
        return bool(talking(s)) and not s.voted

    def see_agreement(s: Talk, stop: frozenset[Member]) -> bool:
        return stop <= talking(s) and (not stop or agree(s, talking(s)))

    def one_is_faulty(s: Talk, told: frozenset[Member]) -> bool:
        return told <= talking(s) and (not told or len(s.value) < n)

    def is_time_to_revise(s: Talk) -> bool:
        return bool(talking(s)) and s.voted

    def are_talking(s: Talk, values: Map[Member, Value]) -> bool:
        return frozenset(values) == talking(s)

    actions = (
        Action(start, (has_not_started, few_are_faulty)),
        Action(vote, (is_time_to_vote, see_agreement, one_is_faulty)),
        Action(revise, (is_time_to_revise, are_talking)),
    )
    return Machine("agreement-free-form", Talk(), actions)
