"""Has Hypothesis draw long histories in which every field varies."""

from hypothesis import Phase, given, seed
from hypothesis import strategies as st

from latticework.proofs.detectors.claim import Claim, Search
from latticework.proofs.detectors.exhaustive import NEVER_FIRES
from latticework.proofs.detectors.focus import focus
from latticework.proofs.detectors.histories import (
    STYLE_BYTES,
    Ops,
    bytes_per_operation,
    drawn,
    in_commit_order,
    ranked,
)
from latticework.proofs.obligation import Outcome
from latticework.proofs.sampling import quietly, repeatably
from latticework.spec.immutable import Map, replace
from latticework.spec.sorts import Bounds


def histories(bounds: Bounds) -> st.SearchStrategy[Ops]:
    """Drawn as bytes, which is many times faster than a strategy for each field."""
    row = _bytes(bytes_per_operation(bounds))
    sizes = st.integers((bounds["ops"] + 3) // 4, bounds["ops"])
    rows = sizes.flatmap(lambda size: st.lists(row, min_size=size, max_size=size))
    return st.builds(drawn, st.just(bounds), _bytes(STYLE_BYTES), rows)


def _planted(witness: Ops, step: int, start: int, among: Ops) -> Ops:
    """The witness among other operations, for an anomaly that random histories seldom have."""
    ids = {op.id: len(among) + place for place, op in enumerate(witness)}
    moved = (
        replace(op, id=ids[op.id], preds=frozenset(ids[pred] for pred in op.preds))
        for op in ranked(witness, step, start)
    )
    return in_commit_order((*among, *moved))


def _bytes(size: int) -> st.SearchStrategy[bytes]:
    return st.binary(min_size=size, max_size=size)


def search(claim: Claim, scope: Bounds) -> Search:
    counterexamples: list[Ops] = []
    fired = []
    witness = focus(claim.anomaly, claim.detector).witness
    others = histories(Map(scope) | {"ops": max(1, scope["ops"] - len(witness))})
    planted = st.builds(_planted, st.just(witness), st.integers(1, 4), st.integers(0, 4), others)

    @seed(0)
    @quietly(scope["examples"], phases=[Phase.generate])  # `minimised` beats shrinking bytes
    @given(histories(scope) | planted)
    def holds(ops: Ops) -> None:
        if counterexamples:
            raise _Refuted
        held, fires = claim.judge(ops)
        fired.append(fires)
        if not held:
            counterexamples.append(ops)
            raise _Refuted

    try:
        with repeatably():
            holds()
    except _Refuted:
        return Search(Outcome("refuted", scope), counterexamples[0])
    if not any(fired):
        return Search(Outcome("unknown", scope, NEVER_FIRES))
    return Search(
        Outcome("sampled", scope, "Every field varied, in random histories and around a smallest witness.")
    )


class _Refuted(Exception):
    pass
