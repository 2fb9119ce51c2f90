"""That one thing leads to another, in every run that is fair."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from latticework.models.machine import Action, Condition, Machine, Step, Update, call
from latticework.proofs import explore
from latticework.proofs.model import Claim, Model, name_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import of_any_length
from latticework.proofs.tlc.batch import Inquiry, holds
from latticework.proofs.tlc.twins import twin_of
from latticework.proofs.witness import of_run
from latticework.spec.immutable import Map
from latticework.spec.sentence import summary
from latticework.spec.shapes import SequenceOf, contents, shape_of
from latticework.spec.sorts import Bounds, Sort

# Past the bounds: the rounds that count as for ever, how often a number may change between two steps that
# settle something, and the states.
ROUNDS, MOST_IDLE, MOST_BEYOND = 20, 3, 20_000
SHOWN = 16  # steps of such a run

Run = tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class LeadsTo(Claim):
    """Whenever `when` holds, `then` holds then or later. Both may take more than `s`, such as a client.

    A run is fair unless it puts off for ever a step of a `fair` action that is possible all the while.
    """

    when: Condition
    then: Condition
    fair: Sequence[Update]

    def __post_init__(self) -> None:
        if not (
            isinstance(self.fair, list | tuple) and all(map(callable, (self.when, self.then, *self.fair)))
        ):
            raise TypeError("`LeadsTo` takes functions, as in `LeadsTo(is_busy, is_idle, fair=[finish])`")
        when, then = self.when.__name__, self.then.__name__
        fair = ", ".join(f"`{each.__name__}`" for each in self.fair) or "no action"
        sentence = f"`{when}` leads to `{then}`, given that a step of {fair} is not put off for ever."
        self.by_default(kind="progress", name=f"{name_of(self.when)}-leads-to-{name_of(self.then)}")
        self.by_default(sentence=sentence)

    def _shows(self) -> str:
        then = self.then.__name__
        return f"This fair run goes on for ever, and `{then}` never comes. {summary(self.then)}".strip()

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        return holds(twin_of(model), scopes, self._shows(), temporal=self.tla)

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        import networkx as nx  # which is slow to load

        machine, bounds = model.machine, of_any_length(bounds)
        runs = dict(explore.remembered(machine, bounds))
        graph: Any = nx.MultiDiGraph()
        graph.add_nodes_from(runs)
        graph.add_edges_from((s, t, step, {}) for s in runs for step, t in machine.successors(s, bounds))
        due = {state: set(self._due(machine, state, bounds)) for state in runs}
        unclipped = replace(machine, actions=[replace(each, clipped=False) for each in machine.actions])
        edge = [s for s in runs if any(t not in runs for _, t in unclipped.successors(s, bounds))]
        waits = 0
        for args in Action(self.when).enabled(machine.initial, bounds):
            unmet = graph.subgraph(s for s in runs if not call(self.then, {**args, "s": s})).copy()
            waiting = [s for s in runs if s in unmet and call(self.when, {**args, "s": s})]
            waits += len(waiting)
            endless = [each for each in nx.strongly_connected_components(unmet) if _is_fair(unmet, each, due)]
            doomed = (
                nx.multi_source_dijkstra_path_length(unmet.reverse(), set().union(*endless))
                if endless
                else {}
            )
            if start := [s for s in waiting if s in doomed][:1]:
                way, end = _way(unmet, start[0], lambda s: any(s in each for each in endless))  # noqa: B023
                cycle = _tour(unmet.subgraph(next(each for each in endless if end in each)), end, due)
                found = of_run(machine, (*runs[start[0]], *way, *cycle), self._shows())
                return Outcome("refuted", bounds, witness=replace(found, loop=len(runs[start[0]]) + len(way)))
            ahead = nx.multi_source_dijkstra_path_length(unmet, waiting) if waiting else {}
            if doubt := self._runaway(unclipped, bounds, {s: runs[s] for s in edge if s in ahead}, args):
                return doubt
        if not waits:
            said = f"`{self.when.__name__}` never holds without `{self.then.__name__}`: the claim is empty."
            return Outcome("unknown", bounds, said)
        return Outcome("exhausted", bounds, f"It holds over {len(runs):,} states.")

    def _runaway(
        self, machine: Machine, bounds: Bounds, edge: dict[Any, Run], args: Map[str, Any]
    ) -> Outcome | None:
        """A run that counts its retries, or the versions that defeat them, is in no cycle. So runs are
        followed past the bounds, which would otherwise stop whatever stands in the way.

        A round is over when each step that was due at its start has been taken, or has not been due.
        """

        @cache
        def due_in(state: Any) -> tuple[Step, ...]:
            """A step may need an argument as large as the numbers have become."""
            return tuple(self._due(machine, state, bounds)) or tuple(
                self._due(machine, state, _with_room(state, bounds))
            )

        stack = [((state, frozenset(due_in(state)), 0, 0), run) for state, run in edge.items()]
        seen, then = {entry for entry, _ in stack}, self.then.__name__
        while stack:
            if len(seen) > len(edge) + MOST_BEYOND:
                said = f"Too many runs leave the bounds without `{then}` to tell whether it comes on each."
                return Outcome("unknown", bounds, said)
            (state, owed, rounds, idle), run = stack.pop()
            fair = {step: machine.take(state, step) for step in due_in(state)}
            for step, after in (dict(machine.successors(state, bounds)) | fair).items():
                if after == state or call(self.then, {**args, "s": after}):
                    continue
                if rounds == ROUNDS or not due_in(after):
                    said = f"A fair run leaves the bounds, and takes {len(run) + 1} steps without `{then}`."
                    start = of_run(machine, (*run, step)[:SHOWN], "It starts like this.")
                    return Outcome("unknown", bounds, f"{said} It may never come.", start)
                left = (owed - {step}).intersection(due_in(after))
                counted = idle + (_numbers(after) != _numbers(state)) if left == owed else 0
                entry = after, left or frozenset(due_in(after)), rounds + (not left), counted
                if entry not in seen and counted <= MOST_IDLE:
                    seen.add(entry)
                    stack.append((entry, (*run, step)))
        return None

    def _due(self, machine: Machine, state: Any, bounds: Bounds) -> Iterator[Step]:
        """The fair steps that would change the state, even if they would leave the bounds."""
        for action in machine.actions:
            if action.name in (each.__name__ for each in self.fair):
                allowed = replace(action, clipped=False).enabled(state, bounds)
                yield from (Step(action.name, args) for args in allowed if action.apply(state, args) != state)


def _numbers(state: Any) -> set[Any]:
    """What can grow without end."""
    found = contents(shape_of(state.__class__), state)
    return {(part, item) for part, item in found if isinstance(part, SequenceOf) or part.numeric}


def _with_room(state: Any, bounds: Bounds) -> Bounds:
    sizes = sorted((abs(item), part.name) for part, item in _numbers(state) if isinstance(part, Sort))
    return Map(bounds) | {name: size for size, name in sizes if size > bounds[name]}


def _is_fair(graph: Any, states: set[Any], due: dict[Any, set[Step]]) -> bool:
    """A fair run can stay among these states: a step that is due in all of them is taken among them."""
    taken = {step for s, t, step in graph.edges(states, keys=True) if t in states and t != s}
    return set.intersection(*(due[each] for each in states)) <= taken


def _way(graph: Any, start: Any, goal: Callable[[Any], bool]) -> tuple[Run, Any]:
    """A shortest run to a state that meets the goal, and that state."""
    runs: dict[Any, Run] = {start: ()}
    for state in (queue := [start]):
        if goal(state):
            return runs[state], state
        for _, after, step in sorted(graph.edges(state, keys=True), key=lambda edge: repr(edge[2])):
            if after not in runs:
                runs[after] = (*runs[state], step)
                queue.append(after)
    raise AssertionError("the goal cannot be reached")


def _tour(graph: Any, start: Any, due: dict[Any, set[Step]]) -> Run:
    """A fair cycle: each step that is due at its start is taken in it, or is somewhere not due."""
    run: Run = ()
    state = start
    for step in sorted(due[start], key=repr):

        def taking(s: Any, step: Step = step) -> list[Any]:
            return [t for _, t, each in graph.edges(s, keys=True) if each == step]

        way, state = _way(graph, state, lambda s: step not in due[s] or bool(taking(s)))  # noqa: B023
        run += way
        if step in due[state]:
            run, state = (*run, step), taking(state)[0]
    return run + _way(graph, state, lambda s: bool(s == start))[0]
