"""That a machine does not get stuck."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from latticework.models.machine import Condition, Invariant
from latticework.proofs import explore
from latticework.proofs.model import Claim, Model, name_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.solver import bounded, termination, unbounded
from latticework.proofs.tlc.batch import Inquiry, fails, holds
from latticework.proofs.tlc.harness import Search
from latticework.proofs.tlc.twins import twin_of
from latticework.spec.immutable import Map
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds


@dataclass(frozen=True, eq=False)
class CanFinish(Claim):
    """From every reachable state `before`, the named actions can lead to an `s` with `done(before, s)`."""

    done: Callable[[Any, Any], bool]
    using: tuple[str, ...]

    def __post_init__(self) -> None:
        self.by_default(kind="progress", name=name_of(self.done), sentence=summary(self.done))

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        actions = tuple(action for action in model.machine.actions if action.name in self.using)

        def can_finish(state: Any) -> bool:
            onwards = replace(model.machine, initial=state, actions=actions)
            return explore.search(onwards, bounds, partial(self.done, state)) is not None

        stuck = f"This fails from the end of this run. {summary(self.done)}"
        return explore.always(model.machine, bounds, can_finish, stuck)


@dataclass(frozen=True, eq=False)
class EveryActionHappens(Claim):
    """A guard that refuses everything prevents anything. Every model has this claim, unasked.

    Nor does an induction prove anything over lemmas that contradict each other, or rule an action out.
    """

    under: tuple[Invariant, ...] = ()  # true on the way, besides the machine's lemmas

    needs_a_witness = True

    def __post_init__(self) -> None:
        self.by_default(kind="progress", name="every-action", sentence="Each action of {machine} can happen.")

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        return explore.every_action_happens(model.machine, bounds)

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        return bounded.every_action_happens(model.machine, bounds, (*model.machine.lemmas, *self.under))


@dataclass(frozen=True, eq=False)
class Enabled(Claim):
    """The action is enabled whenever the condition holds."""

    action: str
    when: Condition

    def __post_init__(self) -> None:
        sentence = f"{{machine}} allows `{self.action}` whenever this holds: {summary(self.when)}"
        self.by_default(kind="progress", name=name_of(self.when), sentence=sentence)

    def by_induction(self, model: Model) -> Outcome:
        return unbounded.enabled(model.machine, self.action, self.when)


class Eventually(Claim):
    """Every fair run has the temporal property `tla`."""

    def __post_init__(self) -> None:
        self.by_default(kind="progress")

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        shows = f"This run goes on for ever, and breaks {self.tla.partition('(')[0]}."
        return holds(twin_of(model), scopes, shows, temporal=self.tla)


@dataclass(frozen=True, eq=False)
class Terminates(Eventually):
    """Every step raises the rank, and while the machine is waiting one of the fair actions is enabled."""

    rank: termination.Rank
    is_waiting: Invariant
    fair: tuple[str, ...]

    def __post_init__(self) -> None:
        self.by_default(kind="progress", name="termination", sentence="Every fair run of {machine} ends.")

    def by_bmc(self, model: Model, bounds: Bounds) -> Outcome:
        return termination.terminates(model.machine, bounds, self.rank, self.is_waiting, self.fair)


class MayNever(Claim):
    """Some fair run lacks the temporal property `tla`."""

    def __post_init__(self) -> None:
        self.by_default(kind="admits")

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        (scope,) = scopes
        return fails(Search(twin_of(model), scope), self.sentence, temporal=self.tla)
