"""That a machine does not get stuck."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from latticework.proofs import explore
from latticework.proofs.model import Claim, Model, name_of
from latticework.proofs.obligation import Outcome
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

        stuck = f"From the end of this run, this does not hold: {summary(self.done)}"
        return explore.always(model.machine, bounds, can_finish, stuck)
