"""The log names and patches long values, and tells them again exactly."""

import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework import Conflict, Runtime, check
from latticework.runtimes import runtime as runtime_module
from latticework.runtimes import values
from latticework.runtimes.core import patches
from latticework.runtimes.engine import texts
from latticework.runtimes.errors import NotRetractable
from latticework.spec.errors import UsageError
from latticework.traces import lines


def noise(chance, length):
    return chance.randbytes(length // 2).hex()


def logged(runtime):
    with runtime.store.snapshot():
        return sum(len(repr(entry)) for entry in runtime.store.entries())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text("aé\U0001f600"), st.text("ab"), st.integers(0, 400))))
def test_a_patch_gives_the_new_text(edits):
    shared = [noise(random.Random(place), length) for place, (_, _, length) in enumerate(edits)]
    old, new = (
        "".join(edit[side] + each for edit, each in zip(edits, shared, strict=True)) for side in (0, 1)
    )
    assert patches.applied(patches.between(old, new), old) == new


def test_changes_far_apart_are_patched_apart():
    chance = random.Random(0)
    notes = [noise(chance, 200) for _ in range(101)]
    old, new = ({"step": step, "notes": notes[step : step + 100]} for step in (0, 1))
    patch = patches.between(values.encode(old), values.encode(new))
    assert sum(len(piece) for piece in patch if isinstance(piece, str)) < 220


def test_appends_and_reads_do_not_copy_the_value(make):
    runtime, chance = make(), random.Random(0)
    notes = [noise(chance, 200) for _ in range(100)]
    for note in notes:
        runtime.run("writer", lambda tx, note=note: tx.append("notes", note))
        runtime.run("reader", lambda tx: tx.read("notes"))
    assert logged(runtime) < 200_000  # the values come to 3,000,000
    assert runtime.history()[-1].read_values["notes"].text == values.encode(notes)
    runtime.compact(keep=150)
    assert (len(runtime.retract(101)), runtime.get("notes")) == (100, notes[:50])


def story(runtime, seed):
    """All that can be seen of stale reads, patches of retracted writes, sandboxes and compaction."""
    chance, seen, begun, sandboxes = random.Random(seed), [], [], []

    def edit(tx):
        cell = chance.choice("ab")
        match chance.randrange(4):
            case 0:
                tx.append(cell, noise(chance, 600))
            case 1:
                tx.write(cell, [*(tx.read(cell) or [])[-12:], noise(chance, 600)])
            case 2:
                tx.write(cell, runtime_state.get(cell))
            case 3:
                seen.append(tx.read(cell))

    for _ in range(120):
        runtime_state, clock = runtime.state(), runtime.store.head().clock
        with suppress(Conflict, NotRetractable):
            match chance.choice("bbbcccrsSkh"):
                case "b":
                    begun.append(runtime.begin("agent"))
                    edit(begun[-1])
                case "c" if begun:
                    begun.pop(chance.randrange(len(begun))).commit()
                case "r":
                    seen.append(runtime.retract(clock - chance.randrange(6)))
                case "s":
                    sandboxes.append(runtime.fork("sandbox"))
                case "S" if sandboxes:
                    seen.append(sandboxes.pop(0).read_many(["a", "b"]))
                case "k":
                    runtime.compact(keep=chance.randrange(8))
                case "h":
                    horizon = runtime.store.head().horizon
                    seen.append([op for op in runtime.history() if op.id > horizon])
        seen.append(runtime.state())
    return seen


@pytest.mark.parametrize(("store", "seeds"), [("memory", 12), ("sqlite", 2), ("postgres", 1)])
@pytest.mark.parametrize("level", ["L0", "L4"])
def test_all_is_as_if_each_value_were_copied(new_url, monkeypatch, level, seeds):
    monkeypatch.setattr(runtime_module, "COMPACTION_STEP", 2)
    for seed in range(seeds):
        with Runtime(level, new_url()) as runtime:
            abridged = story(runtime, seed)
        with monkeypatch.context() as patch:
            patch.setattr(texts, "SHORT", 10**9)
            assert abridged == story(Runtime(level), seed)


def test_a_compaction_that_stops_midway_leaves_every_value(monkeypatch):
    monkeypatch.setattr(runtime_module, "COMPACTION_STEP", 2)
    runtime, chance = Runtime("L0"), random.Random(0)
    runtime.run("a", lambda tx: tx.write("book", noise(chance, 5000)))
    slow = runtime.begin("slow")
    slow.read("book")
    runtime.run("a", lambda tx: tx.write("book", noise(chance, 5000)))
    slow.commit()
    before = runtime.history()
    monkeypatch.setattr(runtime, "_compactable", lambda horizon: min(horizon, 2))
    assert (runtime.compact(), runtime.history()[-1]) == (2, before[-1])


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(values, "LARGEST", values.LARGEST // 1000)
    monkeypatch.setattr(lines, "MAX_LINE", lines.MAX_LINE // 1000)


@pytest.mark.parametrize("item", [1, "é", "\U0001f600", "\1", 1e300, {"": 1}])
def test_check_reads_the_largest_operation_that_is_accepted(small_limits, tmp_path, item):
    runtime, count = Runtime(), 64
    with pytest.raises(UsageError, match="may read and write 128,000"):
        while count := int(count * 1.2):
            runtime.run("a", lambda tx, count=count: tx.write("cell", [item] * count))
    runtime.export(tmp_path / "run.jsonl")
    assert check(tmp_path / "run.jsonl").found == check(runtime.history()).found == ()


def test_too_much_in_all_is_refused_before_an_effect_and_at_the_commit(small_limits):
    runtime, sent = Runtime(), []
    runtime.tools.offer("send", sent.append)
    runtime.run("a", lambda tx: tx.write("book", "x" * 70_000))
    for then in (lambda tx: None, lambda tx: tx.call("send", "mail")):
        with pytest.raises(UsageError, match="this operation comes to 140,"):
            runtime.run("a", lambda tx, then=then: (tx.write("copy", tx.read("book")), then(tx)))
    assert (sent, list(runtime.state())) == ([], ["book"])
