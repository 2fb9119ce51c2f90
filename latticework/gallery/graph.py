"""Lays a graph out with Graphviz, but only if its DOT has changed: layouts differ between versions."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pygraphviz

from latticework.drawing.markup import Markup, join
from latticework.drawing.svg import MARGIN, Figure, document


@dataclass(frozen=True)
class Graph:
    name: str
    title: str
    caption: str
    dot: str

    @property
    def diagram(self) -> str:
        return f"{self.name}.svg"


@dataclass(frozen=True)
class Drawn:
    graph: Graph
    figure: Figure

    def files(self) -> dict[str, str]:
        graph = self.graph
        return {
            f"{graph.name}.dot": graph.dot,
            graph.diagram: document(self.figure, graph.title, graph.caption),
        }


def drawn(graph: Graph, earlier: str) -> Drawn:
    """`earlier` is the diagram that the last run left, whose layout is kept if it is of the same DOT."""
    digest = hashlib.sha256(graph.dot.encode()).hexdigest()[:16]
    kept = re.search(rf"<!-- Graphviz {digest} (\d+) (\d+) -->(.*)<!-- end -->", earlier, re.DOTALL)
    width, height, body = (int(kept[1]), int(kept[2]), kept[3]) if kept else _laid_out(graph.dot)
    marked = join(Markup(f"<!-- Graphviz {digest} {width} {height} -->{body}<!-- end -->"))
    return Drawn(graph, Figure(width, height, marked))


def _laid_out(dot: str) -> tuple[int, int, str]:
    with _quietly():
        svg = pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot").decode()
    parts = re.search(r'<svg width="(\d+)pt" height="(\d+)pt".*?>(.*)</svg>', svg, re.DOTALL)
    assert parts is not None
    # Colours and fonts come from the style sheet, and ids would clash between the graphs of one page.
    body = re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", parts[3])
    body = re.sub(r"<[^>]*>", lambda element: _plain(element[0]), body)
    moved = f'<g transform="translate({MARGIN - 4} 10)">{body}</g>'
    return int(parts[1]) + 2 * (MARGIN - 4), int(parts[2]) + 22, moved


@contextmanager
def _quietly() -> Iterator[None]:
    """The fontconfig in Graphviz's wheel complains of the system's newer files, straight to descriptor 2."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _plain(element: str) -> str:
    element = re.sub(r' (id|fill|stroke|font-family|xml:space|xlink:title)="[^"]*"', "", element)
    return element.replace("xlink:href", "href").replace('class="edge', 'class="arc')
