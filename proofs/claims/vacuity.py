"""That an invariant says something. One that nothing could break would pass for a proof."""

import ast
import copy
import inspect
from dataclasses import dataclass
from typing import Any

from latticework.models.machine import Invariant, Machine
from latticework.proofs import explore
from latticework.proofs.model import Claim, Model, name_of
from latticework.proofs.obligation import Outcome
from latticework.proofs.scope import of_any_length
from latticework.proofs.solver import bmc
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.first_order import FirstOrder, walk
from latticework.proofs.symbolic.interpreter import holds
from latticework.proofs.symbolic.operations import unwrap
from latticework.proofs.symbolic.variables import variable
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


def _is_about_a_change(machine: Machine, invariant: Invariant) -> bool:
    g = FirstOrder()
    state = variable(g, g.leaf, steps.state_shape(machine), ("s",))
    read = {
        node.label[1]
        for node in walk(holds(g, invariant, state))
        if node.kind == "leaf" and node.label[0] == "s"
    }
    later = (
        unwrap(steps.successor(g, action, state, steps.unknowns(g, action))) for action in machine.actions
    )
    return any(after.field(name) is not state.field(name) for after in later for name in read)


def _untested(machine: Machine, bounds: Bounds, invariant: Invariant) -> str | None:
    """A part that CPython never evaluates, as a loop is always empty or an earlier test always decides."""
    marker = _Marker()
    tree: Any = marker.visit(copy.deepcopy(syntax(invariant)))
    tree.decorator_list = []
    names = {
        **invariant.__globals__,
        **inspect.getclosurevars(invariant).nonlocals,
        "_reached": marker.reached,
    }
    exec(
        compile(ast.fix_missing_locations(ast.Module([tree], [])), invariant.__code__.co_filename, "exec"),
        names,
    )
    for state, _ in explore.remembered(machine, bounds):
        if not names[tree.name](state) or not marker.waiting:  # an invariant that is false says something
            return None
    return next(iter(marker.waiting.values()))


class _Marker(ast.NodeTransformer):
    """Makes each part that is evaluated only sometimes say when it is."""

    def __init__(self) -> None:
        self.waiting: dict[int, str] = {}

    def reached(self, number: int, value: Any) -> Any:
        self.waiting.pop(number, None)
        return value

    def visit(self, node: Any) -> Any:
        match node:
            case ast.BoolOp():
                node.values = [self._marked(each) for each in node.values]
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp():
                node.elt = self._marked(node.elt)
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
