"""The pages that list obligations: one for each machine, and one for each kind."""

from collections.abc import Sequence

from latticework.drawing.markup import Content, separated, tag, with_code
from latticework.drawing.text import count
from latticework.gallery import code, headings, model
from latticework.gallery.matrix import anchor, entry, shown
from latticework.gallery.results import KINDS, listing
from latticework.gallery.site import ENTRY_KINDS, Site, section
from latticework.gallery.surprises import explained
from latticework.proofs.obligation import Kind


def files(site: Site) -> dict[str, str]:
    return {
        **{path: _machine(site, name) for name, path in site.machine_pages.items()},
        **{kind_page(kind): _kind(site, kind) for kind in KINDS if site.results(kind)},
    }


def kind_page(kind: Kind) -> str:
    return f"obligations/{kind}.html"


def _machine(site: Site, name: str) -> str:
    first, *rest = model.description(site, name)
    found = {each: got for each in site.anomaly_pages if (got := entry(site, name, each))}
    admitted = [each for each in found if found[each].style == "admits"]
    in_matrix = [result for each in found for result in site.evidence(name, each)]
    promised = [
        _entries(site, name, [each for each in found if each not in admitted]),
        model.promises(site, name, besides=in_matrix),
    ]
    possible = [_entries(site, name, admitted), _witnesses(site, name, admitted)]
    return site.page(
        name,
        tag("h1", name),
        tag("p.story", with_code(first)) if first else None,
        _family(site, name),
        (tag("p", with_code(each)) for each in rest),
        section("What is promised", promised if any(promised) else tag("p", "This run checked no promise.")),
        section("What is assumed", model.assumptions(site, name)),
        section("What can happen", possible) if any(possible) else None,
        _mutants(site, name),
        _workings(site, name),
        _evidence(site, name, list(found)),
    )


def _family(site: Site, name: str) -> Content:
    rows = site.report.plan.rows
    if name not in rows:
        return None
    if rows[name].is_runtime:
        level = rows[name].level
        return tag("p", "It is a runtime of level ", site.link(site.machine_pages[level], level), ".")
    runtimes = [each.name for each in rows.values() if each.is_runtime and each.level == name]
    links = separated(site.link(site.machine_pages[each], each) for each in runtimes)
    return tag("p", "The runtimes of this level: ", links, ".") if runtimes else None


def _entries(site: Site, name: str, anomalies: Sequence[str]) -> Content:
    items = [tag("li", shown(site, entry(site, name, each), site.titled(each))) for each in anomalies]
    return tag("ul.standing", items) if items else None


def _witnesses(site: Site, name: str, besides: Sequence[str]) -> Content:
    found = {
        headings.heading(site, exhibit): exhibit
        for each in reversed(site.about(name))
        if each.outcome.ok and each.obligation.kind != "strict" and each.obligation.object not in besides
        if (exhibit := site.exhibit(each))
    }
    items = [tag("li", headings.link(site, each)) for each in reversed(found.values())]
    return tag("ul.listed", items) if items else None


def _mutants(site: Site, name: str) -> Content:
    own = [
        each
        for each in site.results("mutant")
        if each.obligation.catcher and each.obligation.catcher.subject == name
    ]
    if not own:
        return None
    said = "A mutant is this model, or its real code, with a bug put in on purpose. A check must catch it."
    return section(
        "Its mutants",
        tag("p", said),
        tag("details", tag("summary", count(len(own), "check")), listing(site, own)),
    )


def _workings(site: Site, name: str) -> Content:
    machine, guards = model.machine_of(site, name), code.guards(site.report.plan, name)
    if machine is None:
        return None
    own = [each for each in site.models.get(name, ()) if each.origin]
    texts = [text for each in own if each.tla for text in each.tla.texts.values()]
    state = model.glossary(machine)
    return section(
        "How it works",
        [tag("h3", "Its state"), state] if state else None,
        tag("details", tag("summary", "Its steps"), model.steps(machine), open="" if own else None),
        tag("details", tag("summary", "Its guards, in Python"), code.python(*guards)) if guards else None,
        (tag("details", tag("summary", "The generated TLA+"), code.tla(text)) for text in texts),
    )


def _evidence(site: Site, name: str, anomalies: Sequence[str]) -> Content:
    """What stands behind each entry of the matrix, and then the rest. A witness's page has its own."""
    found = {each: got for each in anomalies if (got := entry(site, name, each)) and got.style != "admits"}
    others = [
        each
        for each in site.about(name)
        if not (each.obligation.kind in ENTRY_KINDS and each.obligation.object in found)
    ]
    parts = [
        tag(
            "section",
            tag("h3", got.claim),
            explained(site, each, name),
            listing(site, site.evidence(name, each)),
            id=anchor(each),
        )
        for each, got in found.items()
    ]
    how_many = count(len(others), "more obligation" if found else "obligation")
    rest = tag("details", tag("summary", how_many), listing(site, others))
    return section("The evidence", parts, rest if others else None) if parts or others else None


def _kind(site: Site, kind: Kind) -> str:
    results = site.results(kind)
    subjects = dict.fromkeys(result.obligation.subject for result in results)
    body: Content
    if kind in ENTRY_KINDS:
        links = (tag("li", site.link(site.machine_pages[subject], subject)) for subject in subjects)
        body = [tag("p", "Each machine has a page with its evidence."), tag("ul.columns", links)]
    else:
        body = listing(site, sorted(results, key=lambda result: result.outcome.ok))
    return site.page(kind, tag("h1", f"Obligations: {kind}"), tag("p.story", KINDS[kind]), body)
