"""Has Hypothesis draw long histories in which every field varies."""

from hypothesis import Phase, given, seed
from hypothesis import strategies as st

from latticework.proofs.detectors.claim import Claim, Search
from latticework.proofs.detectors.exhaustive import NEVER_FIRES
from latticework.proofs.detectors.focus import Focus, focus
from latticework.proofs.detectors.histories import (
    STYLE_BYTES,
    Ops,
    Slot,
    bytes_per_operation,
    drawn,
    in_commit_order,
    ranked,
    slots,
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


def _crowd(witness: Ops, changes: list[Slot], span: int, rows: list[bytes]) -> Ops:
    """The witness and copies of its operations, each with a window of its own and up to two more changes.

    So one operation has many near misses, which a detector must search past.
    """
    spare, ops = 1 + max(int(op.id) for op in witness), []
    for place, (which, began, ended, *rest) in enumerate(rows):
        op = (
            witness[place]
            if place < len(witness)
            else replace(witness[which % len(witness)], id=spare + place)
        )
        for chosen, option in zip(rest[::2], rest[1::2], strict=True):
            if changes and chosen % 2:
                slot = changes[chosen // 2 % len(changes)]
                op = slot.put(op, slot.options[option % len(slot.options)])
        began, ended = sorted((began % span, ended % span))
        ops.append(replace(op, read_time=began, write_time=ended))
    return in_commit_order(ops)


def _crowds(seen: Focus, bounds: Bounds) -> st.SearchStrategy[Ops]:
    if not seen.witness:
        return st.nothing()
    changes = [slot for slot in slots(bounds, ()) if slot.field in seen.fields]
    sizes = st.integers(len(seen.witness), max(len(seen.witness), bounds["ops"]))
    rows = sizes.flatmap(lambda size: st.lists(_bytes(7), min_size=size, max_size=size))
    return st.builds(_crowd, st.just(seen.witness), st.just(changes), st.integers(2, 16), rows)


def _bytes(size: int) -> st.SearchStrategy[bytes]:
    return st.binary(min_size=size, max_size=size)


def search(claim: Claim, scope: Bounds) -> Search:
    counterexamples: list[Ops] = []
    fired = []
    seen = focus(claim.anomaly, claim.detector)
    witness = seen.witness
    others = histories(Map(scope) | {"ops": max(1, scope["ops"] - len(witness))})
    planted = st.builds(_planted, st.just(witness), st.integers(1, 4), st.integers(0, 4), others)

    @seed(0)
    @quietly(scope["examples"], phases=[Phase.generate])  # `minimised` beats shrinking bytes
    @given(histories(scope) | planted | _crowds(seen, scope))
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
