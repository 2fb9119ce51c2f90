"""The files of each witness: its trace, its diagram, and a page to step through it."""

import json
from dataclasses import replace

from latticework.drawing.markup import Content, Markup, join, separated, table, tag, with_code
from latticework.drawing.steps import plain
from latticework.drawing.svg import Figure, inline
from latticework.drawing.text import count
from latticework.drawing.timeline import figure, refused, timeline
from latticework.gallery import code
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.results import KINDS, listing, scope, verdict
from latticework.gallery.site import CELL_KINDS, WITNESSES, Site, section, titled
from latticework.gallery.states import states
from latticework.output.traces import as_trace
from latticework.proofs import itf
from latticework.proofs.obligation import Kind
from latticework.proofs.witness import Refusal, Witness
from latticework.spec.operation import History, Operation

ITF = "itf.json"
MOST_STEPS = 200  # a longer run is drawn in part, and not stepped through


def files(site: Site) -> dict[str, str]:
    written = {WITNESSES: _index(site)}
    for exhibit in site.exhibits:
        witness = exhibit.witness
        anomaly = site.report.plan.catalogue.anomalies.get(witness.anomaly or "")
        written[exhibit.diagram] = timeline(replace(witness, anomaly=titled(anomaly)) if anomaly else witness)
        written[exhibit.path("html")] = _page(site, exhibit)
        if exhibit.trace:
            written[exhibit.trace] = as_trace(witness.history)
        if witness.frames:
            written[exhibit.path(ITF)] = json.dumps(itf.of_witness(witness), separators=(",", ":")) + "\n"
    return written


def title(site: Site, exhibit: Exhibit) -> str:
    obligation, ok = exhibit.results[0].obligation, exhibit.results[0].outcome.ok
    subject, target = obligation.subject, obligation.object
    anomaly = site.report.plan.catalogue.anomalies.get(exhibit.witness.anomaly or "")
    if not ok:
        return f"Refuted: {obligation.id}"
    if obligation.kind == "strict":
        return f"Why {target} is stronger than {subject}"
    if obligation.kind in ("inhabited", "admits", "prevents"):
        return f"{subject} admits {titled(anomaly) if anomaly else target}"
    if obligation.kind == "implies":
        return f"{subject} without {target}"
    if obligation.kind == "mutant":
        return f"Mutant {subject} is caught"
    return f"{subject}: {target.replace('-', ' ')}"


def picture(drawn: Figure, label: str, caption: Content = None) -> Markup:
    """It shrinks a little to fit, and then scrolls, so that its labels can still be read."""
    sized = tag("div", inline(drawn, label), style=f"min-width:{drawn.width * 0.7:.0f}px")
    notes = [tag("p.quiet", note) for note in drawn.notes]
    return tag("figure.picture", caption and tag("figcaption", caption), tag("div.scroll", sized), notes)


def _index(site: Site) -> str:
    def card(exhibit: Exhibit) -> Markup:
        image = tag("img", src=site.root + exhibit.diagram, alt=exhibit.witness.sentence, loading="lazy")
        return tag("article", tag("h3", site.link(exhibit.path("html"), title(site, exhibit))), image)

    groups: dict[Kind, list[Exhibit]] = {}
    for exhibit in site.exhibits:
        groups.setdefault(exhibit.results[0].obligation.kind, []).append(exhibit)
    return site.page(
        "Witnesses",
        tag("h1", "Witnesses"),
        tag("p", f"This run found {len(site.exhibits)} that differ."),
        (
            section(kind, tag("p", KINDS[kind]), tag("div.cards", map(card, own)))
            for kind, own in groups.items()
        ),
    )


def _context(site: Site, exhibit: Exhibit) -> Content:
    """Many cells lead to one page, so it names the row of each."""
    first = exhibit.results[0].obligation
    admitting = {each.obligation.subject for each in exhibit.results if each.obligation.kind in CELL_KINDS}
    rows = [site.link(site.machine_pages[row], row) for row in site.report.plan.rows if row in admitting]
    told = first.kind in (*CELL_KINDS, "strict", "inhabited") or exhibit.witness.sentence in first.claim
    return [
        None if told else tag("p.quiet", "The claim: ", with_code(first.claim)),
        tag("p.quiet", "This run was found on ", separated(rows), ".") if rows else None,
    ]


