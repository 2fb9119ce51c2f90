"""The first page: the words, the levels, the matrix and the anomalies, and the way to everything else."""

from collections import Counter
from collections.abc import Sequence

from latticework.drawing.graph import Graph, layout
from latticework.drawing.markup import Content, table, tag, with_code
from latticework.drawing.svg import picture
from latticework.drawing.text import count
from latticework.drawing.timeline import figure
from latticework.gallery import headings, model
from latticework.gallery.anomaly import story
from latticework.gallery.evidence import kind_page
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.lattices import point_name, points
from latticework.gallery.matrix import matrix
from latticework.gallery.results import KINDS, VERDICTS, listing
from latticework.gallery.site import Site, section
from latticework.spec.levels import GENERATORS

TITLE = "What can go wrong when agents share memory"
INTRODUCTION = (
    "An agent reads the shared memory, waits seconds or minutes for a language model, and then commits its "
    "writes. Meanwhile the others carry on. These pages show what can go wrong, and what prevents it."
)
TERMS = {
    "cell": "A named piece of the shared memory, such as a note or a plan.",
    "operation": "One agent's read, wait and commit. To retract one is to take it back after its commit.",
    "effect": "What an operation does outside the memory through a tool, such as sending a mail.",
    "anomaly": "A way in which operations go wrong together. Some have a short name, such as A1.",
    "level": "A promise that certain anomalies never happen. L0 promises nothing, and L5 the most.",
    "runtime": "Code that keeps a level's promise, and that you can run your agents on.",
    "witness": "An example run, found by a solver or a search, which shows that something can happen.",
    "obligation": "One claim, put to one engine that can prove or refute it.",
}
MOST_FAILURES = 3  # more would push everything else off the page, so the rest are folded away
_POINTS = [point_name(point) for point in points(GENERATORS, ())]


def files(site: Site, graphs: Sequence[Graph]) -> dict[str, str]:
    if site.is_about_own_models:
        body = (
            tag("h1", "Your models"),
            tag("p", tag("b", tally(site))),
            _own_models(site),
            _obligations(site),
        )
        return {"index.html": site.page("Your models", *body)}
    chain, cube, *more = graphs
    page = site.page(
        TITLE,
        tag("h1", TITLE),
        tag("p.story", INTRODUCTION),
        tag("p", tag("b", site.link("index.html#obligations", tally(site)))),
        _failures(site),
        _own_models(site),
        tag("dl.terms", ((tag("dt", word), tag("dd", meaning)) for word, meaning in TERMS.items())),
        section("The levels", picture(layout(chain), chain.caption), _levels(site), anchor="levels"),
        _matrix(site),
        (section(each.title, _graph(each), anchor=each.name) for each in more),
        _anomalies(site),
        _steps(site),
        _models(site),
        _cube(site, cube),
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


def _levels(site: Site) -> Content:
    rows = site.report.plan.rows

    def said(name: str) -> Content:
        named = site.link(site.machine_pages[name], tag("b", name))
        return tag("p", named, ": ", with_code(model.summary(site, name)))

    def runtimes(level: str) -> Content:
        return [said(name) for name, row in rows.items() if row.is_runtime and row.level == level]

    levels = [name for name in rows if not rows[name].is_runtime]
    return table(["Level", "Its runtimes"], ([said(name), runtimes(name)] for name in levels), "levels")


def _matrix(site: Site) -> Content:
    rows = site.report.plan.rows
    groups: dict[str, Sequence[str]] = {
        "Levels": [name for name in rows if not rows[name].is_runtime],
        "Runtimes": [name for name in rows if rows[name].is_runtime],
    }
    drawn = matrix(site, groups, list(site.anomaly_pages))
    said = (
        "Each entry leads to a witness or to the evidence. A level has only its own mechanisms, so a runtime "
        "may prevent more than its level does."
        if drawn
        else "This run filled no entry of the matrix."
    )
    return section("What prevents what", tag("p", said), drawn, anchor="matrix")


def _graph(graph: Graph) -> Content:
    return [tag("p", graph.caption), picture(layout(graph), graph.title)]


def _steps(site: Site) -> Content:
    cards = [
        tag(
            "article",
            tag("h3", headings.link(site, exhibit)),
            picture(figure(exhibit.witness), exhibit.witness.sentence, exhibit.witness.sentence),
        )
        for exhibit in strict(site)
    ]
    if not cards:
        return None
    return section("Why each level is stronger", tag("div.cards", cards), anchor="steps")


def _cube(site: Site, cube: Graph) -> Content:
    machines = [name for name in _POINTS if name in site.machine_pages]
    return section(cube.title, _graph(cube), matrix(site, {"": machines}, GENERATORS), anchor="cube")


def _anomalies(site: Site) -> Content:
    cards = (
        tag(
            "li",
            site.link(site.anomaly_pages[anomaly.name], tag("b", site.titled(anomaly.name))),
            tag("p.quiet", with_code(site.gloss(anomaly.name))),
            story(anomaly),
        )
        for anomaly in site.anomalies
    )
    said = "A story with a source is retold from a public report or record. One without is made up."
    return section("The anomalies", tag("p", said), tag("ul.tiles", cards), anchor="anomalies")


def _own_models(site: Site) -> Content:
    return [
        section(
            site.link(site.machine_pages[name], name),
            tag("p", with_code(model.summary(site, name))),
            model.promises(site, name),
        )
        for name in site.own_models
    ]


def _models(site: Site) -> Content:
    shown_elsewhere = {*site.report.plan.rows, *_POINTS, *site.own_models}
    tiles = [
        tag(
            "li",
            site.link(site.machine_pages[name], tag("b", name)),
            tag("p", with_code(model.summary(site, name))),
        )
        for name in sorted(site.models.keys() - shown_elsewhere)
    ]
    said = (
        "A model is a protocol written as a state machine, with what is promised of it. Besides the levels "
        "and runtimes, these were checked."
        if tiles
        else "This run checked none besides the levels and runtimes."
    )
    return section(
        "Agreement, effects and other models", tag("p", said), tag("ul.tiles", tiles), anchor="models"
    )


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
