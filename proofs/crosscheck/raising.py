"""Whatever the translator accepts, CPython runs without raising: every use of every kind of value."""

from collections.abc import Iterator
from itertools import product
from random import Random

from latticework.proofs.crosscheck import grammar
from latticework.proofs.obligation import Outcome
from latticework.proofs.symbolic.definitions import anomaly_formula
from latticework.spec.errors import DefinitionError
from latticework.spec.immutable import Map

HISTORIES = 12
OPERANDS = (
    "op", "h", "op.id", "op.agent", "op.read_time", "op.aborted", "op.planned_tool", "op.read_set", "op.io",
    "op.read_values", "op.read_values[c]", "op.read_values.keys()", "op.read_values.values()",
    "op.read_values.items()", "[k.read_time for k in h]", "(op.read_time, 1)",
)  # fmt: skip
# `x` is the operand. Each use stands as a condition, so nothing but the use itself can be refused.
USES = (
    "x", "len(x)", "len(x, y=1)", "any(True for _ in x)", "all(x)", "[1 for a, b in [x for _ in h]]",
    "c in x", "1 in x", "op in x", "x in op.read_set", "x == x", "x < x", "1 <= x",
    "x + 1", "1 - x", "-x", "x + x", "x - x", "x & op.write_set", "op.write_set | x", "x | x",
    "x[c] is None", "x[0] is None", "x.aborted", "x.read_set", "x.get(c) is None",
    "x.get(c, default=None) is None", "x.keys()", "len(x.values())", "len(x.items())",
    "x.count(None)", "x.count(1)", "x.count(op)", "x.count((c, None))", "by_name(x)", "by_name(y=x)",
)  # fmt: skip
TEMPLATE = """\
def by_name(*, y):
    return True

def definition(h):
    for op in h:
        for c in op.write_set:
            x = {operand}
            if {test}:
                yield op
"""


def never_raises() -> Outcome:
    """Also, a use that is accepted must still be if the value may be None and that has been tested for."""
    chance = Random(0)
    histories = [[*grammar.history(chance).values()] for _ in range(HISTORIES)]
    bounds, accepted, refused = Map(grammar.BOUNDS) | {"histories": HISTORIES}, 0, 0
    for plain, unguarded, guarded in _sources():
        taken = [source for source in (plain, unguarded, guarded) if _accepts(source)]
        if plain in taken and guarded not in taken:
            return Outcome("refuted", bounds, f"The translator refuses a proper test for None in\n{guarded}")
        for source in taken:
            definition = grammar.defined(source)
            try:
                for h in histories:
                    list(definition(h))
            except (TypeError, AttributeError, LookupError, ValueError) as error:
                return Outcome("refuted", bounds, f"CPython raises {error!r} on what is accepted:\n{source}")
        accepted, refused = accepted + len(taken), refused + 3 - len(taken)
    detail = f"The translator refuses {refused} definitions, and CPython runs the other {accepted}."
    return Outcome("sampled" if accepted else "unknown", bounds, detail)


def _sources() -> Iterator[tuple[str, str, str]]:
    for operand, use in product(OPERANDS, USES):
        maybe = f"{operand} if op.compensated else None"
        yield (
            TEMPLATE.format(operand=operand, test=use),
            TEMPLATE.format(operand=maybe, test=use),
            TEMPLATE.format(operand=maybe, test=f"x is not None and ({use})"),
        )


def _accepts(source: str) -> bool:
    try:
        anomaly_formula(grammar.defined(source))
    except DefinitionError:
        return False
    return True
