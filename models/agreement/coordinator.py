"""A group agrees on a number or a choice through a coordinator, although some members may lie.

Of n agents, up to f are faulty, and may say anything or nothing. The others are honest. Each agent has one
entry, in which it proposes a value or forfeits. The coordinator waits for all entries or for a deadline.
Given n - f proposals it decides the median of the numbers, or the choice with the most backers if they are
more than f. A backer of a value is an agent that proposed it.

Assumed: There are more than 3f agents. Three with one faulty are too few, and a witness shows why.

Assumed: The coordinator and its store are honest, and no agent can propose in the name of another.

Assumed: For the protocol to end, the deadline passes at last. Any agent may be late, honest or not, so
nothing else rests on timing.
"""

from typing import Annotated

from latticework.models.agreement.group import Member, Named
from latticework.models.machine import Action, Invariant, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Sort


class Rule(Named):
    UNSET, NUMBER, CHOICE = range(3)


class Failure(Named):
    NO_AGREEMENT, TOO_MANY_FAULTS = -1, -2


# The rules look only at the order of proposals.
PROPOSAL = Sort("Proposal", lambda bounds: range(10, 10 * bounds["values"] + 1, 10), numeric=True)
RESULT = Sort("Result", lambda bounds: (*PROPOSAL.elements(bounds), *Failure), numeric=True)
Proposal = Annotated[int, PROPOSAL]
Result = Annotated[int, RESULT]
Kind = Annotated[int, Sort("Rule", lambda _: tuple(Rule), numeric=True)]


class Board(Record, frozen=True):
    faulty: frozenset[Member] = frozenset()  # they may propose anything; the coordinator does not know them
    rule: Kind = Rule.UNSET  # whether a number or a choice is asked for
    proposals: Map[Member, Proposal] = EMPTY  # what each agent has proposed
    forfeited: frozenset[Member] = frozenset()  # they gave no usable answer
    expired: bool = False  # the deadline has passed
    decided: frozenset[Result] = frozenset()  # every decision that was ever committed


def corrupt(s: Board, agent: Member) -> Board:
    """{agent} is faulty."""
    return replace(s, faulty=s.faulty | {agent})


def convene(s: Board, rule: Kind) -> Board:
    """The coordinator asks for a {rule}."""
    return replace(s, rule=rule)


def propose(s: Board, agent: Member, value: Proposal) -> Board:
    """{agent} proposes {value}."""
    return replace(s, proposals=s.proposals | {agent: value})


def forfeit(s: Board, agent: Member) -> Board:
    """{agent} fails to give a usable answer."""
    return replace(s, forfeited=s.forfeited | {agent})


def expire(s: Board) -> Board:
    """The deadline passes."""
    return replace(s, expired=True)


def has_not_begun(s: Board) -> bool:
    """The coordinator has not asked yet."""
    return s.rule == Rule.UNSET


def is_a_rule(rule: Kind) -> bool:
    """It asks for a number or a choice."""
    return rule != Rule.UNSET


def has_begun(s: Board) -> bool:
    """The coordinator has asked."""
    return s.rule != Rule.UNSET


def is_undecided(s: Board) -> bool:
    """No decision has been committed."""
    return not s.decided


def has_no_entry(s: Board, agent: Member) -> bool:
    """An agent's entry is written once."""
    return agent not in s.proposals and agent not in s.forfeited


def is_early(s: Board) -> bool:
    """The deadline has not passed."""
    return not s.expired


def backing(s: Board, value: int) -> int:
    return len([agent for agent in s.proposals if s.proposals[agent] == value])


def median(s: Board) -> int:
    """The least proposal that at least half of them do not exceed."""
    every = s.proposals.values()
    return min(
        {v for v in frozenset(every) if len([w for w in every if w <= v]) >= len([w for w in every if w > v])}
    )


def plurality(s: Board) -> int:
    """The least of the proposals with the most backers."""
    values = frozenset(s.proposals.values())
    return min({v for v in values if all(backing(s, w) <= backing(s, v) for w in values)})


def agreement(s: Board) -> bool:
    """Whoever reads the decision, whenever, reads the same one."""
    return len(s.decided) <= 1


FAIR = ("expire", "decide")  # the actions that need no help from a faulty agent


def is_waiting(s: Board) -> bool:
    return has_begun(s) and is_undecided(s)


def rank(s: Board) -> tuple[int, ...]:
    return len(s.decided), s.rule, 1 if s.expired else 0, len(s.proposals), len(s.forfeited), len(s.faulty)


def validity_among(n: int) -> Invariant:
    def is_valid(s: Board, decision: int) -> bool:
        honest = [s.proposals[agent] for agent in s.proposals if agent not in s.faulty]
        if decision == Failure.TOO_MANY_FAULTS:
            return len(honest) + len(s.faulty) < n
        if decision == Failure.NO_AGREEMENT:
            return s.rule == Rule.CHOICE and any(v != w for v in honest for w in honest)
        if s.rule == Rule.CHOICE:
            return decision in honest
        return any(v <= decision for v in honest) and any(decision <= v for v in honest)

    def validity(s: Board) -> bool:
        """A number is within the honest proposals' range, and a choice is one of them. There is no
        agreement only if honest choices differ, and a failure only if an honest proposal is missing."""
        return all(is_valid(s, decision) for decision in s.decided)

    return validity


def coordinator(n: int, f: int, *, quorum: int = 0, backers: int = 0) -> Machine:
    """Nothing is decided on fewer proposals than `quorum`, and a choice needs `backers`."""
    quorum, backers = quorum or n - f, backers or f + 1

    def result(s: Board) -> int:
        if len(s.proposals) < quorum:
            return Failure.TOO_MANY_FAULTS
        if s.rule == Rule.NUMBER:
            return median(s)
        return plurality(s) if backing(s, plurality(s)) >= backers else Failure.NO_AGREEMENT

    def decide(s: Board) -> Board:
        """The coordinator applies the rule, and commits the decision."""
        return replace(s, decided=s.decided | {result(s)})

    def can_be_faulty(s: Board, agent: Member) -> bool:
        """Fewer than f agents are faulty so far."""
        return agent not in s.faulty and len(s.faulty) < f

    def wait_is_over(s: Board) -> bool:
        """Every agent has an entry, or the deadline has passed."""
        return s.expired or len(frozenset(s.proposals) | s.forfeited) == n

    def few_are_faulty(s: Board) -> bool:
        return len(s.faulty) <= f and (has_begun(s) or is_undecided(s))

    actions = (
        Action(corrupt, (has_not_begun, can_be_faulty)),
        Action(convene, (has_not_begun, is_a_rule)),
        Action(propose, (has_begun, is_undecided, has_no_entry)),
        Action(forfeit, (has_begun, is_undecided, has_no_entry)),
        Action(expire, (has_begun, is_undecided, is_early)),
        Action(decide, (has_begun, is_undecided, wait_is_over)),
    )
    return Machine("agreement-coordinator", Board(), actions, (few_are_faulty,))
