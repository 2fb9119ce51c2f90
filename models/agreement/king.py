"""A group agrees on a value with no trusted party, although some members may lie.

This is phase king, after Berman, Garay and Perry. Of n agents, up to f are faulty, and may tell each of the
others something else, or nothing. The rest are honest. There are f + 1 phases, each with another agent as its
leader, the king, so at least one king is honest.

A phase has three rounds. First all send their values as votes, and an agent that hears one value n - f times
becomes its backer. Then the backers say what they back. An agent adopts a value with more than f backers, and
is firm if it has n - f. Last, the king sends its value, and whoever is not firm adopts it.

Assumed: There are more than 3f agents. Three with one faulty are too few, and a witness shows why.

Assumed: Rounds are synchronous. An honest message arrives within its round, and what an agent hears was fixed
before the round began, so the honest agents can take their steps in turn.
"""

from typing import Annotated

from latticework.models.agreement.group import Member, Name, Named
from latticework.models.machine import Action, Condition, Invariant, Machine
from latticework.spec.immutable import EMPTY, Map, Record, replace
from latticework.spec.sorts import Sort, Value


class Round(Named):
    START, VOTE, BACK, KING, DECIDED = range(5)


# A step's `lies` are what the faulty tell that agent alone. One that is left out of them is silent.
Messages = Map[Member, Value]


class Court(Record, frozen=True):
    round: Annotated[int, Sort("Round", lambda _: tuple(Round), numeric=True)] = Round.START
    king: Member = 1  # the phase, and so its leader: ann leads the first, and bob the second
    turn: Member = Name.ANN  # the honest agent that listens next
    value: Messages = EMPTY  # what each honest agent holds, and in the end decides
    backs: Messages = EMPTY  # the value that an agent heard n - f votes for, in this phase
    firm: frozenset[Member] = frozenset()  # they heard n - f backers of their value, and ignore the king
    unanimous: Value | None = None  # what every honest agent started with, if they were alike


def count(heard: Messages, value: Value) -> int:
    return len([agent for agent in heard if heard[agent] == value])


def often(heard: Messages, times: int) -> frozenset[Value]:
    # Counting once for each distinct value, not for each sender, lets Z3 share the counters.
    return frozenset({value for value in frozenset(heard.values()) if count(heard, value) >= times})


def alike(heard: Messages) -> bool:
    return len(frozenset(heard.values())) <= 1


def agreement(s: Court) -> bool:
    """All honest agents decide the same value."""
    return s.round != Round.DECIDED or alike(s.value)


def validity(s: Court) -> bool:
    """If all honest agents start with the same value, they decide it."""
    return s.round != Round.DECIDED or s.unanimous is None or all(v == s.unanimous for v in s.value.values())


FAIR = ("hear_votes", "hear_backers", "hear_king")  # each can happen with no word from a faulty agent


def is_waiting(s: Court) -> bool:
    return Round.START < s.round < Round.DECIDED


def rank(s: Court) -> tuple[int, ...]:
    return s.king, s.round, s.turn


def is_its_turn(s: Court, agent: Member) -> bool:
    """It is the agent's turn."""
    return agent == s.turn


def are_from_the_faulty(s: Court, lies: Messages) -> bool:
    """Assumed: nobody can speak in the name of an honest agent."""
    return s.value.keys() & lies.keys() == frozenset()


def is_from_the_king(s: Court, lies: Messages) -> bool:
    """Only the king is listened to."""
    return all(agent == s.king for agent in lies)


def _during(round: Round) -> Condition:
    def is_that_round(s: Court) -> bool:
        """The round for this step has come."""
        return s.round == round

    return is_that_round


