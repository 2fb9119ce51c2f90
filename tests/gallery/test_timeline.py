import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import pytest
from gallery.runs import ANOMALIES, RUNS, begin, commit, witness
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework import Operation, anomaly
from latticework.drawing.events import of_frames, of_history
from latticework.drawing.marks import marks_of, names
from latticework.drawing.markup import Markup, tag
from latticework.drawing.page import page
from latticework.drawing.text import columns, fit, prose_width, wrap
from latticework.drawing.timeline import timeline
from latticework.models.base import BASE
from latticework.models.machine import step
from latticework.models.protocols.locking import LOCKING
from latticework.proofs import witness as witnesses
from latticework.proofs.witness import Frame, Witness
from latticework.spec.immutable import Map, Record
from latticework.spec.values import freeze

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def boxes(svg, style):
    found = (
        each for each in ElementTree.fromstring(svg).iter(f"{SVG}rect") if style in each.get("class").split()
    )
    return [[float(each.get(name)) for name in ("x", "y", "width", "height")] for each in found]


def overlap(a, b):
    return all(a[k] < b[k] + b[k + 2] and b[k] < a[k] + a[k + 2] for k in (0, 1))


def edges(shown, events):
    return [
        f"{each.source.op} {each.source.verb}, {each.label}, {each.target.op} {each.target.verb}"
        for each in marks_of(shown.finding, events).edges
    ]


EDGES = {
    "A1": ["0 reads, misses, 1 commits"],
    "A2": ["0 begins, loses its tool, None tools change"],
    "A3": ["1 reads, builds on, 0 commits"],
    "A4": ["2 reads, differs from, 1 reads"],
    "A6": ["0 lands, overtakes, 0 lands"],
    "A7": ["1 commits, supersedes, 0 reads"],
    "phantom-read": ["0 searches, misses, 1 commits"],
    "released-cascade": ["0 reads, builds on, 1 commits", "0 lands, outlives, 1 is retracted"],
    "repeated-effect": ["1 makes happen, repeats, 0 makes happen"],
    "stale-read": ["1 reads, misses, 0 commits"],
    "unseen-own-write": ["2 reads, misses, 0 commits"],
    "blind-overwrite": ["0 commits, overwrites, 1 commits"],
    "dirty-read": ["1 reads, builds on, 0 drafts"],
    "duplicate-effect": ["0 lands, repeats, 0 lands"],
    "leaked-effect": ["0 lands, outlives, 0 gives up"],
    "lost-update": ["0 reads, misses, 1 commits"],
    "partial-batch": ["0 issues, never lands, 0 commits"],
    "write-skew": ["0 reads, misses, 1 commits", "1 reads, misses, 0 commits"],
}


@pytest.mark.parametrize("name", RUNS)
def test_the_offending_edge_is_marked_with_or_without_frames(name):
    shown = witness(name)
    assert edges(shown, of_frames(shown.frames)) == EDGES[name]
    labels = [edge.split(", ")[1] for edge in EDGES[name]]
    named = frozenset(names(shown.finding))
    assert [edge.split(", ")[1] for edge in edges(shown, of_history(shown.history, named))] == labels
    for drawn in (texts(timeline(shown)), texts(timeline(replace(shown, frames=())))):
        assert shown.sentence in " ".join(drawn)
        assert set(labels) <= set(drawn)


def test_of_two_that_race_for_one_cell_only_the_later_is_said_to_miss():
    run = [begin(0, "ann", "c1"), begin(1, "bob", "c1"), commit(1, c1="x"), commit(0, c1="y")]
    shown = witnesses.of_run(BASE, run, ANOMALIES["lost-update"])
    assert edges(shown, of_frames(shown.frames)) == ["0 reads, misses, 1 commits"]


@anomaly("unread-write")
def unread_write(h):
    """{op} wrote {cell} without reading it."""
    for op in h:
        for cell in op.write_set - op.read_set:
            yield op, cell


def test_a_new_anomaly_is_marked_by_what_it_names():
    shown = witnesses.of_run(BASE, [begin(0, "ann", "c1"), commit(0, c1="x", c2="y")], unread_write)
    marked = [
        each.text
        for each in ElementTree.fromstring(timeline(shown)).iter(f"{SVG}text")
        if each.get("class") == "bad"
    ]
    assert marked == ['c2 ← "y"']


def test_overlapping_operations_of_one_agent_get_a_row_each_under_one_name():
    svg = timeline(witness("lost-update"))
    assert (len(boxes(svg, "lane")), texts(svg).count("ann")) == (2, 1)


def test_an_operation_that_never_ends_keeps_its_row():
    run = [begin(0, "ann"), begin(1, "ann"), commit(1), begin(2, "ann"), commit(2)]
    rows = [y for _, y, _, _ in boxes(timeline(witnesses.of_run(BASE, run, "")), "chip")]
    assert rows.count(rows[0]) == 1 and len(set(rows)) == 2


def test_a_step_that_only_a_protocol_has_is_drawn_on_its_operation():
    run = [begin(0, "ann", "c1"), step("expire", op=0)]
    assert "op 0 expire" in texts(timeline(witnesses.of_run(LOCKING.machine, run, "The lease ends.")))


