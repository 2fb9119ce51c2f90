from itertools import combinations
from xml.etree import ElementTree

import pytest

from latticework.drawing.graph import Graph, Label, layout
from latticework.gallery.lattices import covers, points

POINTS = points(["A1", "A2", "A3", "a rather long name", "部屋"], [("A1", "A2")])


def drawn(nodes, edges, upward):
    """The box of each node as left, top, right and bottom, and the path of each edge."""
    labels = {node: Label(sorted(node) or ["nothing"]) for node in nodes}
    figure = layout(Graph("", "", "", labels, dict.fromkeys(edges, Label()), upward))
    root = ElementTree.fromstring(figure.body)
    sizes = [[float(each.get(name)) for name in ("x", "y", "width", "height")] for each in root.iter("rect")]
    boxes = {node: (x, y, x + w, y + h) for node, (x, y, w, h) in zip(nodes, sizes, strict=True)}
    assert all(min(box) >= 0 and box[2] <= figure.width and box[3] <= figure.height for box in boxes.values())
    return boxes, [each.get("d") for each in root.iter("path") if not each.get("class")]


@pytest.mark.parametrize("upward", [False, True])
def test_no_boxes_overlap_and_every_edge_leads_onward(upward):
    boxes, paths = drawn(POINTS, covers(POINTS), upward)
    assert len(paths) == len(covers(POINTS))
    for one, other in combinations(boxes.values(), 2):
        assert one[2] < other[0] or other[2] < one[0] or one[3] < other[1] or other[3] < one[1]
    for tail, head in covers(POINTS):
        assert boxes[head][3] < boxes[tail][1] if upward else boxes[tail][2] < boxes[head][0]


def test_an_edge_goes_round_a_box_in_a_layer_that_it_passes():
    boxes, paths = drawn("abc", [("a", "b"), ("b", "c"), ("a", "c")], upward=False)
    level = float(paths[2].split("C")[1].split()[5])  # where its first bend ends
    assert not boxes["b"][1] <= level <= boxes["b"][3]


def test_layers_are_ordered_so_that_edges_do_not_cross():
    boxes, _ = drawn("abcxyz", [("a", "z"), ("b", "y"), ("c", "x"), ("a", "y")], upward=True)
    assert "".join(sorted("abc", key=boxes.get) + sorted("xyz", key=boxes.get)) in ("abczyx", "cbaxyz")
