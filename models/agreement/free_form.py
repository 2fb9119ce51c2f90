"""Agents that are simply told to agree, with no protocol. This model is here to show how that fails.

In each round the agents vote on stopping, and then revise their values. One that hears more than two thirds
vote for it stops, and its value is its decision. An agent revises as it likes, since its language model may
answer anything. A faulty agent may also tell each of the others something else.

Assumed: The votes have the benefit of the doubt. An honest agent votes to stop only when it sees everybody
agree.
"""

from latticework.models.agreement.group import Member
from latticework.models.machine import Action, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Value


class Talk(Record, frozen=True):
    value: Map[Member, Value] = EMPTY  # what each honest agent holds
    voted: bool = False  # this round has had its vote
    had_agreed: bool = False  # all held one value at the last vote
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
        """Nobody has a value yet."""
        return not s.value

    def few_are_faulty(values: Map[Member, Value]) -> bool:
        """At most f agents are faulty."""
        return len(values) >= n - f

    def is_time_to_vote(s: Talk) -> bool:
        """The round has had no vote yet."""
        return bool(talking(s)) and not s.voted

    def see_agreement(s: Talk, stop: frozenset[Member]) -> bool:
        """An honest agent votes to stop only if all agree."""
        return stop <= talking(s) and (not stop or agree(s, talking(s)))

    def one_is_faulty(s: Talk, told: frozenset[Member]) -> bool:
        """Only a faulty agent tells some and not others."""
        return told <= talking(s) and (not told or len(s.value) < n)

    def is_time_to_revise(s: Talk) -> bool:
        """The round has had its vote."""
        return bool(talking(s)) and s.voted

    def are_talking(s: Talk, values: Map[Member, Value]) -> bool:
        """Those that have stopped keep their values."""
        return frozenset(values) == talking(s)

    actions = (
        Action(start, (has_not_started, few_are_faulty)),
        Action(vote, (is_time_to_vote, see_agreement, one_is_faulty)),
        Action(revise, (is_time_to_revise, are_talking)),
    )
    return Machine("agreement-free-form", Talk(), actions)
