"""The matrix: which machine prevents which anomaly, with a way from each cell to the reason."""

from collections.abc import Sequence
from dataclasses import dataclass

from latticework.drawing.markup import Content, Markup, join, tag
from latticework.gallery.exhibits import file_names
from latticework.gallery.results import sizes
from latticework.gallery.site import Site, subtitle
from latticework.spec.anomaly import Anomaly

LEGEND = {
    "proved": ("✓", "prevents", "proved at any size"),
    "bounded": ("(✓)", "prevents", "within stated bounds"),
    "admits": ("✕", "admits", "with a counterexample"),
    "refuted": ("!", "refuted", "a claim about it is false"),
    "unknown": ("?", "unknown", "no engine could tell"),
}


@dataclass(frozen=True)
class Cell:
    style: str  # a key of LEGEND
    path: str
    hint: str


def anchor(name: str) -> str:
    return file_names([name])[0]


def cell(site: Site, machine: str, anomaly: str) -> Cell | None:
    results = site.evidence(machine, anomaly)
    found = site.report.cells.get(machine, {}).get(anomaly)
    if found is None:
        return None
    evidence = f"{site.machine_pages[machine]}#{anchor(anomaly)}"
    refuted = [each for each in results if each.outcome.verdict == "refuted"]
    if refuted:
        return Cell("refuted", evidence, f"Refuted: {refuted[0].obligation.claim}")
    if found.status == "admits" and (exhibit := site.exhibit(*results)):
        return Cell("admits", exhibit.path("html"), f"{machine} admits {anomaly}")
    if found.proved:
        return Cell("proved", evidence, f"{machine} prevents {anomaly} (at any size)")
    if found.status == "prevents":
        return Cell("bounded", evidence, f"{machine} prevents {anomaly} (within {sizes(found.bounds)})")
    return Cell("unknown", evidence, f"Whether {machine} prevents {anomaly} is unknown")


def shown(site: Site, found: Cell | None) -> Content:
    if found is None:
        return tag("span.quiet", "–", title="not checked in this run")
    sign, word, _ = LEGEND[found.style]
    return tag(
        f"a.cell.{found.style}", tag("b", sign), f" {word}", href=site.root + found.path, title=found.hint
    )


def matrix(site: Site, groups: dict[str, Sequence[str]], anomalies: Sequence[Anomaly]) -> Content:
    """`groups` has the machines, under their headings. What the run says nothing of is left out."""
    cells = {
        (m, a.name): cell(site, m, a.name) for group in groups.values() for m in group for a in anomalies
    }
    known = {key: found for key, found in cells.items() if found}
    columns = [anomaly for anomaly in anomalies if any(name == anomaly.name for _, name in known)]
    if not columns:
        return None

    def row(machine: str) -> Markup:
        name = tag("th", site.link(site.machine_pages[machine], machine), scope="row")
        return tag("tr", name, (tag("td", shown(site, cells[machine, each.name])) for each in columns))

    def body(heading: str, machines: Sequence[str]) -> Content:
        rows = [row(machine) for machine in machines if any(name == machine for name, _ in known)]
        label = tag("tr.group", tag("th", heading), tag("td", colspan=len(columns))) if heading else None
        return tag("tbody", label, rows) if rows else None

    head = tag("thead", tag("tr", tag("td"), (_heading(site, anomaly, len(columns)) for anomaly in columns)))
    styles = {found.style for found in known.values()}
    bodies = [body(*group) for group in groups.items()]
    return join(
        tag("div.scroll", tag("table.matrix", head, bodies, style=f"max-width:{10 + 8 * len(columns)}rem")),
        tag("p.legend", (_key(style) for style in LEGEND if style in styles)),
        (tag("p.legend", f"{found.hint}.") for found in known.values() if found.style == "bounded"),
    )


def _heading(site: Site, anomaly: Anomaly, columns: int) -> Markup:
    gloss = tag("small", subtitle(anomaly)) if subtitle(anomaly) else None
    return tag(
        "th",
        site.link(site.anomaly_pages[anomaly.name], anomaly.name),
        gloss,
        scope="col",
        style=f"width:{99 // columns}%",
    )


def _key(style: str) -> Markup:
    sign, word, meaning = LEGEND[style]
    return tag("span", tag(f"span.cell.{style}", tag("b", sign), f" {word}"), f" {meaning}")
