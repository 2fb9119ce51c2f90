"""Whether the tests on the way to a line show that a value is not None there. It needs no solver.

Only `and`, `or` and `not` are reasoned about. Two other formulas are one fact if they are written alike.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence

from latticework.proofs.symbolic.first_order import Node

_BINDERS = ("exists", "total", "exists_between", "total_between", "best")
Claim = tuple[Node, bool]  # a formula, and the truth value that it is to have


def entail(facts: Sequence[Node], goal: Node) -> bool:
    return not _possible([(goal, False), *((fact, True) for fact in facts)], {})


def _possible(claims: list[Claim], settled: Mapping[Hashable, bool]) -> bool:
    """A tableau: takes what is certain first, and then tries each way to meet one open choice."""
    atoms, choices = dict(settled), []
    for node, value in (part for claim in claims for part in _parts(*claim)):
        if node.kind in ("and", "or"):
            choices.append((node, value))
        elif (node.label if node.kind == "constant" else atoms.setdefault(_form(node, ()), value)) != value:
            return False
    # A choice that shares no atom with the rest cannot fail, and trying its ways would only multiply work.
    while choices and _atoms(choices[0][0]).isdisjoint(
        [*atoms, *(a for n, _ in choices[1:] for a in _atoms(n))]
    ):
        if not _some_way(choices.pop(0), [], {}):
            return False
    return not choices or _some_way(choices[0], choices[1:], atoms)


def _some_way(choice: Claim, rest: list[Claim], atoms: Mapping[Hashable, bool]) -> bool:
    node, value = choice
    return any(_possible([(way, value), *rest], atoms) for way in node.args)


def _parts(node: Node, value: bool) -> Iterator[Claim]:
    """Claims that together say the same, each an atom or a choice."""
    if node.kind == "not":
        yield from _parts(node.args[0], not value)
    elif node.kind == ("and" if value else "or"):
        for arg in node.args:
            yield from _parts(arg, value)
    else:
        yield node, value


def _atoms(node: Node) -> set[Hashable]:
    if node.kind in ("and", "or", "not"):
        return {atom for arg in node.args for atom in _atoms(arg)}
    return {_form(node, ())}


def _form(node: Node, bound: tuple[Node, ...]) -> Hashable:
    """Equal for two calls of one helper, although each call gives its loops new variables."""
    if node in bound:
        return bound.index(node)
    inner = (*bound, node.args[0]) if node.kind in _BINDERS else bound
    return node.kind, node.label, node.sort, tuple(_form(arg, inner) for arg in node.args)
