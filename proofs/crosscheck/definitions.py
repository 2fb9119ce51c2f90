"""On random definitions and histories, Z3 says what CPython says, through either logic."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from random import Random

from hypothesis import given, seed

from latticework.proofs.crosscheck import grammar
from latticework.proofs.goals import fires
from latticework.proofs.obligation import Outcome
from latticework.proofs.sampling import quietly, repeatably
from latticework.proofs.solver.quantified import Translation, contradictory
from latticework.proofs.solver.sat import Gates, Solver
from latticework.proofs.symbolic.bits import Bits
from latticework.proofs.symbolic.circuit import Circuit
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.definitions import anomaly_formula
from latticework.proofs.symbolic.first_order import FirstOrder, walk
from latticework.proofs.symbolic.interpreter import holds
from latticework.spec.immutable import Map
from latticework.spec.operation import Operation
from latticework.spec.shapes import shape_of
from latticework.spec.sorts import Bounds, OpId

Ops = Map[OpId, Operation]
Question = Callable[[Ops], bool]
# What Z3 answers for each history; None where it cannot tell.
Oracle = Callable[[Question, Sequence[Ops]], Iterator[bool | None]]


def by_circuit(question: Question, tables: Sequence[Ops]) -> Iterator[bool | None]:
    """Translates once, over an unknown history, and then tells Z3 which history it is."""
    g = Circuit(grammar.BOUNDS)
    unknown, gates = Bits(g, shape_of(Ops)), Gates(g)
    solver = Solver(gates)
    answer = holds(g, question, unknown.value)
    for table in tables:
        bits, _ = unknown.store(lift(g, table, shape_of(Ops)))
        yield solver.possible(gates[g.all(answer, *[unknown.inputs[at] * bit for at, bit in bits.items()])])


def by_quantifiers(question: Question, tables: Sequence[Ops]) -> Iterator[bool | None]:
    """This logic knows counts only up to none, one and many, so it may not tell, but must never be wrong."""
    for table in tables:
        g, translation = FirstOrder(), Translation()
        answer = holds(g, question, lift(g, table, shape_of(Ops)))
        names = [node for node in walk(answer) if node.kind == "leaf"]
        distinct = [g.negate(g.equal(a, b)) for a, b in combinations(names, 2) if a.sort is b.sort]
        no, yes = (
            contradictory(translation, [*distinct, each], 30_000) for each in (answer, g.negate(answer))
        )
        if yes and no:
            raise _Disagreement(f"Z3 proves both answers on {[*table.values()]}")
        yield yes if yes or no else None


def agree(oracle: Oracle, scope: Bounds) -> Outcome:
    answers: list[bool | None] = []

    @seed(0)
    @quietly(scope["definitions"])
    @given(grammar.sources())
    def check(source: str) -> None:
        anomaly, chance = grammar.defined(source), Random(source)
        anomaly_formula(anomaly)  # it is within the subset

        def question(ops: Ops) -> bool:
            return fires(anomaly, sorted(ops.values(), key=lambda op: op.write_time))

        tables = [grammar.history(chance) for _ in range(scope["histories"])]
        for table, answer in zip(tables, oracle(question, tables), strict=True):
            if answer not in (None, question(table)):
                raise _Disagreement(
                    f"Z3 says {answer}, and CPython does not, of\n{source}\non {[*table.values()]}"
                )
            answers.append(answer)

    bounds = Map(grammar.BOUNDS) | scope
    try:
        with repeatably():
            check()
    except _Disagreement as disagreement:
        return Outcome("refuted", bounds, str(disagreement))
    if min(answers.count(True), answers.count(False)) < len(answers) // 10:
        return Outcome("unknown", bounds, "Too few cases came out each way for the agreement to mean much.")
    return Outcome("sampled", bounds, "A tenth of the cases at least fired, and a tenth at least did not.")


class _Disagreement(Exception):
    pass
