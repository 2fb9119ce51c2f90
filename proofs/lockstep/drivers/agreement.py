"""The real coordinator, on a real store, and the core that every `Peer` runs, against their machines."""

from typing import Any

from latticework.models.agreement.coordinator import Board, Failure, Rule
from latticework.models.agreement.king import Court, Messages, Round
from latticework.models.machine import Step
from latticework.proofs.driver import Driver
from latticework.runtimes.agreement import king
from latticework.runtimes.agreement.coordinator import Coordinator
from latticework.runtimes.agreement.terms import TooManyFaults
from latticework.runtimes.runtime import Runtime
from latticework.spec.immutable import Map

CHOICES = list(range(10, 101, 10))


class Declined(Exception):
    """The coordinator said no."""


class CoordinatorDriver(Driver):
    refusals = (Declined,)

    def __init__(self, url: str | None, n: int = 4, f: int = 1) -> None:
        self.n, self.f, self.now = n, f, 0.0
        self.runtime = Runtime("L1", url, clock=lambda: self.now)
        self.faulty: frozenset[int] = frozenset()  # which the real thing cannot know
        self.told: frozenset[int] = frozenset()  # all that `decide` has ever answered

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        return step.action != "expire" and guard in ("is_undecided", "has_no_entry", "wait_is_over")

    def corrupt(self, agent: int) -> None:
        self.faulty |= {agent}

    def convene(self, rule: int) -> None:
        members, choices = map(str, range(1, self.n + 1)), CHOICES if rule == Rule.CHOICE else None
        self.real = Coordinator(self.runtime, "t", members, f=self.f, choices=choices, timeout=1)

    def propose(self, agent: int, value: int) -> None:
        if not self.real.propose(str(int(agent)), value):
            raise Declined

    def forfeit(self, agent: int) -> None:
        if not self.real.forfeit(str(int(agent)), "failed"):
            raise Declined

    def expire(self) -> None:
        self.now = 1.0

    def decide(self) -> None:
        before = self.runtime.store.look()[0].clock
        try:
            if decision := self.real.decide():
                self.told |= {decision.value if decision.agreed else Failure.NO_AGREEMENT}
        except TooManyFaults:
            self.told |= {Failure.TOO_MANY_FAULTS}
        if self.runtime.store.look()[0].clock == before:
            raise Declined

    def abstract(self) -> Board:
        cells = {cell.rpartition("/")[2]: value for cell, value in self.runtime.state().items()}
        terms, decision = cells.pop("terms", None), cells.pop("decision", None)
        stored: set[int] = set()
        if decision:
            stored = {
                Failure.TOO_MANY_FAULTS if decision["failed"] else decision["value"] or Failure.NO_AGREEMENT
            }
        return Board(
            self.faulty,
            Rule.UNSET if terms is None else Rule.CHOICE if terms["choices"] else Rule.NUMBER,
            Map({int(agent): entry["value"] for agent, entry in cells.items() if "value" in entry}),
            frozenset(int(agent) for agent, entry in cells.items() if "fault" in entry),
            terms is not None and self.now >= terms["deadline"],
            self.told | stored,
        )


class KingDriver(Driver):
    """Plays the network: it fixes what the honest say when a round begins, and adds each listener's lies."""

    refusals = ()

    def __init__(self, url: str | None, n: int = 4, f: int = 1) -> None:
        self.n, self.f, self.round = n, f, -1
        self.stands: dict[int, king.Stand] = {}
        self.listeners: list[int] = []
        self.unanimous: Any = None

    def close(self) -> None:
        pass

    def can_try(self, step: Step, guard: str) -> bool:
        return False  # the guards are the network's promises, and the core has none to enforce

    def start(self, values: Messages) -> None:
        self.stands = {agent: king.Stand(values[agent]) for agent in sorted(values)}
        self.unanimous = values[min(values)] if len(set(values.values())) == 1 else None
        self._next_round()

    def hear(self, agent: int, lies: Messages) -> None:
        heard = {speaker - 1: said for speaker, said in (self.said | lies).items() if said is not None}
        self.stands[agent] = king.hears(self.stands[agent], self.round, heard, self.n, self.f)
        self.listeners.remove(agent)
        if not self.listeners:
            self._next_round()

    hear_votes = hear_backers = hear_king = hear

    def _next_round(self) -> None:
        self.round += 1
        self.said = {agent: king.says(stand, self.round) for agent, stand in self.stands.items()}
        self.listeners = list(self.stands)

    def abstract(self) -> Court:
        if not self.stands:
            return Court()
        finished = self.round >= king.rounds(self.f)
        return Court(
            Round.DECIDED if finished else Round(self.round % 3 + 1),
            (self.round - finished) // 3 + 1,
            self.listeners[0],
            Map({agent: stand.value for agent, stand in self.stands.items()}),
            Map({agent: stand.backs for agent, stand in self.stands.items() if stand.backs is not None}),
            frozenset(agent for agent, stand in self.stands.items() if stand.firm),
            self.unanimous,
        )
