"""The pages that list obligations: one for each machine, and one for each kind."""

from latticework.drawing.markup import Content, separated, tag
from latticework.gallery import code, model
from latticework.gallery.matrix import anchor, cell, shown
from latticework.gallery.results import KINDS, listing
from latticework.gallery.site import CELL_KINDS, Site, section, titled
from latticework.proofs.obligation import Kind


def files(site: Site) -> dict[str, str]:
    return {
        **{path: _machine(site, name) for name, path in site.machine_pages.items()},
        **{kind_page(kind): _kind(site, kind) for kind in KINDS if site.results(kind)},
    }


def kind_page(kind: Kind) -> str:
    return f"obligations/{kind}.html"


def _machine(site: Site, name: str) -> str:
    own = [result for result in site.report.results if result.obligation.subject == name]
    asked = [result.obligation.object for result in own if result.obligation.kind in CELL_KINDS]
    targets = dict.fromkeys([*(each for each in site.anomaly_pages if each in asked), *asked])
    others = [result for result in own if result.obligation.kind not in CELL_KINDS]
    guards = code.guards(site.report.plan, name)
    return site.page(
        name,
        tag("h1", name),
        _introduction(site, name),
        tag("details", tag("summary", "Its guards, in Python"), code.python(*guards)) if guards else None,
        (_cell(site, name, target) for target in targets),
        section("Other obligations" if targets else "Obligations", listing(site, others)) if others else None,
    )


def _introduction(site: Site, name: str) -> Content:
    rows = site.report.plan.rows
    if name not in rows:
        return model.head(site, site.models[name]) if name in site.models else None
    row = rows[name]
    if row.is_runtime:
        level = site.link(site.machine_pages[row.level], row.level)
        return tag("p.story", "A runtime of level ", level, f": {row.summary}.")
    runtimes = [each.name for each in rows.values() if each.is_runtime and each.level == name]
    links = separated(site.link(site.machine_pages[each], each) for each in runtimes)
    return tag("p.story", f"A level that {row.summary}.", [" Runtimes: ", links, "."] if runtimes else None)


def _cell(site: Site, name: str, target: str) -> Content:
    anomaly = site.report.plan.catalogue.anomalies.get(target)
    heading = [site.link(site.anomaly_pages[target], titled(anomaly)), " "] if anomaly else target
    return section(
        [heading, shown(site, cell(site, name, target)) if anomaly else None],
        listing(site, site.evidence(name, target)),
        anchor=anchor(target),
    )


def _kind(site: Site, kind: Kind) -> str:
    results = site.results(kind)
    subjects = dict.fromkeys(result.obligation.subject for result in results)
    body: Content
    if kind in CELL_KINDS:
        links = (tag("li", site.link(site.machine_pages[subject], subject)) for subject in subjects)
        body = [tag("p", "Each machine has a page with its evidence."), tag("ul.columns", links)]
    else:
        body = listing(site, sorted(results, key=lambda result: result.outcome.ok))
    return site.page(kind, tag("h1", f"Obligations: {kind}"), tag("p.story", KINDS[kind]), body)
