"""A state machine as data: pure functions over an immutable state, which every engine reads.

Each function takes, by name, whichever it needs of the state `s` and the action's arguments.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, get_type_hints

from latticework.spec.immutable import Map, Record
from latticework.spec.operation import History
from latticework.spec.shapes import Misfit, Shape, choices, is_within, shape_of
from latticework.spec.sorts import Bounds
from latticework.spec.source import error_at

Condition = Callable[..., bool]
Update = Callable[..., Any]
Invariant = Callable[[Any], bool]


class Step(Record, frozen=True):
    action: str
    args: Map[str, Any]


def step(action: str, **args: Any) -> Step:
    return Step(action, Map(args))


@cache
def parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def is_about_states(lemma: Callable[..., Any]) -> bool:
    """A level's lemma is a function of a history, unless it takes `s: State`, as an inferred one does."""
    annotation = lemma.__annotations__.get("s")
    return getattr(annotation, "__name__", annotation) == "State"


def call(function: Callable[..., Any], scope: Mapping[str, Any]) -> Any:
    return function(*[scope[name] for name in parameters(function)])


@dataclass(frozen=True)
class Action:
    """`update` gives the action its name and its arguments, and in its docstring its sentence."""

    update: Update
    guards: Sequence[Condition] = ()
    # Conditions that may also take `bounds`. They keep a search finite; a proof at any size ignores them.
    limits: tuple[Condition, ...] = ()
    # A protocol's own bookkeeping. Each runs after `update`, and may take the old state as `before`.
    then: tuple[Update, ...] = ()
    # A search leaves out each step to a number beyond its bounds, as a user's action has no `limits`.
    clipped: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "guards", (self.guards,) if callable(self.guards) else tuple(self.guards))

    @property
    def name(self) -> str:
        return self.update.__name__

    @cached_property
    def arguments(self) -> dict[str, Shape]:
        hints = get_type_hints(self.update, include_extras=True)
        return {name: shape_of(hints[name]) for name in parameters(self.update)[1:]}

    def apply(self, state: Any, args: Mapping[str, Any]) -> Any:
        after = self.update(state, **args)
        for update in self.then:
            after = call(update, {**args, "s": after, "before": state})
        return after

    def enabled(self, state: Any, bounds: Bounds) -> Iterator[Map[str, Any]]:
        """Every choice of arguments within the bounds that the guards allow."""
        scopes = [{"s": state, "bounds": bounds}]
        for name, values, conditions in _stages(self, Map(bounds)):
            if name:
                scopes = [{**scope, name: value} for scope in scopes for value in values]
            for condition in conditions:
                scopes = [scope for scope in scopes if call(condition, scope)]
        allowed = (Map({name: scope[name] for name in self.arguments}) for scope in scopes)
        return (
            (args for args in allowed if self.stays_within(state, args, bounds)) if self.clipped else allowed
        )

    def stays_within(self, state: Any, args: Mapping[str, Any], bounds: Bounds) -> bool:
        try:
            return not self.clipped or is_within(shape_of(state.__class__), self.apply(state, args), bounds)
        except Misfit as misfit:
            hint = "an absent key of a `Map` reads as None; `s.items | {x}` is a frozenset, but `{x}` is not"
            raise error_at(self.update, f"after `{self.name}`, {misfit}", hint) from None


@cache
def _stages(action: Action, bounds: Bounds) -> list[tuple[str, Iterable[Any], list[Condition]]]:
    """Tries each condition once its arguments are chosen, but never before one that it may rely on."""
    stages: list[tuple[str, Iterable[Any], list[Condition]]] = [("", (), [])]
    stages += [(name, choices(shape, bounds), []) for name, shape in action.arguments.items()]
    names = [name for name, _, _ in stages]
    for conditions in (action.guards, action.limits):
        stage = 0
        for condition in conditions:
            stage = max([stage, *(names.index(name) for name in parameters(condition) if name in names)])
            stages[stage][2].append(condition)
    return stages


