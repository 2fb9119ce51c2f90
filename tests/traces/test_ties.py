"""Commits that tie came in an order that the trace does not show."""

import json
from itertools import groupby, permutations, product
from operator import attrgetter
from random import Random

import numpy as np
import pytest

from latticework import assert_clean, check, check_all, read_trace
from latticework.cli import main
from latticework.extensions import load
from latticework.proofs.symbolic.usage import compares_commits
from latticework.runtimes.detectors import search
from latticework.spec.immutable import replace
from latticework.traces.ties import untied


def op(agent, began, ended, reads=(), writes=()):
    times = {"read_time": began, "write_time": ended}
    return {"agent": agent, **times, "read_values": dict(reads), "write_values": dict(writes)}


def statuses(records, *names, **options):
    anomalies = check(records, **options).anomalies
    return [anomalies[name].status for name in names]


EITHER = [op("a", 1, 4, {"n": None}, {"n": 1}), op("b", 2, 4, {"n": None}, {"n": 2})]
ONE_WAY = [op("reader", 1, 4, {"n": None}), op("writer", 2, 4, writes={"n": 2})]


@pytest.mark.parametrize("clock", [int, lambda n: n + 0.5, str, "2026-05-04T09:00:0{}Z".format])
@pytest.mark.parametrize("step", [1, -1])
def test_what_every_order_gives_is_found_and_what_some_give_is_unchecked(clock, step):
    either, one_way = (
        check(
            [each | {time: clock(each[time]) for time in ("read_time", "write_time")} for each in ops[::step]]
        )
        for ops in (EITHER, ONE_WAY)
    )
    assert (either.found, either.level, either.anomalies["lost-update"].count) == (
        ("A1", "lost-update"),
        "L0",
        1,
    )
    assert (
        either.anomalies["A1"]
        .witnesses[0]
        .text.endswith(
            "(a) had made it 1 in between. Commits tie here, and the other order has this anomaly too."
        )
    )
    stale = one_way.anomalies["A1"]
    assert (stale.status, stale.ties, stale.count, one_way.level) == ("unchecked", ((1, 2),), 0, "L0")


@pytest.mark.parametrize(
    ("records", "options", "status", "last"),
    [
        (EITHER, [], 1, "Found A1 and lost-update."),
        (EITHER, ["--level", "L1"], 1, "Not L1: found A1 and lost-update."),
        (ONE_WAY, [], 0, "No anomaly found, with 13 unchecked. Commits that tie may hide A1."),
        (ONE_WAY, ["--level", "L1"], 3, "it is L1: A1 unchecked. Commits that tie may hide A1."),
        (ONE_WAY, ["--level", "L0"], 0, "Meets L0."),
    ],
)
def test_the_exit_status_and_the_last_line(records, options, status, last, tmp_path, capsys):
    (path := tmp_path / "run.json").write_text(json.dumps(records))
    assert main(["check", str(path), *options]) == status
    assert capsys.readouterr().out.splitlines()[-1].endswith(last)


def test_the_lines_are_named_everywhere(tmp_path):
    with pytest.raises(AssertionError, match="A1: log finer times, as commits tie on lines 2 and 3"):
        assert_clean([op("c", 0, 0), *ONE_WAY], level="L1")
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, ONE_WAY)))
    survey = check_all(tmp_path)
    assert f"on lines 1 and 2 of {tmp_path}" in str(survey)
    assert survey.to_json()["traces"][0]["anomalies"]["A1"]["ties"] == [[1, 2]]


def test_a_write_that_ties_with_a_read_is_visible_to_it():
    instants = [op("a", 4, 4, {"n": 2}, {"n": 1}), op("b", 4, 4, {"n": 1}, {"n": 2})]
    assert statuses(instants, "A1", "lost-update", "residue") == ["absent"] * 3
    assert statuses([EITHER[0], op("b", 4, 4, writes={"n": 2})], "A1", "lost-update") == ["unchecked"] * 2


