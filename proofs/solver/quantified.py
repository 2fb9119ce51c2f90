"""Hands first-order formulas to Z3. Sorts are uninterpreted, so what is proved holds at any size."""

from collections.abc import Callable, Sequence
from typing import Any

import z3

from latticework.proofs.symbolic.first_order import Node, walk
from latticework.proofs.symbolic.variables import Length
from latticework.spec.sorts import Enumerated, Sort

Expression = Any


def _rank(term: Expression) -> Expression:
    """Names are ordered by a rank that Z3 knows nothing of, so a proof holds for every order."""
    if z3.is_int(term):
        return term
    return z3.Function(f"rank {term.sort()}", term.sort(), z3.IntSort(term.ctx))(term)


def _joined(make: Callable[..., Any]) -> Callable[..., Expression]:
    # The C calls are several times faster than z3.And and z3.Or, which check every operand's sort.
    def join(*parts: Expression) -> Expression:
        context = parts[0].ctx
        return z3.BoolRef(
            make(context.ref(), len(parts), (z3.Ast * len(parts))(*[p.ast for p in parts])), context
        )

    return join


OPERATORS: dict[str, Callable[..., Expression]] = {
    "and": _joined(z3.Z3_mk_and),
    "or": _joined(z3.Z3_mk_or),
    "not": lambda part: z3.BoolRef(z3.Z3_mk_not(part.ctx_ref(), part.ast), part.ctx),
    "equal": lambda a, b: z3.BoolRef(z3.Z3_mk_eq(a.ctx_ref(), a.ast, b.ast), a.ctx),
    "less": lambda a, b: _rank(a) < _rank(b),
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "pick": z3.If,
    "exists": lambda x, body: z3.Exists([x], body),
    "exists_between": lambda x, body, low, high: z3.Exists([x], z3.And(low <= x, x < high, body)),
}


class Translation:
    """A sum or a maximum becomes an unknown function, with axioms that are true of every finite state.

    It has a Z3 context of its own, so that neither the time nor the fate of a proof depends on other work.
    """

    def __init__(self) -> None:
        self.context = z3.Context()
        self._sorts: dict[Sort | None, Any] = {None: z3.BoolSort(self.context)}
        self._members: dict[str, Expression] = {}
        self._made: dict[Node, Expression] = {}
        self._axioms: dict[Node, Expression] = {}

    def __getitem__(self, node: Node) -> Expression:
        if node not in self._made:
            self._made[node] = self._make(node, [self[arg] for arg in node.args])
        return self._made[node]

    def axioms(self, formulas: Sequence[Node]) -> list[Expression]:
        needed = dict.fromkeys(node for formula in formulas for node in walk(formula) if node in self._axioms)
        return [self._axioms[node] for node in needed]

    def _sort(self, sort: Sort | None) -> Any:
        if isinstance(sort, Enumerated) and sort not in self._sorts:
            names = [f"element.{sort.name}.{member}" for member in sort.elements({})]
            self._sorts[sort], members = z3.EnumSort(sort.name, names, self.context)
            self._members |= dict(zip(names, members, strict=True))
        elif sort is not None and sort not in self._sorts:
            made = z3.IntSort(self.context) if sort.numeric else z3.DeclareSort(sort.name, self.context)
            self._sorts[sort] = made
        return self._sorts[sort]

    def _make(self, node: Node, args: list[Expression]) -> Expression:
        match node.kind:
            case "constant":
                return (z3.BoolVal if node.sort is None else z3.IntVal)(node.label, self.context)
            case "variable":
                return z3.Const(f"x{node.label}", self._sort(node.sort))
            case "leaf":
                name, sort = ".".join(node.label), self._sort(node.sort)
                if name in self._members:
                    return self._members[name]
                leaf = z3.Function(name, *[arg.sort() for arg in args], sort)
                if isinstance(node.sort, Length):
                    keys = [z3.Const(f"k{n}", arg.sort()) for n, arg in enumerate(args)]
                    self._axioms[node] = _for_all(keys, leaf(*keys) >= 0)
                return leaf(*args)
            case "best" | "total" | "total_between":
                free = [self[variable] for variable in sorted(_free(node), key=lambda each: each.label)]
                unknown = z3.FreshFunction(*[each.sort() for each in free], self._sort(node.sort))(*free)
                axiom = _greatest(unknown, *args) if node.kind == "best" else _counts(unknown, *args)
                self._axioms[node] = _for_all(free, axiom)
                return unknown
        return OPERATORS[node.kind](*args)


def _for_all(variables: list[Expression], body: Expression) -> Expression:
    return z3.ForAll(variables, body) if variables else body


def _greatest(best: Expression, x: Expression, member: Expression, key: Expression) -> Expression:
    is_member, its_key = z3.substitute(member, (x, best)), z3.substitute(key, (x, best))
    return z3.ForAll([x], z3.Implies(member, z3.And(is_member, _rank(key) <= _rank(its_key))))


def _counts(total: Expression, x: Expression, body: Expression, *between: Expression) -> Expression:
    """A sum is known up to none, one and many."""
    if between:
        body = z3.If(z3.And(between[0] <= x, x < between[1]), body, 0)
    y = z3.FreshConst(x.sort())
    two = z3.And(x != y, body > 0, z3.substitute(body, (x, y)) > 0)
    return z3.And(
        total >= 0,
        (total > 0) == z3.Exists([x], body > 0),
        (total > 1) == z3.Exists([x, y], z3.Or(body > 1, two)),
    )


def _free(root: Node) -> set[Node]:
    nodes = list(walk(root))
    bound = {node.args[0] for node in nodes if node.kind.startswith(("exists", "total", "best"))}
    return {node for node in nodes if node.kind == "variable"} - bound


def contradictory(translation: Translation, formulas: Sequence[Node], effort: int, seed: int = 0) -> bool:
    """Whether Z3 shows, within that effort, that the formulas cannot all hold.

    Effort is counted in Z3's own steps, so it does not depend on how busy the machine is.
    """
    solver = z3.SimpleSolver(ctx=translation.context)
    solver.set(rlimit=effort, random_seed=seed)
    facts = [translation[formula] for formula in formulas]
    solver.add(OPERATORS["and"](*facts, *translation.axioms(formulas)))
    return bool(solver.check() == z3.unsat)
