"""Makes a first-order formula shorter to read, by using what its context has already established.

The interpreter spells out None: a value has a `present` leaf beside it. In TLA+ an absent value is NULL,
which equals no other value, so most of those tests can go.
"""

from collections.abc import Mapping

from latticework.proofs.symbolic.first_order import FirstOrder, Node

Known = Mapping[Node, bool]


def simplify(formula: Node) -> Node:
    return _simplify(FirstOrder(), formula, {})


def parts(formula: Node, kind: str) -> tuple[Node, ...]:
    """The conjuncts or the disjuncts."""
    return formula.args if formula.kind == kind else (formula,)


def _simplify(g: FirstOrder, node: Node, known: Known) -> Node:
    if node in known or (node.kind == "constant" and node.sort is None):
        return g.true if known.get(node, node.label) else g.false
    if node.kind == "not":
        return g.negate(_simplify(g, node.args[0], known))
    if node.kind in ("and", "or"):
        kept = []
        for part in _equalities(node):
            kept.append(_simplify(g, part, known))
            known = {**known, **_facts(part, node.kind == "and")}
        return g.all(*kept) if node.kind == "and" else g.any(*kept)
    if node.kind in ("exists", "exists_between"):
        body = _simplify(g, node.args[1], known)
        return body if body is g.false else Node(node.kind, (node.args[0], body, *node.args[2:]), None)
    return node


def _facts(formula: Node, truth: bool) -> dict[Node, bool]:
    if formula.kind == "not":
        return _facts(formula.args[0], not truth)
    if formula.kind == ("and" if truth else "or"):
        return {fact: value for part in formula.args for fact, value in _facts(part, truth).items()}
    return {formula: truth}


def _equalities(junction: Node) -> list[Node]:
    """The junction's parts, with one equation for each that was spelt out because a side may be None."""
    found = list(junction.args)
    for both in junction.args:
        *tests, equation = parts(both, "and")
        if junction.kind != "or" or equation.kind != "equal":
            continue
        presence = [{test for test in tests if _tests_presence(test, side)} for side in equation.args]
        complete = all(
            len(own) == _tests_needed(side) for own, side in zip(presence, equation.args, strict=True)
        )
        neither = [each for each in found if _denies_each(each, presence)]
        if complete and neither and set(tests) == presence[0] | presence[1]:
            found = [equation if each is both else each for each in found if each is not neither[0]]
    return found


def _tests_needed(term: Node) -> int:
    """How many leaves say that the term is not None, or -1 if it is not one that TLA+ holds as NULL."""
    needed = {("read_values", "get"): 2, ("write_values", "get"): 2}
    if term.kind != "leaf":
        return -1
    return 1 if term.label[-1] in ("planned_tool", "replica") else needed.get(term.label[-2:], -1)


def _tests_presence(test: Node, term: Node) -> bool:
    if test.kind != "leaf" or term.kind != "leaf" or test.args != term.args:
        return False
    return test.label in ((*term.label, "present"), (*term.label[:-1], "keys", "has"))


def _denies_each(formula: Node, presence: list[set[Node]]) -> bool:
    denials = parts(formula, "and")
    return [each.kind == "not" and set(parts(each.args[0], "and")) for each in denials] == presence
