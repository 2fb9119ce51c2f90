"""The first page: the chain and the matrix, and then the way to everything else."""

from collections import Counter
from collections.abc import Sequence

from latticework.drawing.graph import Graph, layout
from latticework.drawing.markup import Content, table, tag, with_code
from latticework.drawing.text import count
from latticework.drawing.timeline import figure
from latticework.gallery import model
from latticework.gallery.anomaly import gloss
from latticework.gallery.counterexample import picture, title
from latticework.gallery.evidence import kind_page
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.lattices import point_name, points
from latticework.gallery.matrix import matrix
from latticework.gallery.results import KINDS, VERDICTS, listing
from latticework.gallery.site import Site, section, titled
from latticework.spec.levels import GENERATORS

TITLE = "What can go wrong when agents share memory"
INTRODUCTION = (
    "An agent reads the memory, generates for a while, and then commits. "
    "Each level adds a guard against one more anomaly."
)
MOST_FAILURES = 3  # more would push the matrix off the page, so the rest are folded away


def files(site: Site, graphs: Sequence[Graph]) -> dict[str, str]:
    chain, cube, *more = graphs
    if site.is_about_own_models:
        body = (
            tag("h1", "Your models"),
            tag("p", tag("b", tally(site))),
            _own_models(site),
            _obligations(site),
        )
        return {"index.html": site.page("Your models", *body)}
    page = site.page(
        TITLE,
        tag("h1", TITLE),
        tag(
            "p.wide",
            INTRODUCTION,
            " Each cell leads to a counterexample or to its evidence. ",
            tag("b", tally(site)),
        ),
        _failures(site),
        _own_models(site),
        tag("div.chain", picture(layout(chain), chain.caption)),
        tag("div", _matrix(site), id="matrix"),
        (section(each.title, _graph(each), anchor=each.name) for each in more),
        _steps(site),
        _cube(site, cube),
        _anomalies(site),
        _models(site),
        _obligations(site),
    )
    return {"index.html": page}


def tally(site: Site) -> str:
    results = site.report.results
    verdicts = Counter(result.outcome.verdict for result in results if not result.outcome.ok)
    failed = " and ".join(f"{number} {verdict}" for verdict, number in sorted(verdicts.items()))
    return f"{count(len(results), 'obligation')}: {failed or 'all discharged'}."


def strict(site: Site) -> list[Exhibit]:
    """One witness for each step up."""
    steps = {(each.obligation.subject, each.obligation.object) for each in site.results("strict")}
    ordered = [(lower, upper) for upper in site.machine_pages for lower in site.machine_pages]
    found = (site.exhibit(*site.results("strict", *step)) for step in ordered if step in steps)
    return list({exhibit.name: exhibit for exhibit in found if exhibit}.values())


def _failures(site: Site) -> Content:
    failed = [result for result in site.report.results if not result.outcome.ok]
    failed.sort(key=lambda result: result.outcome.verdict)
    first, rest = failed[:MOST_FAILURES], failed[MOST_FAILURES:]
    folded = tag("details", tag("summary", f"{len(rest)} more"), listing(site, rest)) if rest else None
    return tag("div.notice", listing(site, first), folded, id="failures") if failed else None


def _matrix(site: Site) -> Content:
    rows = site.report.plan.rows
    cube = {point_name(point) for point in points(GENERATORS, ())}
    groups: dict[str, Sequence[str]] = {
        "Levels": [name for name in rows if not rows[name].is_runtime],
        "Runtimes": [name for name in rows if rows[name].is_runtime],
        "Others": [name for name in site.machine_pages if name not in rows and name not in cube],
    }
    return matrix(site, groups, site.anomalies) or tag("p.quiet", "This run filled no cell of the matrix.")


def _graph(graph: Graph) -> Content:
    return [tag("p", graph.caption), picture(layout(graph), graph.title)]


def _steps(site: Site) -> Content:
    cards = [
        tag(
            "article",
            tag("h3", site.link(exhibit.path("html"), title(site, exhibit))),
            picture(figure(exhibit.witness), exhibit.witness.sentence, exhibit.witness.sentence),
        )
        for exhibit in strict(site)
    ]
    if not cards:
        return None
    return section("Why each level is stronger", tag("div.cards", cards), anchor="steps")


def _cube(site: Site, cube: Graph) -> Content:
    machines = [name for point in points(GENERATORS, ()) if (name := point_name(point)) in site.machine_pages]
    cells = matrix(site, {"": machines}, site.anomalies)
    return section(cube.title, tag("div.beside", tag("div", _graph(cube)), tag("div", cells)), anchor="cube")


def _anomalies(site: Site) -> Content:
    cards = (
        tag(
            "li",
            site.link(site.anomaly_pages[anomaly.name], tag("b", titled(anomaly))),
            tag("p", gloss(anomaly)),
        )
        for anomaly in site.anomalies
    )
    return section("The anomalies", tag("ul.tiles", cards), anchor="anomalies")


def _own_models(site: Site) -> Content:
    return [
        section(
            site.link(site.machine_pages[name], name),
            tag("p", with_code(model.paragraphs(each)[0])),
            model.promises(site, each),
        )
        for name, each in site.models.items()
        if each.origin
    ]


def _models(site: Site) -> Content:
    tiles = [
        tag(
            "li",
            site.link(site.machine_pages[name], tag("b", name)),
            tag("p", with_code(model.paragraphs(each)[0])),
        )
        for name, each in site.models.items()
        if not each.origin and not each.machine.history
    ]
    return section("Other models", tag("ul.tiles", tiles), anchor="models") if tiles else None


def _obligations(site: Site) -> Content:
    counts = Counter((result.obligation.kind, result.outcome.verdict) for result in site.report.results)
    verdicts = [verdict for verdict in VERDICTS if any(counts[kind, verdict] for kind in KINDS)]
    rows = (
        [
            site.link(kind_page(kind), kind),
            meaning,
            *(str(counts[kind, verdict] or "") for verdict in verdicts),
        ]
        for kind, meaning in KINDS.items()
        if site.results(kind)
    )
    meanings = ([tag("b", verdict.capitalize()), f": {VERDICTS[verdict]}. "] for verdict in verdicts)
    return section(
        "The obligations",
        table(["Kind", "Claim", *verdicts], rows, "counts"),
        tag("p.quiet", meanings),
        anchor="obligations",
    )
