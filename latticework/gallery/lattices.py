"""The graphs of the gallery: the chain, the lattice, and the order of implication."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations, pairwise, permutations

import networkx as nx

from latticework.drawing.graph import Graph, Label, dot, layout
from latticework.drawing.svg import document
from latticework.gallery.site import Site, subtitle
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import CHAIN, GENERATORS, Level

Point = frozenset[str]  # the anomalies that it excludes
Implications = Collection[tuple[str, str]]  # (narrower, wider)

# Any other anomaly is a user's, wherever its file is, and has the lattice redrawn around it.
SHIPPED = frozenset(GENERATORS) | {
    "A4", "residue", "lost-update", "blind-overwrite", "write-skew", "dirty-read",
    "duplicate-effect", "partial-batch", "leaked-effect", "stale-read", "phantom-read",
    "repeated-effect", "unseen-own-write", "released-cascade",
}  # fmt: skip


def graphs(site: Site) -> Iterator[Graph]:
    """The chain first."""
    if site.is_about_own_models:
        return
    yield _chain(site)
    caption = (
        "The mechanisms against five anomalies can be combined at will, and each point names those that it "
        "has. The chain of levels, drawn heavy, is one of 120 ways from none to all."
    )
    yield _lattice(site, "cube", "The lattice of 32 points", caption, GENERATORS, ())
    added = [name for name in site.anomaly_pages if name not in SHIPPED]
    # Each anomaly may double the points, so more than two get a drawing each.
    for number, group in enumerate([added] if 0 < len(added) <= 2 else [[name] for name in added], start=1):
        yield _redrawn(site, f"redrawn-{number}" if len(added) > 2 else "redrawn", group)
    if site.report.implies:
        yield _implications(site)


def files(drawn: Iterable[Graph]) -> Iterator[tuple[str, str]]:
    for each in drawn:
        yield f"{each.name}.dot", dot(each)
        yield f"{each.name}.svg", document(layout(each), each.title, each.caption)


def point_name(point: Collection[str]) -> str:
    """As the obligations name the machine with those guards."""
    return f"guards({'+'.join(name for name in GENERATORS if name in point)})"


def closure(names: Collection[str], generators: Sequence[str], implies: Implications) -> Point:
    """To exclude an anomaly is to exclude every narrower one."""
    order = nx.DiGraph([(narrower, wider) for narrower, wider in implies if narrower in generators])
    return frozenset(names).union(*(nx.ancestors(order, name) for name in names if name in order))


def points(generators: Sequence[str], implies: Implications) -> list[Point]:
    subsets = (subset for size in range(len(generators) + 1) for subset in combinations(generators, size))
    return list(dict.fromkeys(closure(subset, generators, implies) for subset in subsets))


def covers(sets: Sequence[Point]) -> list[tuple[Point, Point]]:
    """The edges of the Hasse diagram."""
    order = nx.DiGraph([(lower, upper) for lower, upper in permutations(sets, 2) if lower < upper])
    reduced = nx.transitive_reduction(order)
    return [edge for edge in order.edges if reduced.has_edge(*edge)]  # in the same order on every run


def _chain(site: Site) -> Graph:
    plan = site.report.plan
    # A runtime that prevents more than its level is drawn as a step above that level.
    beyond = [
        Level(row.name, row.level, more)
        for row in plan.rows.values()
        if (more := tuple(name for name in row.prevents if name not in plan.rows[row.level].prevents))
    ]
    steps = {step.name: step for step in (*plan.catalogue.levels.values(), *beyond)}
    nodes, edges = {}, {}
    for name, step in steps.items():
        runtimes = [row.name for row in plan.rows.values() if row.level == name and row.name not in steps]
        style = "chain" if step in CHAIN else "level"
        nodes[name] = Label((name, *runtimes), style, site.machine_pages[name])
        if step.above:
            exhibit = site.exhibit(*site.results("strict", step.above, name))
            lines = _excludes([plan.catalogue.anomalies[each] for each in step.adds])
            edges[step.above, name] = Label(lines, style, exhibit.page if exhibit else None)
    caption = "Each level, with its runtimes. A level excludes all that the one before it does, and more."
    return Graph("lattice", "The chain of levels", caption, nodes, edges)


def _excludes(anomalies: Sequence[Anomaly]) -> list[str]:
    if len(anomalies) == 1 and (title := subtitle(anomalies[0])):
        return [f"excludes {anomalies[0].name}", title]
    return ["excludes", *(anomaly.name for anomaly in anomalies)]


def _lattice(
    site: Site, name: str, title: str, caption: str, generators: Sequence[str], implies: Implications
) -> Graph:
    catalogue, every = site.report.plan.catalogue, points(generators, implies)
    levels = {
        level: closure(catalogue.excluded(level), generators, implies)
        for level in catalogue.levels
        if set(catalogue.excluded(level)) <= set(generators)
    }
    chain = [levels[level.name] for level in CHAIN]
    nodes = {}
    for point in every:
        here = [level for level in levels if levels[level] == point]
        machine = here[0] if here else point_name(point) if point <= set(GENERATORS) else ""
        style = "chain" if point in chain else "level" if here else "point"
        lines = (*here, *_members(point, generators, implies))
        nodes[point] = Label(lines, style, site.machine_pages.get(machine))
    order = nx.DiGraph(covers(every))
    # The chain, through any points that a user's anomaly has put between its levels.
    heavy = {edge for step in pairwise(chain) for edge in pairwise(nx.shortest_path(order, *step))}
    edges = {edge: Label(style="chain" if edge in heavy else "point") for edge in order.edges}
    return Graph(name, title, caption, nodes, edges, upward=True)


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
    return _lattice(site, name, f"The lattice with {' and '.join(added)}", caption, generators, implies)


def _implications(site: Site) -> Graph:
    implies = site.report.implies
    names = [name for name in site.anomaly_pages if any(name in pair for pair in implies)]
    below = {name: closure([name], names, implies) for name in names}
    alike = {point: [name for name in names if below[name] == point] for point in below.values()}
    nodes = {
        point: Label([" = ".join(each)], href=site.anomaly_pages[each[0]]) for point, each in alike.items()
    }
    edges = dict.fromkeys(covers(list(alike)), Label(["implies"]))
    caption = "Within the stated bounds, a history with the anomaly on the left has the one on the right."
    return Graph("implications", "Which anomaly implies which", caption, nodes, edges)