def _page(site: Site, exhibit: Exhibit) -> str:
    witness, heading = exhibit.witness, title(site, exhibit)
    others = exhibit.results[1:]
    return site.page(
        heading,
        tag("h1", heading),
        tag("p.story", with_code(witness.sentence)),
        _context(site, exhibit),
        tag("div.run", _pictures(site, exhibit), _stepper(witness)),
        _reason(site, witness.refusal) if witness.refusal else None,
        section("The history", _history(witness.history)) if witness.history else None,
        section(
            "Where it comes from",
            listing(site, exhibit.results[:1], linked=False),
            tag("p", _links(site, exhibit)),
            _also(site, exhibit) if others else None,
        ),
    )


def _pictures(site: Site, exhibit: Exhibit) -> Content:
    witness, refusal = exhibit.witness, exhibit.witness.refusal
    drawn = figure(witness)
    if refusal is None or not witness.frames:
        return picture(drawn, witness.sentence) if drawn.body else None
    lower = exhibit.results[0].obligation.subject
    stopped = f"{refusal.verb} step {refusal.frame}"
    return tag(
        "div.pair" if drawn.width <= 800 else "div",
        picture(drawn, witness.sentence, [_machine(site, lower), " allows every step"]),
        picture(
            refused(witness.frames[: refusal.frame + 1], refusal.verb),
            f"{refusal.machine} {stopped}",
            [_machine(site, refusal.machine), f", given the same schedule, {stopped}"],
        ),
    )


def _machine(site: Site, name: str) -> Markup:
    return tag("b", site.link(site.machine_pages.get(name), name))


def _stepper(witness: Witness) -> Content:
    if not 1 < len(witness.frames) <= MOST_STEPS:
        return None
    controls = tag(
        "p.controls",
        tag("button", "← Back", data_move=-1),
        tag("button", "Next →", data_move=1),
        tag("output", aria_live="polite"),
        tag("span.quiet", "Keys: ", separated((tag("kbd", key) for key in ("←", "→", "Home", "End")), " ")),
        hidden="",
    )
    steps = [
        tag("li", tag("button", frame.text, _aside(witness, index)))
        for index, frame in enumerate(witness.frames)
    ]
    return join(
        controls, tag("div.stepper", tag("ol.steps", steps, start=0), tag("div", states(witness.frames)))
    )


def _aside(witness: Witness, index: int) -> Content:
    if witness.refusal and witness.refusal.frame == index:
        return tag("span.bad", f" ✕ {witness.refusal.machine} {witness.refusal.verb} this step.")
    if witness.loop is not None and index == len(witness.frames) - 1:
        return tag("span.bad", f" ↻ Then back to the state after step {witness.loop}, for ever.")
    return None


def _reason(site: Site, refusal: Refusal) -> Markup:
    guards = [
        each for each in code.guards(site.report.plan, refusal.machine) if each.__name__ == refusal.guard
    ]
    name, at = tag("code", refusal.guard), f" at step {refusal.frame}."
    refuses = refusal.verb == "refuses"
    return section(
        f"Why {refusal.machine} {'refuses' if refuses else 'flags it'}",
        tag("p", "Its guard ", name, " does not hold", at) if refuses else tag("p", name, " marks it", at),
        code.python(*guards) if guards else tag("p", refusal.reason),
    )


def _history(history: History) -> Markup:
    blank = Operation("", "", -1, -1)
    used = [
        f for f in Operation.__struct_fields__ if any(getattr(op, f) != getattr(blank, f) for op in history)
    ]
    return table(used, ([plain(getattr(op, field)) for field in used] for op in history), "records")


def _links(site: Site, exhibit: Exhibit) -> Markup:
    name = exhibit.witness.anomaly or ""
    links = [
        site.link(site.anomaly_pages[name], f"Definition of {name}") if name in site.anomaly_pages else None,
        site.link(exhibit.diagram, "Diagram (SVG)"),
        exhibit.trace and [site.link(exhibit.trace, "Trace"), " for ", tag("code", "latticework check")],
        [site.link(exhibit.path(ITF), "ITF"), " for Quint and Apalache"] if exhibit.witness.frames else None,
    ]
    return separated(filter(None, links), " · ")


def _also(site: Site, exhibit: Exhibit) -> Markup:
    others = exhibit.results[1:]
    rows = ([tag("code", each.obligation.id), verdict(each.outcome), scope(each.outcome)] for each in others)
    return tag(
        "details",
        tag("summary", f"The same witness serves {count(len(others), 'more obligation')}"),
        table(["Obligation", "Verdict", "Bounds"], rows),
    )
