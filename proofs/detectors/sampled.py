"""Has Hypothesis draw long histories in which every field varies."""

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

from latticework.proofs.detectors.claim import Claim, Search
from latticework.proofs.detectors.exhaustive import NEVER_FIRES
from latticework.proofs.detectors.histories import STYLE_BYTES, Ops, bytes_per_operation, drawn
from latticework.proofs.obligation import Outcome
from latticework.spec.sorts import Bounds


def histories(bounds: Bounds) -> st.SearchStrategy[Ops]:
    """Drawn as bytes, which is many times faster than a strategy for each field."""
    row = _bytes(bytes_per_operation(bounds))
    sizes = st.integers((bounds["ops"] + 3) // 4, bounds["ops"])
    rows = sizes.flatmap(lambda size: st.lists(row, min_size=size, max_size=size))
    return st.builds(drawn, st.just(bounds), _bytes(STYLE_BYTES), rows)


def _bytes(size: int) -> st.SearchStrategy[bytes]:
    return st.binary(min_size=size, max_size=size)


def search(claim: Claim, scope: Bounds) -> Search:
    counterexamples: list[Ops] = []
    fired = []

    @seed(0)
    @settings(
        max_examples=scope["examples"],
        database=None,
        deadline=None,
        phases=[Phase.generate],  # `minimised` gets further than shrinking bytes would
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(histories(scope))
    def holds(ops: Ops) -> None:
        if counterexamples:
            raise _Refuted
        held, fires = claim.judge(ops)
        fired.append(fires)
        if not held:
            counterexamples.append(ops)
            raise _Refuted

    try:
        holds()
    except _Refuted:
        return Search(Outcome("refuted", scope), counterexamples[0])
    if not any(fired):
        return Search(Outcome("unknown", scope, NEVER_FIRES))
    return Search(Outcome("sampled", scope, "Every field varied."))


class _Refuted(Exception):
    pass
