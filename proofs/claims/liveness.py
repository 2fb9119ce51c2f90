"""That one thing leads to another, in every run that is fair."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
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
from latticework.spec.sorts import Bounds

# Past the bounds: the rounds that count as for ever, the steps in a row that settle nothing, and the states.
ROUNDS, MOST_IDLE, MOST_BEYOND = 20, 3, 20_000


@dataclass(frozen=True, eq=False)
class LeadsTo(Claim):
    """Whenever `when` holds, `then` holds then or later. Both may take more than `s`, such as a client.

    A run is fair unless it puts off for ever a step of a `fair` action that is possible all the while.
    """

    when: Condition
    then: Condition
    fair: Sequence[Update]

    def __post_init__(self) -> None:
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
            edge = [
                s
                for s in runs
                if s in ahead and not due[s] <= {step for *_, step in graph.edges(s, keys=True)}
            ]
            if self._may_run_away(machine, bounds, edge, args):
                said = f"A fair run leaves the bounds, and goes on for long without `{self.then.__name__}`."
                return Outcome("unknown", bounds, f"{said} It may never end; if it does, raise the bounds.")
        if not waits:
            said = f"`{self.when.__name__}` never holds without `{self.then.__name__}`: the claim is empty."
            return Outcome("unknown", bounds, said)
        return Outcome("exhausted", bounds, f"It holds over {len(runs):,} states.")

    def _may_run_away(
        self, machine: Machine, bounds: Bounds, edge: Sequence[Any], args: Map[str, Any]
    ) -> bool:
        """A retry that counts its attempts is in no cycle. So fair steps are followed past the bounds.

        A round is over when each step that was due at its start has been taken, or has not been due.
        """
        stack = [(state, frozenset(self._due(machine, state, bounds)), 0, 0) for state in edge]
        seen = set(stack)
        while stack and len(seen) < len(edge) + MOST_BEYOND:
            state, owed, rounds, idle = stack.pop()
            for step in self._due(machine, state, bounds):
                after = machine.take(state, step)
                if not call(self.then, {**args, "s": after}):
                    due = frozenset(self._due(machine, after, bounds))
                    if rounds == ROUNDS or not due:
                        return True
                    left = (owed - {step}) & due
                    entry = after, left or due, rounds + (not left), idle + 1 if left == owed else 0
                    if entry not in seen and entry[-1] <= MOST_IDLE:
                        seen.add(entry)
                        stack.append(entry)
        return bool(stack)

    def _due(self, machine: Machine, state: Any, bounds: Bounds) -> Iterator[Step]:
        """The fair steps that would change the state, even if they would leave the bounds."""
        for action in machine.actions:
            if action.name in (each.__name__ for each in self.fair):
                allowed = replace(action, clipped=False).enabled(state, bounds)
                yield from (Step(action.name, args) for args in allowed if action.apply(state, args) != state)


def _is_fair(graph: Any, states: set[Any], due: dict[Any, set[Step]]) -> bool:
    """A fair run can stay among these states: a step that is due in all of them is taken among them."""
    taken = {step for s, t, step in graph.edges(states, keys=True) if t in states and t != s}
    return set.intersection(*(due[each] for each in states)) <= taken


def _way(graph: Any, start: Any, goal: Callable[[Any], bool]) -> tuple[tuple[Step, ...], Any]:
    """A shortest run to a state that meets the goal, and that state."""
    runs: dict[Any, tuple[Step, ...]] = {start: ()}
    for state in (queue := [start]):
        if goal(state):
            return runs[state], state
        for _, after, step in sorted(graph.edges(state, keys=True), key=lambda edge: repr(edge[2])):
            if after not in runs:
                runs[after] = (*runs[state], step)
                queue.append(after)
    raise AssertionError("the goal cannot be reached")


def _tour(graph: Any, start: Any, due: dict[Any, set[Step]]) -> tuple[Step, ...]:
    """A fair cycle: each step that is due at its start is taken in it, or is somewhere not due."""
    run: tuple[Step, ...] = ()
    state = start
    for step in sorted(due[start], key=repr):

        def taking(s: Any, step: Step = step) -> list[Any]:
            return [t for _, t, each in graph.edges(s, keys=True) if each == step]

        way, state = _way(graph, state, lambda s: step not in due[s] or bool(taking(s)))  # noqa: B023
        run += way
        if step in due[state]:
            run, state = (*run, step), taking(state)[0]
    return run + _way(graph, state, lambda s: bool(s == start))[0]
