"""Generated TLA+ means what CPython means, on the corners of the subset that the catalogue does not use."""

import random
from collections import Counter

from latticework import anomaly, extensions
from latticework.models.base import BASE
from latticework.models.state import history
from latticework.proofs.plan import bounds
from latticework.proofs.tlc.launch import Config, check
from latticework.proofs.tlc.layout import define, module
from latticework.proofs.tlc.source import applied, generated, written
from latticework.proofs.tlc.states import encode
from latticework.proofs.tlc.values import write


@anomaly('odd *) (* ==== ---- "name"\n\\u0041 --algorithm é')
def größe(h):
    for op in h:
        if len(op.read_set | op.write_set) > len([other for other in h if other.aborted]) + 1:
            yield op


@anomaly("sets")
def sets(h):
    agents = [op.agent for op in h if op.write_set]
    for op in h:
        times = [other.read_time for other in h if other.agent != op.agent]
        if len(agents) == 2 and op.write_time - 1 in times and op.read_set < op.write_set | op.read_set:
            yield op


@anomaly("sums")
def sums(h):
    for op in h:
        if len([e for other in h for e in other.co if e not in op.io]) >= len(op.io) - len(op.co) > -1:
            if any(other.co for other in h):
                yield op


@anomaly("nones")
def nones(h):
    for i in h:
        for j in h:
            for cell in i.write_set | j.read_set:
                same = i.read_values[cell] == j.read_values[cell] and i.planned_tool == j.planned_tool
                if i is not j and same and i.write_values[cell] != j.write_values[cell]:
                    yield i


@anomaly("maps")
def maps(h):
    for i in h:
        for j in h:
            if (
                i.id < j.id
                and i.read_values
                and (i.read_values == j.read_values or i.write_values == j.read_values)
            ):
                yield i


@anomaly("branches")
def branches(h):
    for op in h:
        cells = op.read_set if op.aborted else op.write_set - op.read_set
        tool = None if op.replica is not None else op.planned_tool
        if all(op.write_values.get(cell) in [other.read_values[cell] for other in h] for cell in cells):
            if cells and tool not in op.write_registry:
                yield op


@anomaly("values")
def values(h):
    for op in h:
        for value in op.read_values.values():
            if value is not None and not all(value != written for _, written in op.write_values.items()):
                yield op


def random_history(seed):
    chance, state = random.Random(seed), BASE.initial
    sizes = bounds(agents=2, cells=2, values=2, ops=4, tools=1, effects=2, replicas=1, drafts=1, deletes=1)
    sizes = sizes | {"searches": 1, "bases": 1, "keys": 1, "merges": 1}
    for _ in range(36):
        action = chance.choice(
            [*BASE.actions, *(each for each in BASE.actions if each.name in ("begin", "read"))]
        )
        if choices := list(action.enabled(state, sizes)):
            state = action.apply(state, chance.choice(choices))
    return history(state)


def test_tlc_and_cpython_agree_on_random_histories():
    histories = [random_history(seed) for seed in range(60)]
    own = [größe, sets, sums, nones, maps, branches, values]
    parts = [f"H == {write([frozenset(map(encode, h)) for h in histories])}"]
    for each in [*own, *extensions.load().anomalies.values()]:
        firing = {n for n, h in enumerate(histories, start=1) if each.fires(h)}
        assert each not in own or 0 < len(firing) < len(histories), each.name
        name = f"Fires{len(parts)}"
        parts.append(define(f"{name}(given)", applied(generated(each), "given")))
        parts.append(rf"ASSUME {{m \in DOMAIN H : {name}(H[m])}} = {write(firing)}")
    parts.append("VARIABLE x\nSpec == x = 0 /\\ [][UNCHANGED x]_x")
    run = check("Corners", Config(), {"Corners": module("Corners", ["Operations"], parts)})
    assert (run.error, run.violations, run.holds) == ("", (), True)


def test_generated_text_is_fit_to_read():
    assert generated(extensions.load().anomalies["partial-batch"]).splitlines()[1:] == [
        "ShowsPartialBatch(h) ==",
        r"    \E i \in h : \E e \in Items(i.io) : ~i.aborted /\ e \notin Items(i.co)",
    ]


def test_only_a_built_in_anomaly_has_written_text():
    texts = Counter(written(name) for name in extensions.load().anomalies)
    assert None not in texts
    assert set(texts.values()) == {1}
    assert written("A") is None
