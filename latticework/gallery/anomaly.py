"""A page for each anomaly: an example, its definition in both languages, and where it stands."""

import inspect

from latticework.drawing.markup import Content, separated, table, tag
from latticework.drawing.timeline import figure
from latticework.gallery import code
from latticework.gallery.counterexample import picture
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.matrix import LEGEND, cell, shown
from latticework.gallery.results import listing, scope
from latticework.gallery.site import CELL_KINDS, Site, section, titled
from latticework.proofs.tlc import source
from latticework.spec.anomaly import Anomaly


def files(site: Site) -> dict[str, str]:
    return {site.anomaly_pages[anomaly.name]: _page(site, anomaly) for anomaly in site.anomalies}


def gloss(anomaly: Anomaly) -> str:
    """The second paragraph of its docstring. The first is a template."""
    paragraphs = inspect.cleandoc(anomaly.definition.__doc__ or "").split("\n\n")
    return " ".join("".join(paragraphs[1:2]).replace("`", "").split())


def example(site: Site, name: str) -> Exhibit | None:
    return next((each for each in site.exhibits if each.witness.anomaly == name), None)


def _page(site: Site, anomaly: Anomaly) -> str:
    name = anomaly.name
    others = [
        result
        for result in site.report.results
        if name in (result.obligation.subject, result.obligation.object)
        and result.obligation.kind not in (*CELL_KINDS, "implies")
    ]
    return site.page(
        titled(anomaly),
        tag("h1", titled(anomaly)),
        tag("p.story", gloss(anomaly)),
        tag("p.quiet", "Advisory: it is reported, but fails no check.") if anomaly.advisory else None,
        _example(site, name),
        section("In Python", code.python(anomaly.definition)),
        section("In TLA+", _tla(anomaly)),
        _standing(site, name),
        _implications(site, name),
        section("Other obligations", listing(site, others)) if others else None,
    )


def _example(site: Site, name: str) -> Content:
    exhibit = example(site, name)
    if exhibit is None:
        return None
    sentence = exhibit.witness.sentence
    link = site.link(exhibit.path("html"), "Step through it.")
    return picture(figure(exhibit.witness), sentence, [sentence, " ", link])


def _tla(anomaly: Anomaly) -> Content:
    by_hand, generated = source.written(anomaly.name), code.tla(source.generated(anomaly))
    if by_hand is None:
        return generated
    return [code.tla(by_hand), tag("details", tag("summary", "As generated from the Python"), generated)]


def _standing(site: Site, name: str) -> Content:
    cells = {row: found for row in site.report.plan.rows if (found := cell(site, row, name))}
    entries = [
        tag("li", site.link(site.machine_pages[row], row), " ", shown(site, cells[row]))
        for style in LEGEND
        for row in cells
        if cells[row].style == style
    ]
    return section("What prevents it", tag("ul.columns.standing", entries)) if entries else None


def _implications(site: Site, name: str) -> Content:
    rows = [
        [site.link(path, other), _implies(site, name, other), _implies(site, other, name)]
        for other, path in site.anomaly_pages.items()
        if site.results("implies", name, other) or site.results("implies", other, name)
    ]
    if not rows:
        return None
    wider = [b for a, b in site.report.implies if a == name]
    narrower = [a for a, b in site.report.implies if b == name]
    found = [
        [f"{opening} ", separated(site.link(site.anomaly_pages[each], each) for each in names), ". "]
        for opening, names in (("It implies", wider), ("It is implied by", narrower))
        if names
    ]
    return section(
        "What it implies",
        tag("p", found or "No implication was found, either way."),
        table(["Other anomaly", f"Does {name} imply it?", f"Does it imply {name}?"], rows),
    )


def _implies(site: Site, narrower: str, wider: str) -> Content:
    results = site.results("implies", narrower, wider)
    if exhibit := site.exhibit(*results):
        return ["no: ", site.link(exhibit.path("html"), f"{narrower} without {wider}")]
    if (narrower, wider) in site.report.implies:
        return [tag("b", "yes"), f", within {scope(results[0].outcome)}"]
    return "unknown" if results else "not checked"
