"""The graphs of the gallery, in DOT: the chain, the lattice, and the order of implication."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise

import graphviz

from latticework.drawing.markup import join
from latticework.gallery.graph import Graph
from latticework.gallery.site import Site, subtitle
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import CHAIN, GENERATORS, Level

Point = frozenset[str]  # the anomalies that it excludes
Implications = Collection[tuple[str, str]]  # (narrower, wider)

# Any other anomaly is a user's, wherever its file is, and has the lattice redrawn around it.
SHIPPED = frozenset(GENERATORS) | {
    "A4", "residue", "lost-update", "blind-overwrite", "write-skew", "dirty-read",
    "duplicate-effect", "partial-batch", "leaked-effect",
}  # fmt: skip


def graphs(site: Site) -> Iterator[Graph]:
    """The chain first."""
    yield _chain(site)
    caption = "Each point excludes a set of the four anomalies. The chain, drawn heavy, is one of 24 ways up."
    yield Graph("cube", "All 16 points", caption, _lattice(site, GENERATORS, ()))
    added = [name for name in site.anomaly_pages if name not in SHIPPED]
    # Each anomaly may double the points, so more than two get a drawing each.
    for number, group in enumerate([added] if 0 < len(added) <= 2 else [[name] for name in added], start=1):
        yield _redrawn(site, f"redrawn-{number}" if len(added) > 2 else "redrawn", group)
    if site.report.implies:
        yield _implications(site)


def point_name(point: Collection[str]) -> str:
    """As the obligations name the machine with those guards."""
    return f"guards({'+'.join(name for name in GENERATORS if name in point)})"


def closure(names: Collection[str], generators: Sequence[str], implies: Implications) -> Point:
    """To exclude an anomaly is to exclude every narrower one."""
    more = {narrower for narrower, wider in implies if wider in names and narrower in generators} - set(names)
    return closure({*names, *more}, generators, implies) if more else frozenset(names)


def points(generators: Sequence[str], implies: Implications) -> list[Point]:
    subsets = (subset for size in range(len(generators) + 1) for subset in combinations(generators, size))
    return list(dict.fromkeys(closure(subset, generators, implies) for subset in subsets))


def covers(sets: Sequence[Point]) -> list[tuple[Point, Point]]:
    """The edges of the Hasse diagram."""
    return [
        (lower, upper)
        for lower in sets
        for upper in sets
        if lower < upper and not any(lower < between < upper for between in sets)
    ]


def _digraph(**layout: str) -> graphviz.Digraph:
    font = {"fontname": "Helvetica", "fontsize": "13"}
    return graphviz.Digraph(
        graph_attr={"bgcolor": "transparent", "outputorder": "edgesfirst", **layout},
        node_attr={"shape": "box", "style": "rounded", "margin": "0.14,0.08", "height": "0.4", **font},
        edge_attr={"arrowsize": "0.8", **font},
    )


def _label(*lines: str) -> str:
    """DOT gives backslashes, entities and a leading `<` meanings of their own."""
    return r"\n".join(graphviz.escape(join(line)) for line in lines)


def _chain(site: Site) -> Graph:
    plan, dot = site.report.plan, _digraph(rankdir="LR", ranksep="0.2", nodesep="0.2")
    # A runtime that prevents more than its level is drawn as a step above that level.
    beyond = [
        Level(row.name, row.level, more)
        for row in plan.rows.values()
        if (more := tuple(name for name in row.prevents if name not in plan.rows[row.level].prevents))
    ]
    steps = [*plan.catalogue.levels.values(), *beyond]
    nodes = {step.name: f"n{number}" for number, step in enumerate(steps)}
    for step in steps:
        runtimes = [
            row.name for row in plan.rows.values() if row.level == step.name and row.name not in nodes
        ]
        style = {"class": "chain" if step in CHAIN else "level"}
        page = site.machine_pages[step.name]
        dot.node(nodes[step.name], _label(step.name, *runtimes), href=page, width="1", height="0.85", **style)
        if step.above:
            exhibit = site.exhibit(*site.results("strict", step.above, step.name))
            label = _excludes([plan.catalogue.anomalies[name] for name in step.adds])
            dot.edge(
                nodes[step.above], nodes[step.name], label, href=exhibit and exhibit.path("html"), **style
            )
    caption = "Each level, with its runtimes. A level excludes all that the one before it does, and more."
    return Graph("lattice", "The chain of levels", caption, dot.source)


def _excludes(anomalies: Sequence[Anomaly]) -> str:
    if len(anomalies) == 1 and (title := subtitle(anomalies[0])):
        return _label(f"excludes {anomalies[0].name}", f" {title} ")
    return _label("excludes", *(f" {anomaly.name} " for anomaly in anomalies))


def _lattice(site: Site, generators: Sequence[str], implies: Implications) -> str:
    catalogue, dot = (
        site.report.plan.catalogue,
        _digraph(rankdir="BT", ranksep="0.6", nodesep="0.22", splines="line"),
    )
    nodes = {point: f"n{number}" for number, point in enumerate(points(generators, implies))}
    levels = {
        name: closure(catalogue.excluded(name), generators, implies)
        for name in catalogue.levels
        if set(catalogue.excluded(name)) <= set(generators)
    }
    chain = [levels[level.name] for level in CHAIN]
    for point, node in nodes.items():
        here = [name for name in levels if levels[name] == point]
        machine = here[0] if here else point_name(point) if point <= set(GENERATORS) else ""
        dot.node(
            node,
            _label(*here, *_members(point, generators, implies)),
            href=site.machine_pages.get(machine),
            **{"class": "chain" if point in chain else "level" if here else "point"},
        )
    edges = covers(list(nodes))
    heavy = set(pairwise(_way_up(chain, edges)))
    for lower, upper in edges:
        style = "chain" if (lower, upper) in heavy else "point"
        dot.edge(nodes[lower], nodes[upper], arrowhead="none", **{"class": style})
    return str(dot.source)


def _way_up(chain: Sequence[Point], edges: Sequence[tuple[Point, Point]]) -> list[Point]:
    """The chain, through any points that a user's anomaly has put between its levels."""
    way = [chain[0]]
    for goal in chain:
        while way[-1] != goal:
            way.append(next(upper for lower, upper in edges if lower == way[-1] and upper <= goal))
    return way


