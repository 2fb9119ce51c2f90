"""A machine and the real thing, side by side. After every step they must agree on result and state."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from typing import Any

from latticework.models.machine import Action, Step, call
from latticework.proofs.driver import Driver
from latticework.proofs.model import Model
from latticework.proofs.witness import Frame, Witness, failure, in_words, refusal, tell
from latticework.spec.immutable import Map, Record, replace
from latticework.spec.operation import History
from latticework.spec.shapes import choices
from latticework.spec.sorts import Bounds
from latticework.spec.source import error_at


class Divergence(AssertionError):
    """The real thing and its machine disagree at the last of these steps."""

    def __init__(self, problem: str, steps: tuple[Step, ...]) -> None:
        super().__init__(problem, steps)
        self.problem, self.steps = problem, steps

    def __str__(self) -> str:
        return self.problem


class Pair:
    def __init__(self, model: Model, url: str | None = None) -> None:
        assert model.code is not None
        self.machine = model.machine
        self.driver: Driver = model.code.driver(url)
        self.state = self.machine.initial
        self.steps: tuple[Step, ...] = ()

    def real(self) -> Any:
        """The state of the real thing. A field that it has no counterpart of is taken from the machine."""
        seen, fields = self.driver.abstract(), self.state.__struct_fields__
        if isinstance(seen, Record):
            return seen
        if not (isinstance(seen, dict) and seen and seen.keys() <= set(fields)):
            hint = f"return a dict with one or more of the keys {', '.join(fields)}"
            raise error_at(type(self.driver).abstract, f"`abstract` returns {seen!r}", hint)
        return replace(self.state, **_frozen(seen))

    def close(self) -> None:
        self.driver.close()

    def take(self, step: Step) -> bool:
        """Tries the step on both, and says whether they accepted it."""
        guard = self.machine.refusal(self.state, step)
        self.steps += (step,)
        try:
            self.driver.perform(step)
        except self.driver.refusals as error:
            if guard is None:
                raise self._divergence(f"refuses ({type(error).__name__}) what its machine allows") from error
        except Exception as error:
            raise self._divergence(failure(error)) from error
        else:
            if guard is not None:
                raise self._divergence(f"allows what its machine refuses by `{guard.__name__}`")
            self.state = self.machine.take(self.state, step)
        real = self.real()
        if real != self.state:
            fields = [
                name for name in real.__struct_fields__ if getattr(real, name) != getattr(self.state, name)
            ]
            divergence = self._divergence(f"differs from its machine in `{'`, `'.join(fields)}`")
            for name in fields:
                ours, theirs = (in_words(getattr(each, name)) for each in (self.state, real))
                divergence.add_note(f"In the code `{name}` is {theirs}, and in the machine {ours}.")
            raise divergence
        return guard is None

    def candidates(self, action: Action, bounds: Bounds) -> Iterator[tuple[Step, bool]]:
        """Each step within the bounds that can be tried, and whether the machine allows it."""
        if not self.driver.refusals:  # then nothing refused can be tried, and the guards prune the choices
            yield from ((Step(action.name, args), True) for args in action.enabled(self.state, bounds))
            return
        for step in _steps(action, Map(bounds)):
            scope = {**step.args, "s": self.state, "bounds": bounds}
            guard = next((guard for guard in action.guards if not call(guard, scope)), None)
            if guard is None or self.driver.can_try(step, guard.__name__):
                within = guard or action.stays_within(self.state, step.args, bounds)
                if within and all(call(limit, scope) for limit in action.limits):
                    yield step, guard is None

    def applies(self, step: Step) -> bool:
        guard = self.machine.refusal(self.state, step)
        return guard is None or self.driver.can_try(step, guard.__name__)

    def _divergence(self, what: str) -> Divergence:
        told = tell(self.machine, self.steps[-1])
        return Divergence(f"The real {self.machine.name} {what}, at this step: {told}", self.steps)


def _frozen(value: Any) -> Any:
    """A copy that later steps of the real thing cannot change."""
    match value:
        case Record():
            return replace(value, **{name: _frozen(getattr(value, name)) for name in value.__struct_fields__})
        case dict():
            return Map({key: _frozen(item) for key, item in value.items()})
        case set():
            return frozenset(value)
    return tuple(value) if isinstance(value, list) else value


@cache
def _steps(action: Action, bounds: Bounds) -> list[Step]:
    values = itertools.product(*(choices(shape, bounds) for shape in action.arguments.values()))
    return [Step(action.name, Map(zip(action.arguments, each, strict=True))) for each in values]


def perform(model: Model, steps: Iterable[Step]) -> History:
    """Replays a run of the machine on the real thing, and returns the real history in the machine's names."""
    with closing(Pair(model)) as pair:
        steps = tuple(steps)
        pair.machine.replay(steps)
        for step in steps:
            pair.take(step)
        return _history(pair, pair.real())


def diverges(model: Model, steps: Iterable[Step], url: str | None = None) -> Divergence | None:
    """Replays the steps, leaving out those that have lost their meaning."""
    with closing(Pair(model, url)) as pair:
        try:
            for step in steps:
                if pair.applies(step):
                    pair.take(step)
        except Divergence as divergence:
            return divergence
    return None


def witness(model: Model, divergence: Divergence) -> Witness:
    """The run as the real thing made it, through the abstraction function."""
    machine = model.machine
    frames = [Frame(None, "Nothing has happened yet.", machine.initial)]
    with closing(Pair(model)) as pair:
        for step in divergence.steps:
            text = tell(machine, step)
            try:
                pair.driver.perform(step)
            except Exception as error:
                if isinstance(error, pair.driver.refusals):
                    text = f"Refused with {type(error).__name__}: {text}"
                else:
                    text = f"The real code {failure(error)}: {text}"
            else:
                pair.state = (
                    pair.state if machine.refusal(pair.state, step) else machine.take(pair.state, step)
                )
            frames.append(Frame(step, text, _frozen(pair.real())))
        history = tuple(_history(pair, frames[-1].state))
    return Witness(
        divergence.problem, history, frames=tuple(frames), refusal=refusal(machine, divergence.steps)
    )


def _history(pair: Pair, state: Any) -> History:
    return pair.machine.history(state) if pair.machine.history else ()