def test_a_ring_of_three_has_no_good_order_but_a_chain_has():
    ring = [op(name, 0, 1, {read: None}, {name: 1}) for name, read in ("ab", "bc", "ca")]
    assert statuses(ring, "A1") == ["found"]
    # The order of the names has it, and so has the reverse.
    chain = [op(name, 0, 1, {read: None}, {name: 1}) for name, read in ("ac", "cb", "be", "ed", "dz")]
    assert statuses(chain, "A1") == ["unchecked"]


@pytest.mark.parametrize(("closed", "status"), [(True, "found"), (False, "unchecked")])
def test_that_holds_at_any_length(closed, status):
    names = [str(each) for each in Random(0).sample(range(300), 300)]
    reads = [*names[1:], names[0] if closed else "none"]
    records = [op(name, 0, 1, {read: None}, {name: 1}) for name, read in zip(names, reads, strict=True)]
    assert statuses(records, "A1") == [status]


def test_a_coarse_clock_raises_no_alarm_on_a_run_that_was_guarded():
    random, state, changed, records = Random(0), {}, {}, []
    for now in range(1, 3000):
        began, (read, written) = (
            max(0, now - random.randint(1, 60)),
            random.sample("abcdefghijklmnopqrstuvwxyz", 2),
        )
        if changed.get(read, 0) <= began:
            records.append(op(f"a{now}", began, now, {read: state.get(read)}, {written: now}))
            state[written] = changed[written] = now
    # Rounding reads up shows no more of a window than there was.
    coarse = [each | {time: -(-each[time] // 40) for time in ("read_time", "write_time")} for each in records]
    assert (statuses(records, "A1"), statuses(coarse, "A1")) == (["absent"], ["unchecked"])


def test_a_race_that_may_not_have_happened_is_no_witness_of_one_that_did():
    late = [op("w", 5, 6, writes={"m": 1}), op("r", 5, 7, {"m": None})]
    for agents in ("az", "za"):
        early = [each | {"agent": agent, "read_time": 1} for each, agent in zip(ONE_WAY, agents, strict=True)]
        stale = check([*early, *late]).anomalies["A1"]
        assert (stale.count, [each.lines for each in stale.witnesses]) == (1, [(4, 3)])


def every_order(history):
    """With each commit just before its time, and so still visible to the reads at that time."""
    ties = [permutations(tie) for _, tie in groupby(history, attrgetter("write_time"))]
    for chosen in product(*ties):
        yield [replace(op, write_time=op.write_time - n / 8) for tie in chosen for n, op in enumerate(tie)]


def stale_in_every_order(anomaly, history):
    """It asks whether a read came no later than a commit, so the times must stay as they are."""
    ties = [permutations(tie) for _, tie in groupby(range(len(history)), lambda n: history[n].write_time)]
    orders = [untied(history, np.array(sum(chosen, ()))) for chosen in product(*ties)]
    fires = {any(not saw_the_last(order, i, cell) for i, _, cell, _, _ in anomaly(order)) for order in orders}
    return "unchecked" if len(fires) == 2 else "found" if True in fires else "absent"


def saw_the_last(order, i, cell):
    """The last write that the read could see is of its value, whether or not the order puts that after it."""
    visible = [k for k in order if k.id != i.id and not k.aborted and k.write_time <= i.read_time]
    return [k.write_values[cell] for k in visible if cell in k.write_set][-1] == i.read_values[cell]


def messy(random):
    def cells(most):
        return {cell: random.randrange(2) for cell in random.sample("wxyz", random.randint(0, most))}

    ends = random.choices([2, 3], k=random.randint(2, 5))
    records = [
        op(random.choice("abc"), random.randint(0, end), end, cells(2), cells(2))
        | {"aborted": random.random() < 0.1, "preds": [random.randrange(len(ends))], "replica": str(n % 2)}
        | {"searched": random.sample(["", "w", "x"], 1), "effect_keys": [str(random.randrange(9))], "co": [1]}
        for n, end in enumerate(ends)
    ]
    return [each | {"basis": [*each["read_values"]]} for each in records]


MINE = '''
from latticework import anomaly, detector

@anomaly("echo")
def echo(h):
    """{i} wrote {cell} as {j} had."""
    for i in h:
        for j in h:
            if i.read_time < j.write_time and i.write_time - j.write_time > 0:
                for cell in i.write_set & j.write_set:
                    if i.write_values[cell] == j.write_values[cell]:
                        yield i, j, cell

@anomaly("overtaken")
def overtaken(h):
    """{i} read what {j} wrote later."""
    for i in h:
        for j in h:
            if j.write_time >= i.write_time and j.id != i.id and i.read_set & j.write_set:
                yield i, j

@detector(overtaken)
def find(h):
    return [(i, j) for n, i in enumerate(h) for j in h[n + 1 :] if i.read_set & j.write_set]
'''


def test_every_anomaly_has_the_status_that_trying_every_order_gives(tmp_path):
    (mine := tmp_path / "mine.py").write_text(MINE)
    anomalies, random, seen = load([mine]).anomalies, Random(0), set()
    for number in range(250):
        (tmp_path / f"{number}.json").write_text(json.dumps(messy(random)))
    for report in check_all(tmp_path, with_files=[mine]).traces:
        orders = [*every_order(history := read_trace(report.path).history)]
        for name, anomaly in anomalies.items():
            if not report.anomalies[name].needs:
                fires = {anomaly.fires(order) for order in orders}
                expected = "unchecked" if len(fires) == 2 else "found" if True in fires else "absent"
                if name == "stale-read":
                    expected = stale_in_every_order(anomaly, history)
                assert report.anomalies[name].status == expected, (name, report.path)
                seen.add((name, expected))
    hidden = {name for name, status in seen if status == "unchecked"}
    # Every order of two that share a key repeats the effect.
    assert hidden == {name for name, each in anomalies.items() if compares_commits(each)} - {
        "repeated-effect"
    }
    assert hidden > {"A1", "lost-update", "blind-overwrite", "stale-read", "phantom-read", "A7", "echo"}


def sets(value, ended=1):
    return op(f"sets {value}", 0, ended, writes={"n": value})


def test_three_commits_may_have_an_anomaly_that_one_order_and_its_reverse_both_lack():
    middle = [sets(1) | {"agent": "a"}, sets(2) | {"agent": "b"}, sets(1) | {"agent": "c"}]
    assert statuses([*middle, op("reader", 2, 3, {"n": 1})], "stale-read") == ["unchecked"]
    booked = op("booker", 0, 0, {"n": 1}) | {"co": ["book"], "basis": ["n"]}
    assert statuses([booked, *middle], "A7") == ["unchecked"]


def test_two_readers_cannot_both_have_read_the_last_of_a_tie():
    readers = [op("reader", 2, 2 + n, {"n": n}) for n in (1, 2)]
    assert statuses([sets(1), sets(2), *readers], "stale-read") == ["found"]
    assert statuses([sets(1), sets(2), readers[0]], "stale-read") == ["unchecked"]
    # Each tie has an order that suits its reader, though it is not the same one.
    later = [sets(3, 5), sets(4, 5), op("reader", 6, 7, {"n": 4})]
    assert statuses([sets(1), sets(2), readers[0], *later], "stale-read") == ["unchecked"]


def test_a_hot_cell_in_one_tie_takes_linear_work(monkeypatch):
    tried, rules_out = [], search.Differs.rules_out
    monkeypatch.setattr(
        search.Differs, "rules_out", lambda *args: tried.append(len(args[1])) or rules_out(*args)
    )
    report = check([op(f"a{n}", 0, 1, {"n": None}, {"n": n}) for n in range(2000)])
    assert report.anomalies["lost-update"].count == 1999
    assert 2000 < sum(tried) < 20 * 2000
