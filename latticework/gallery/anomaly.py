"""A page for each anomaly: an example, its definition in both languages, and where it stands."""

import re

from latticework.drawing.markup import Content, separated, table, tag, with_code
from latticework.drawing.svg import picture
from latticework.drawing.timeline import figure
from latticework.gallery import code, headings
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.matrix import LEGEND, entry, shown
from latticework.gallery.results import listing, scope
from latticework.gallery.site import ENTRY_KINDS, Site, section
from latticework.gallery.surprises import explained
from latticework.proofs.tlc import source
from latticework.spec.anomaly import Anomaly
from latticework.spec.sentence import paragraphs


def files(site: Site) -> dict[str, str]:
    return {site.anomaly_pages[anomaly.name]: _page(site, anomaly) for anomaly in site.anomalies}


def story(anomaly: Anomaly) -> Content:
    """The paragraphs of its docstring after the second. The last may say where the story is from."""
    return [_told(each) for each in paragraphs(anomaly.definition.__doc__)[2:]]


def _told(paragraph: str) -> Content:
    if not (found := re.fullmatch(r"Source: (https://(\S+))", paragraph)):
        return tag("p", with_code(paragraph))
    label = re.sub(r"^github\.com/(\S+)/(?:issues|pull)/(\d+)$", r"\1#\2", found[2])
    return tag("p.source", "Source: ", tag("a", label, href=found[1], rel="noreferrer"))


def example(site: Site, name: str) -> Exhibit | None:
    """If there is one, a witness whose claim is just that the anomaly can happen."""
    showing = [each for each in site.exhibits if each.witness.anomaly == name]
    return min(showing, key=lambda each: each.obligation.object != name, default=None)


def _page(site: Site, anomaly: Anomaly) -> str:
    name = anomaly.name
    others = [
        result
        for result in site.report.results
        if name in (result.obligation.subject, result.obligation.object)
        and result.obligation.kind not in (*ENTRY_KINDS, "implies")
    ]
    return site.page(
        site.titled(name),
        tag("h1", site.titled(name)),
        tag("p.story", with_code(site.gloss(name))),
        story(anomaly),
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
    return section(
        "An example",
        picture(figure(exhibit.witness), sentence, sentence),
        tag("p", "Step through it: ", headings.link(site, exhibit), "."),
    )


def _tla(anomaly: Anomaly) -> Content:
    by_hand, generated = source.written(anomaly.name), code.tla(source.generated(anomaly))
    if by_hand is None:
        return generated
    return [code.tla(by_hand), tag("details", tag("summary", "As generated from the Python"), generated)]


def _standing(site: Site, name: str) -> Content:
    found = {row: got for row in site.report.plan.rows if (got := entry(site, row, name))}
    items = [
        tag("li", site.link(site.machine_pages[row], row), " ", shown(site, found[row], ""))
        for style in LEGEND
        for row in found
        if found[row].style == style
    ]
    why = explained(site, name, *found)
    return section("What prevents it", tag("ul.columns", items), why) if items else None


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
        return ["no: ", site.link(exhibit.page, f"{narrower} without {wider}")]
    if (narrower, wider) in site.report.implies:
        return [tag("b", "yes"), f", within {scope(results[0].outcome)}"]
    return "unknown" if results else "not checked"