def _members(point: Point, generators: Sequence[str], implies: Implications) -> list[str]:
    """The chain's anomalies on one line, and a user's on a line each: in brackets if it comes for free."""

    def free(name: str) -> bool:
        return any((name, wider) in implies and (wider, name) not in implies for wider in point)

    names = {name: f"({name})" if free(name) else name for name in generators if name in point}
    first = " ".join(names.pop(name) for name in GENERATORS if name in names)
    return [line for line in (first, *names.values()) if line] or ["nothing"]


def _redrawn(site: Site, name: str, added: list[str]) -> Graph:
    generators, implies = (*GENERATORS, *added), site.report.implies
    kept, most = len(points(generators, implies)), 2 ** len(generators)
    caption = (
        f"{most} sets of anomalies make {kept} points, since to exclude an anomaly is to exclude a narrower "
        "one too, shown in brackets. Implications hold within their stated bounds."
        if kept < most
        else f"{most} points: this run found no implication between these anomalies, so none are merged."
    )
    return Graph(
        name, f"The lattice with {' and '.join(added)}", caption, _lattice(site, generators, implies)
    )


def _implications(site: Site) -> Graph:
    implies, dot = site.report.implies, _digraph(rankdir="LR")
    names = [name for name in site.anomaly_pages if any(name in pair for pair in implies)]
    below = {name: closure([name], names, implies) for name in names}
    nodes = {point: f"n{number}" for number, point in enumerate(dict.fromkeys(below.values()))}
    for point, node in nodes.items():
        alike = [name for name in names if below[name] == point]
        dot.node(node, _label(" = ".join(alike)), href=site.anomaly_pages[alike[0]])
    for narrower, wider in covers(list(nodes)):
        dot.edge(nodes[narrower], nodes[wider], _label("implies"))
    caption = "Within the stated bounds, a history with the anomaly on the left has the one on the right."
    return Graph("implications", "Which anomaly implies which", caption, dot.source)
