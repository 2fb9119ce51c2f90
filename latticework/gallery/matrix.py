"""The matrix: which machine prevents which anomaly, with a way from each entry to the reason."""

from collections.abc import Sequence
from dataclasses import dataclass

from latticework.drawing.markup import Content, Markup, join, tag, with_code
from latticework.gallery.exhibits import file_names
from latticework.gallery.site import Site
from latticework.gallery.surprises import surprises
from latticework.proofs.scope import sizes

LEGEND = {
    "proved": ("✓", "prevents", "proved at any size"),
    "bounded": ("(✓)", "prevents", "within stated bounds"),
    "admits": ("✕", "admits", "with a witness"),
    "refuted": ("!", "refuted", "a claim about it is false"),
    "unknown": ("?", "unknown", "no engine could tell"),
}


@dataclass(frozen=True)
class Entry:
    style: str  # a key of LEGEND
    path: str
    claim: str  # the heading that the path leads to


def anchor(name: str) -> str:
    return file_names([name])[0]


def entry(site: Site, machine: str, anomaly: str) -> Entry | None:
    results, found = site.evidence(machine, anomaly), site.standing(machine, anomaly)
    if found is None:
        return None
    evidence, named = f"{site.machine_pages[machine]}#{anchor(anomaly)}", site.titled(anomaly)
    refuted = [each for each in results if each.outcome.verdict == "refuted"]
    if refuted:
        return Entry("refuted", evidence, f"Refuted: {machine} {refuted[0].obligation.kind} {named}")
    if found.status == "admits" and (exhibit := site.exhibit(*results)):
        return Entry("admits", exhibit.page, f"{machine} admits {named}")
    if found.proved:
        return Entry("proved", evidence, f"{machine} prevents {named}, at any size")
    if found.status == "prevents":
        return Entry("bounded", evidence, f"{machine} prevents {named}, within {sizes(found.bounds)}")
    return Entry("unknown", evidence, f"Whether {machine} prevents {named} is unknown")


def shown(site: Site, found: Entry | None, about: str | None = None) -> Content:
    """Its sign alone, or else with its word and what that is said of."""
    if found is None:
        return tag("span.quiet", "–", title="not checked in this run")
    sign, word, _ = LEGEND[found.style]
    words = sign if about is None else f"{sign} {word} {about}".strip()
    return tag(f"a.entry.{found.style}", words, href=site.root + found.path, title=found.claim)


def matrix(site: Site, groups: dict[str, Sequence[str]], anomalies: Sequence[str]) -> Content:
    """An anomaly to a row. `groups` has the machines. What the run says nothing of is left out."""
    every = {(m, a): entry(site, m, a) for group in groups.values() for m in group for a in anomalies}
    known = {key: found for key, found in every.items() if found}
    if not known:
        return None
    asked = {
        name: [m for m in group if any((m, a) in known for a in anomalies)] for name, group in groups.items()
    }
    machines = [machine for group in asked.values() for machine in group]
    notes = {
        anomaly: dict.fromkeys(note for machine in machines for note in surprises(site, anomaly, machine))
        for anomaly in anomalies
    }
    has_notes = any(notes.values())

    def row(anomaly: str) -> Markup:
        return tag(
            "tr",
            tag("th", site.link(site.anomaly_pages[anomaly], site.titled(anomaly)), scope="row"),
            (tag("td", shown(site, every[machine, anomaly])) for machine in machines),
            tag("td.why", with_code(" ".join(notes[anomaly]))) if has_notes else None,
        )

    head = tag(
        "thead",
        tag("tr.groups", tag("td"), (tag("th", n, colspan=len(own)) for n, own in asked.items() if own)),
        tag(
            "tr.machines",
            tag("td"),
            (tag("th", site.link(site.machine_pages[each], each), scope="col") for each in machines),
            tag("td.why", "Why, where it may surprise") if has_notes else None,
        ),
    )
    rows = (row(anomaly) for anomaly in anomalies if any((each, anomaly) in known for each in machines))
    styles = {found.style for found in known.values()}
    return join(
        tag("p.legend", (_key(style) for style in LEGEND if style in styles)),
        tag("div.scroll", tag("table.matrix", head, tag("tbody", rows))),
        (tag("p.legend", f"{found.claim}.") for found in known.values() if found.style == "bounded"),
    )


def _key(style: str) -> Markup:
    sign, word, meaning = LEGEND[style]
    return tag("span", tag(f"span.entry.{style}", sign), f" {word}: {meaning}")