@dataclass(frozen=True)
class Machine:
    name: str
    initial: Any  # a Record, whose annotations give the shape of every state
    actions: Sequence[Action]
    lemmas: Sequence[Invariant] = ()  # true of every reachable state, and inductive together
    history: Callable[[Any], History] | None = None  # None where the machine has no operations
    parent: "Machine | None" = field(default=None, compare=False)  # the machine that this one extends

    def __post_init__(self) -> None:
        actions = (each if isinstance(each, Action) else Action(each) for each in self.actions)
        object.__setattr__(self, "actions", tuple(actions))
        object.__setattr__(self, "lemmas", tuple(self.lemmas))

    @property
    def root(self) -> "Machine":
        """The machine that this one was extended from in the first place."""
        return self.parent.root if self.parent else self

    def action(self, name: str) -> Action | None:
        return next((action for action in self.actions if action.name == name), None)

    def refusal(self, state: Any, step: Step) -> Condition | None:
        """The first guard that refuses the step, or None if the step is enabled."""
        action = self.action(step.action)
        if action is None:
            return _has_the_action
        scope = {**step.args, "s": state}
        return next((guard for guard in action.guards if not call(guard, scope)), None)

    def take(self, state: Any, step: Step) -> Any:
        """The state after the step, which must be enabled."""
        action, guard = self.action(step.action), self.refusal(state, step)
        if action is None or guard is not None:
            raise Refused(f"{self.name} refuses {step.action} {dict(step.args)}: {guard and guard.__name__}")
        return action.apply(state, step.args)

    def replay(self, steps: Iterable[Step]) -> list[Any]:
        """Every state of the run, the initial one first."""
        states = [self.initial]
        for each in steps:
            states.append(self.take(states[-1], each))
        return states

    def successors(self, state: Any, bounds: Bounds) -> Iterator[tuple[Step, Any]]:
        for action in self.actions:
            for args in action.enabled(state, bounds):
                yield Step(action.name, args), action.apply(state, args)

    def extended(
        self,
        name: str,
        *,
        guards: Iterable[tuple[str, Condition]] = (),
        then: Iterable[tuple[str, Update]] = (),
        limits: Iterable[tuple[str, Condition]] = (),
        actions: Iterable[Action] = (),
        without: Iterable[str] = (),
        lemmas: Iterable[Invariant] = (),
        initial: Any = None,
    ) -> "Machine":
        """This machine with more guards, bookkeeping and actions. `initial` may add fields to the state."""
        guards, then, limits, without = tuple(guards), tuple(then), tuple(limits), tuple(without)
        for target in (*(target for target, _ in (*guards, *then, *limits)), *without):
            if self.action(target) is None:
                names = ", ".join(repr(action.name) for action in self.actions)
                raise ValueError(f"{self.name} has no action {target!r}; name one of {names}")
        kept = (
            replace(
                action,
                guards=(*action.guards, *(guard for target, guard in guards if target == action.name)),
                limits=(*action.limits, *(limit for target, limit in limits if target == action.name)),
                then=(*action.then, *(update for target, update in then if target == action.name)),
            )
            for action in self.actions
            if action.name not in without
        )
        return Machine(
            name, initial or self.initial, (*kept, *actions), (*self.lemmas, *lemmas), self.history, self
        )

    def replacing(self, guard: Condition, by: Condition | None = None, *, of: str = "") -> "Machine":
        """This machine with a guard replaced or dropped, in the named action or in all that have it."""
        targets = [action for action in self.actions if guard in action.guards and of in ("", action.name)]
        if not targets:
            raise ValueError(f"{of or self.name} has no guard `{guard.__name__}`")

        def changed(action: Action) -> Action:
            guards = (by if each is guard else each for each in action.guards)
            return replace(action, guards=tuple(filter(None, guards)))

        return replace(self, actions=[changed(each) if each in targets else each for each in self.actions])


class Refused(Exception):
    """A step was replayed on a machine that does not allow it."""


def _has_the_action() -> bool:
    """The machine has no such step."""
    return False
