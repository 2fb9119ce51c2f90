"""That an invariant says something, and an action does something. Else a mistake would pass for a proof."""

import ast
import copy
import inspect
from dataclasses import dataclass
from typing import Any

from latticework.models.machine import Invariant, Machine
from latticework.proofs import explore
from latticework.proofs.claims.progress import EveryActionHappens
from latticework.proofs.model import Claim, Model, name_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import of_any_length
from latticework.proofs.solver import bmc
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.first_order import FirstOrder, walk
from latticework.proofs.symbolic.interpreter import holds
from latticework.proofs.symbolic.operations import unwrap
from latticework.proofs.symbolic.values import Struct
from latticework.proofs.symbolic.variables import variable
from latticework.spec.shapes import RecordOf
from latticework.spec.sorts import Bounds
from latticework.spec.source import syntax


@dataclass(frozen=True, eq=False)
class SaysSomething(Claim):
    invariant: Invariant

    def __post_init__(self) -> None:
        sentence = f"`{self.invariant.__name__}` could be false, and each part of it is put to the test."
        self.by_default(
            kind="inhabited", name=name_of(self.invariant), sentence=sentence, engines=["explore"]
        )

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        machine, bounds = model.machine, of_any_length(bounds)
        view = bmc.window(machine, bounds)
        if not view.allows(-view.t.holds(self.invariant)):
            why = "It is true of every state within the bounds, reachable or not"
        elif not _is_about_a_change(machine, self.invariant):
            why = "No action changes a field that it reads"
        elif part := _untested(machine, bounds, self.invariant):
            why = f"In no reachable state does it come to `{part}`"
        else:
            return Outcome(
                "witnessed", bounds, "Some state breaks it, and each part is evaluated in a reachable one."
            )
        return Outcome("unknown", bounds, f"{why}, so it may hold for nothing. Mend it, or raise the bounds.")


@dataclass(frozen=True, eq=False)
class EveryActionActs(EveryActionHappens):
    """An action that never changes the state is as good as absent, unless a driver has its guards to keep."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.by_default(engines=["explore"])

    def by_explorer(self, model: Model, bounds: Bounds) -> Outcome:
        found, idle = super().by_explorer(model, bounds), model.machine.actions
        if not found.ok or model.driver:
            return found
        for s, _ in explore.remembered(model.machine, bounds):
            idle = [
                each for each in idle if all(each.apply(s, args) == s for args in each.enabled(s, bounds))
            ]
            if not idle:
                return found
        said = f"`{idle[0].name}` never changes the state, so nothing that is claimed is about it."
        return Outcome("unknown", found.bounds, f"{said} Mend it, or raise the bounds.")


def _is_about_a_change(machine: Machine, invariant: Invariant) -> bool:
    """Some action could give a field that it reads another value than its first, if no guard stopped it."""
    g, shape = FirstOrder(), steps.state_shape(machine)
    state, first = variable(g, g.leaf, shape, ("s",)), lift(g, machine.initial)
    leaves = (node.label for node in walk(holds(g, invariant, state)) if node.kind == "leaf")
    read = {path[1] for path in leaves if path[0] == "s"}
    assert isinstance(shape, RecordOf)
    before = Struct(shape.type, lambda name: (first if name in read else state).field(name))
    later = (unwrap(steps.successor(g, each, before, steps.unknowns(g, each))) for each in machine.actions)
    return any(
        steps.identical(g, field, after.field(name), before.field(name)) != g.true
        for after in later
        for name, field in shape.fields
        if name in read
    )


def _untested(machine: Machine, bounds: Bounds, invariant: Invariant) -> str | None:
    """A part that CPython never evaluates, as a loop is always empty or an earlier test always decides."""
    marker = _Marker()
    marked = marker.copy_of(invariant)
    for state, _ in explore.remembered(machine, bounds):
        if not marked(state) or not marker.waiting:  # an invariant that is false says something
            return None
    return next(iter(marker.waiting.values()))


class _Marker(ast.NodeTransformer):
    """Makes each part that is evaluated only sometimes say when it is."""

    def __init__(self) -> None:
        self.waiting: dict[int, str] = {}
        self._is_general = False

    def copy_of(self, function: Any) -> Any:
        """The function with its parts marked, and those of the helpers that it calls."""
        tree = copy.deepcopy(syntax(function))
        tree.decorator_list = []
        names = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        called = (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
        for name in dict.fromkeys(called):
            if inspect.isfunction(names.get(name)):
                names[name] = self.copy_of(names[name])
        # A helper that takes more than the state may have branches for the sake of its other callers.
        self._is_general = len(tree.args.args) > 1
        module = ast.fix_missing_locations(ast.Module([self.visit(tree)], []))
        names["_reached"] = self.reached
        exec(compile(module, function.__code__.co_filename, "exec"), names)
        return names[tree.name]

    def reached(self, number: int, value: Any) -> Any:
        self.waiting.pop(number, None)
        return value

    def visit(self, node: Any) -> Any:
        match node:
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp():
                node.elt = self._marked(node.elt)
            case _ if self._is_general:
                pass
            case ast.BoolOp():
                node.values = [self._marked(each) for each in node.values]
            case ast.IfExp():
                node.body, node.orelse = self._marked(node.body), self._marked(node.orelse)
            case ast.If():
                node.test = self._marked(node.test)
            case ast.Return(ast.expr() as value):
                node.value = self._marked(value)
        return self.generic_visit(node)

    def _marked(self, part: ast.expr) -> ast.expr:
        if isinstance(part, ast.Constant | ast.Name):  # what is yielded or returned once a fault is found
            return part
        self.waiting[number := len(self.waiting)] = ast.unparse(part)
        return ast.Call(ast.Name("_reached", ast.Load()), [ast.Constant(number), part], [])
