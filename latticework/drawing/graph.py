"""Draws a graph without cycles in layers, upward or from left to right, and gives it as DOT too."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

import graphviz
import networkx as nx

from latticework.drawing.markup import Content, Markup, join, tag
from latticework.drawing.svg import MARGIN, Figure, box, path, text
from latticework.drawing.text import prose_width

LINE, PADDING, GAP, RISE, BEND, TIP = 16, 9, 16, 44, 30, 9
SWEEPS = 4


@dataclass(frozen=True)
class Label:
    """What a node or an edge says."""

    lines: Sequence[str] = ()
    style: str = ""
    href: str | None = None

    @property
    def width(self) -> float:
        return max((max(prose_width(line, 13), 36) + 2 * PADDING for line in self.lines), default=0)

    @property
    def height(self) -> float:
        return LINE * len(self.lines) + 12


@dataclass(frozen=True)
class Graph:
    name: str
    title: str
    caption: str
    nodes: Mapping[Any, Label]  # by any key
    edges: Mapping[tuple[Any, Any], Label]
    upward: bool = False  # a Hasse diagram, whose edges have neither words nor arrows


@dataclass(frozen=True)
class _Place:
    x: float  # of its centre
    y: float
    width: float
    height: float


def layout(graph: Graph) -> Figure:
    routes, layers = _layered(graph)
    places = dict((_upward if graph.upward else _across)(graph, layers))
    draw = _line if graph.upward else _arrow
    arcs = ((each, [places[node] for node in routes[edge]]) for edge, each in graph.edges.items())
    body = join(
        (_group("arc", each, draw(each, route)) for each, route in arcs),
        (_group("node", each, _node(each, places[node])) for node, each in graph.nodes.items()),
    )
    width = max(each.x + each.width / 2 for each in places.values())
    height = max(each.y + each.height / 2 for each in places.values())
    return Figure(round(width + MARGIN), round(height + GAP), tag("g.graph", body))


def dot(graph: Graph) -> str:
    def attributes(label: Label) -> dict[str, str | None]:
        # DOT gives backslashes, entities and a leading `<` meanings of their own.
        words = r"\n".join(graphviz.escape(join(line)) for line in label.lines)
        return {"label": words or None, "class": label.style or None, "href": label.href}

    source = graphviz.Digraph(
        graph_attr={"rankdir": "BT" if graph.upward else "LR"},
        node_attr={"shape": "box", "style": "rounded"},
        edge_attr={"arrowhead": "none" if graph.upward else "normal"},
    )
    names = {node: f"n{number}" for number, node in enumerate(graph.nodes)}
    for node, label in graph.nodes.items():
        source.node(names[node], **attributes(label))
    for (tail, head), label in graph.edges.items():
        source.edge(names[tail], names[head], **attributes(label))
    return str(source.source)


def _layered(graph: Graph) -> tuple[dict[Hashable, list[Hashable]], list[list[Hashable]]]:
    """The route of each edge, and the layers. An edge has a place of its own in each layer that it passes."""
    whole: nx.DiGraph[Hashable] = nx.DiGraph()
    whole.add_nodes_from(graph.nodes)
    whole.add_edges_from(graph.edges)
    layers = list(nx.topological_generations(whole))
    depth = {node: number for number, layer in enumerate(layers) for node in layer}
    routes: dict[Hashable, list[Hashable]] = {}
    for tail, head in graph.edges:
        passes = [(tail, head, number) for number in range(depth[tail] + 1, depth[head])]
        routes[tail, head] = [tail, *passes, head]
        for each in passes:
            layers[each[2]].append(each)
        whole.remove_edge(tail, head)
        nx.add_path(whole, routes[tail, head])
    # Few edges cross if each node stands near the middle of its neighbours.
    for _ in range(SWEEPS):
        for fixed, moved in (*pairwise(layers[::-1]), *pairwise(layers)):
            spot = {node: number for number, node in enumerate(fixed)}
            near = {node: [spot[n] for n in nx.all_neighbors(whole, node) if n in spot] for node in moved}
            if all(near.values()):
                moved.sort(key={node: fmean(spots) for node, spots in near.items()}.__getitem__)
    return routes, layers


def _upward(graph: Graph, layers: list[list[Hashable]]) -> Iterator[tuple[Hashable, _Place]]:
    labels = [{node: graph.nodes.get(node, Label()) for node in layer} for layer in reversed(layers)]
    widths = [sum(each.width + GAP for each in layer.values()) for layer in labels]
    y: float = GAP
    for layer, width in zip(labels, widths, strict=True):
        x, height = MARGIN + (max(widths) - width) / 2, max(each.height for each in layer.values())
        for node, each in layer.items():
            yield node, _Place(x + each.width / 2, y + height / 2, each.width, each.height)
            x += each.width + GAP
        y += height + RISE


def _across(graph: Graph, layers: list[list[Hashable]]) -> Iterator[tuple[Hashable, _Place]]:
    """All boxes are of one height, with room above each for the words on an edge that leads to it."""
    height = max(each.height for each in graph.nodes.values())
    row = max([height / 2, *(each.height - GAP / 2 for each in graph.edges.values())]) + height / 2 + GAP
    x: float = MARGIN
    for before, layer in pairwise([[], *layers]):
        words = (each.width for (_, head), each in graph.edges.items() if head in layer)
        x += max(words, default=0) + (TIP + BEND * (len(before) + len(layer) > 2) if before else 0)
        width = max(graph.nodes.get(node, Label()).width for node in layer) + PADDING
        for number, node in enumerate(layer, start=1):
            yield node, _Place(x + width / 2, number * row - height / 2, width, height)
        x += width


def _group(kind: str, label: Label, content: Content) -> Markup:
    return tag(f"g.{kind}.{label.style}", tag("a", content, href=label.href) if label.href else content)


def _words(label: Label, x: float, bottom: float) -> Content:
    top = bottom - LINE * len(label.lines)
    return [text("middle", line, x, top + LINE * number + 12) for number, line in enumerate(label.lines)]


def _node(label: Label, at: _Place) -> Content:
    frame = box("", at.x - at.width / 2, at.y - at.height / 2, at.width, at.height, 9)
    return frame, _words(label, at.x, at.y + LINE * len(label.lines) / 2)


def _line(label: Label, route: Sequence[_Place]) -> Content:
    ends = [(at.x, at.y + side * at.height / 2) for at in route for side in (1, -1)][1:-1]
    return path("", "M", *(number for end in ends for number in end))


def _arrow(label: Label, route: Sequence[_Place]) -> Content:
    """It turns to the height of its target first, so that its words have a level stretch to stand on."""
    way: list[str | float] = ["M", route[0].x, route[0].y]
    for one, other in pairwise(route):
        x = one.x + one.width / 2
        way += ["H", x, "C", x + BEND / 2, one.y, x + BEND / 2, other.y, x + BEND, other.y]
    x, y = route[-1].x - route[-1].width / 2 - TIP, route[-1].y
    tip = path("tip", "M", x, y - 4, "l", TIP - 1, 4, 1 - TIP, 4, "z")
    return path("", *way, "H", x), tip, _words(label, x - label.width / 2, y - 4)