def phase_king(
    n: int, f: int, *, to_back: int = 0, to_adopt: int = 0, to_be_firm: int = 0, phases: int = 0
) -> Machine:
    """It takes `to_back` votes to back a value, and `to_adopt` or `to_be_firm` backers to do that."""
    to_back, to_be_firm = to_back or n - f, to_be_firm or n - f
    to_adopt, phases = to_adopt or f + 1, phases or f + 1

    def start(s: Court, values: Messages) -> Court:
        """The honest agents start with {values}. Any other is faulty."""
        unanimous = max(values.values()) if alike(values) else None  # type: ignore[type-var]
        return replace(s, round=Round.VOTE, turn=min(values), value=values, unanimous=unanimous)

    def hear_votes(s: Court, agent: Member, lies: Messages) -> Court:
        """{agent} counts the votes[, and the faulty tell it {lies}]."""
        strong = often(s.value | lies, to_back)
        return replace(s, backs=s.backs | {agent: max(strong)}) if strong else s  # type: ignore[type-var]

    def hear_backers(s: Court, agent: Member, lies: Messages) -> Court:
        """{agent} counts the backers[, and the faulty tell it {lies}]."""
        heard = s.backs | lies
        vouched = often(heard, to_adopt)
        if not vouched:
            return s
        value = max(vouched)  # type: ignore[type-var]
        firm = s.firm | {agent} if value in often(heard, to_be_firm) else s.firm
        return replace(s, value=s.value | {agent: value}, firm=firm)

    def hear_king(s: Court, agent: Member, lies: Messages) -> Court:
        """{agent} hears the king[, who is faulty and tells it {lies}]."""
        value = s.value[agent] if agent in s.firm else (s.value | lies).get(s.king, s.value[agent])
        backs = Map({other: s.backs[other] for other in s.backs if other != agent})
        return replace(s, value=s.value | {agent: value}, backs=backs, firm=s.firm - {agent})

    def pass_on(s: Court) -> Court:
        if any(agent > s.turn for agent in s.value):
            return replace(s, turn=min({agent for agent in s.value if agent > s.turn}))
        if s.round == Round.KING and s.king < phases:
            return replace(s, turn=min(s.value), round=Round.VOTE, king=s.king + 1)
        return replace(s, turn=min(s.value), round=_after(s.round))

    def few_are_faulty(values: Messages) -> bool:
        """At most f agents are faulty."""
        return len(values) >= n - f

    hearing = (is_its_turn, are_from_the_faulty)
    actions = (
        Action(start, (_during(Round.START), few_are_faulty)),
        Action(hear_votes, (_during(Round.VOTE), *hearing), then=(pass_on,)),
        Action(hear_backers, (_during(Round.BACK), *hearing), then=(pass_on,)),
        Action(hear_king, (_during(Round.KING), *hearing, is_from_the_king), then=(pass_on,)),
    )
    return Machine("agreement-king", Court(), actions, _lemmas(n, f))


def _after(round: int) -> Round:
    return Round.BACK if round == Round.VOTE else Round.KING if round == Round.BACK else Round.DECIDED


def _lemmas(n: int, f: int) -> tuple[Invariant, ...]:
    """The classical argument, as facts that each step keeps."""

    def is_past(s: Court, agent: Member, round: Round) -> bool:
        """The agent has heard that round of this phase, and not yet the king."""
        if s.round == Round.KING:
            return agent >= s.turn
        return round < s.round < Round.KING or (s.round == round and agent < s.turn)

    def is_orderly(s: Court) -> bool:
        if s.round == Round.START:
            return s.king == 1 and not s.backs and not s.firm
        return (
            len(s.value) >= n - f
            and s.turn in s.value
            and s.king <= f + 1
            and all(agent in s.value and is_past(s, agent, Round.VOTE) for agent in s.backs)
            and all(agent in s.value and is_past(s, agent, Round.BACK) for agent in s.firm)
        )

    def one_value_is_backed(s: Court) -> bool:
        """Two sets of n - f voters share an honest one."""
        had_the_votes = frozenset(s.backs.values()) <= often(s.value, len(s.value) - f)
        return alike(s.backs) and (s.round != Round.VOTE or had_the_votes)

    def the_firm_are_followed(s: Court) -> bool:
        """More than f of a firm agent's backers are honest, and everybody hears those."""
        return s.round != Round.BACK or (
            all(s.value[agent] in often(s.backs, f + 1) for agent in s.firm)
            and all(s.value[a] == v for v in often(s.backs, f + 1) for a in s.value if a < s.turn)
        )

    def an_honest_king_unites(s: Court) -> bool:
        if s.round != Round.KING or s.king not in s.value:
            return True
        return all(s.value[a] == s.value[s.king] for a in s.value if a < s.turn or a in s.firm)

    def unity_lasts(s: Court) -> bool:
        united = s.round == Round.DECIDED or s.unanimous is not None or any(a < s.king for a in s.value)
        if s.round == Round.START or not united:
            return True
        return alike(s.value) and all(
            (s.unanimous is None or s.value[agent] == s.unanimous)
            and (s.backs[agent] == s.value[agent] or not is_past(s, agent, Round.VOTE))
            and (agent in s.firm or not is_past(s, agent, Round.BACK))
            for agent in s.value
        )

    return is_orderly, one_value_is_backed, the_firm_are_followed, an_honest_king_unites, unity_lasts