def stale(seen, written, others=(), cells=()):
    reads = Map({**dict.fromkeys(cells, 1), "the-cell": seen})
    history = [
        *others,
        Operation("w", "b", 1, 2, write_values=Map({"the-cell": written})),
        Operation("r", "a", 0, 3, reads),
    ]
    return timeline(witnesses.of_history(history, ANOMALIES["A1"]))


def test_long_values_are_shown_where_they_differ():
    drawn = texts(stale("a" * 5000 + " Monday " + "z" * 5000, "a" * 5000 + " Friday " + "z" * 5000))
    assert [sum(day in line for line in drawn) for day in ("Monday", "Friday")] == [1, 1]


def test_of_hundreds_of_cells_and_operations_those_that_matter_are_drawn():
    others = [Operation(n, f"agent {n}", n + 10, n + 11) for n in range(300)]
    drawn = texts(stale(1, 2, others, [f"cell {n}" for n in range(500)]))
    assert {"the-cell = 1", "… 497 more", "Not shown: 300 other operations."} <= set(drawn)


def test_effects_that_went_as_issued_are_only_counted():
    drawn = texts(timeline(Witness("", (Operation(0, "a", 0, 1, io=("mail", "pay"), co=("mail", "pay")),))))
    assert drawn[-2:] == ["op 0 commits", "+ 2 effects"]


def test_dates_are_shown_as_differences_that_stay_apart():
    start = 1.78e9
    history = (Operation(0, "a", start, start + 2.5), Operation(1, "b", start + 0.00002, start + 1))
    assert [line for line in texts(timeline(Witness("", history))) if line.startswith("t ")] == [
        "t + 0", "t + 2e-05", "t + 1", "t + 2.5",
    ]  # fmt: skip


words = st.text(st.characters(), max_size=40) | st.sampled_from(
    ["</text><script>", "\x00\x1b[31m", "\ud800", "部屋" * 40, ""]
)
values = (words | st.none() | st.integers() | st.lists(st.booleans(), max_size=2)).map(freeze)
cells = st.dictionaries(st.sampled_from("cd") | words, values, max_size=7).map(Map)
effects = st.lists(values, max_size=3).map(tuple)
times = st.sampled_from([0, 1, 1.5, 2])


@st.composite
def histories(draw):
    history = []
    for id in range(draw(st.integers(1, 3))):
        window = sorted([draw(times), draw(times)])
        history.append(
            Operation(
                *(id, draw(st.just("a") | words), *window, draw(cells), draw(cells), draw(st.none() | words)),
                **{field: draw(effects) for field in ("io", "co", "compensated")},
                aborted=draw(st.booleans()),
                preds=draw(st.frozensets(st.integers(0, 2))),
                replica=draw(st.none() | words),
            )
        )
    return history


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(histories())
def test_any_history_is_drawn_as_sound_xml_with_no_label_on_another(history):
    found = [witnesses.of_history(history, each) for each in ANOMALIES.values() if each.fires(history)]
    for shown in [Witness("Any.", tuple(history)), *found]:
        svg = timeline(shown)
        root = ElementTree.fromstring(svg.encode())
        assert {each.tag.removeprefix(SVG) for each in root.iter()} <= {
            "svg",
            "style",
            "g",
            "rect",
            "path",
            "text",
        }
        assert not any(overlap(*pair) for pair in combinations(boxes(svg, "chip"), 2))
        assert all(x + width <= float(root.get("width")) for x, _, width, _ in boxes(svg, "chip"))
        assert bool(boxes(svg, "bad")) == bool(shown.finding)


class Vote(Record, frozen=True):
    votes: Map = Map()
    decided: bool = False


def test_a_machine_without_operations_is_drawn_as_steps_and_changes():
    states = [Vote(), Vote(Map(a="x")), Vote(Map(a="y"))]
    frames = tuple(Frame(None, f"Step {n}.", state) for n, state in enumerate(states))
    drawn = texts(timeline(Witness("Nobody decides.", frames=frames, loop=1)))
    assert drawn[-5:] == [
        "Step 2.",
        *("votes[a]:", "x →", "y"),
        "The run goes back to the state after step 1, and repeats for ever.",
    ]


def test_a_step_from_the_middle_of_a_run_is_drawn_with_the_state_before_it():
    shown = witness("A1")
    drawn = texts(timeline(replace(shown, frames=shown.frames[-2:])))
    assert {"memory[c1]:", "ops[0].read_values[c1]:", "null", "Operation 0 commits."} <= set(drawn)


def test_a_witness_with_only_a_sentence_is_still_a_picture():
    assert texts(timeline(Witness("Just so."))) == ["Just so."]


@given(words, st.integers(8, 30))
@settings(max_examples=50, derandomize=True, database=None, deadline=None)
def test_text_fits_its_room(text, room):
    assert columns(fit(text, room)) <= room
    assert all(prose_width(line) <= 100.001 for line in wrap(text, 100))


def test_markup_escapes_all_but_markup():
    assert (
        tag("a.b", "<i>", Markup("<br>"), href='"x"') == '<a class="b" href="&quot;x&quot;">&lt;i&gt;<br></a>'
    )
    assert "<title>&lt;/title&gt;</title>" in page("</title>", "<p>Body</p>")


def test_drawing_loads_no_solver():
    code = "import sys, latticework.drawing.timeline; sys.exit('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
