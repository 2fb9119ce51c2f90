"""The files of each witness: its trace, its diagram, its states, and a page for each claim that it serves."""

import json
from dataclasses import replace

from latticework.drawing.markup import Content, Markup, separated, table, tag, with_code
from latticework.drawing.steps import plain
from latticework.drawing.svg import picture
from latticework.drawing.timeline import figure, has_lanes, refused, timeline
from latticework.gallery import code, headings, model, stepper
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.results import KINDS, listing
from latticework.gallery.site import WITNESSES, Site, section
from latticework.gallery.surprises import explained
from latticework.output.traces import as_trace
from latticework.proofs import itf
from latticework.proofs.obligation import Kind
from latticework.proofs.witness import Refusal
from latticework.spec.operation import History, Operation

NOTATION = (
    "Each agent has a lane, and a bar joins an operation's read to its commit. `c1 = x` is a read of the "
    "cell c1, and `c1 ← x` a write. Red marks what went wrong."
)


def files(site: Site) -> dict[str, str]:
    written = {WITNESSES: _index(site), **{each.page: _page(site, each) for each in site.exhibits}}
    for exhibit in _distinct(site):
        witness = exhibit.witness
        written[exhibit.diagram] = timeline(replace(witness, anomaly=site.titled(witness.anomaly or "")))
        if exhibit.trace:
            written[exhibit.trace] = as_trace(witness.history)
        if exhibit.itf:
            written[exhibit.itf] = json.dumps(itf.of_witness(witness), separators=(",", ":")) + "\n"
    return written


def _distinct(site: Site) -> list[Exhibit]:
    return [each for each in site.exhibits if each.lender == each.name]


def _index(site: Site) -> str:
    def card(exhibit: Exhibit) -> Markup:
        image = tag("img", src=site.root + exhibit.diagram, alt=exhibit.witness.sentence, loading="lazy")
        return tag("article", tag("h3", headings.link(site, exhibit)), image)

    groups: dict[Kind, list[Exhibit]] = {}
    for exhibit in _distinct(site):
        groups.setdefault(exhibit.obligation.kind, []).append(exhibit)
    return site.page(
        "Witnesses",
        tag("h1", "Witnesses"),
        tag(
            "p.story",
            "A witness is an example that an engine found, to show that something can happen. "
            f"This run found {len(_distinct(site))} that differ, and one may serve many claims.",
        ),
        (
            section(kind, tag("p", KINDS[kind]), tag("div.cards", map(card, own)))
            for kind, own in groups.items()
        ),
    )


def _page(site: Site, exhibit: Exhibit) -> str:
    witness, heading = exhibit.witness, headings.heading(site, exhibit)
    obligation, refusal = exhibit.obligation, _refusal(exhibit)
    subject = (obligation.catcher or obligation).subject
    needs_words = witness.frames and subject not in site.report.plan.rows and not witness.anomaly
    words = model.glossary(model.machine_of(site, subject)) if needs_words else None
    # In a lock step the real code and its model have one name, and it is the model that refuses.
    refuser = replace(refusal, machine="Its model") if refusal and obligation.kind != "strict" else refusal
    top = [
        tag("h1.claim", with_code(heading)),
        _mutant(site, exhibit),
        None
        if witness.sentence.removesuffix(".") in heading
        else tag("p.story", with_code(witness.sentence)),
        explained(site, obligation.object, obligation.subject) if obligation.kind == "admits" else None,
        _context(site, exhibit),
        _pictures(site, exhibit),
    ]
    return site.page(
        heading.replace("`", ""),
        tag("div.run", top, stepper.stepper(replace(witness, refusal=refuser), _point(site, exhibit))),
        tag("p.quiet", with_code(NOTATION)) if witness.history and not _is_only_steps(exhibit) else None,
        section("What its state means", words) if words else None,
        _reason(site, refusal) if refusal else None,
        section("The history", _history(witness.history)) if witness.history else None,
        section(
            "Where it comes from",
            listing(site, exhibit.results, linked=False),
            tag("p", _links(site, exhibit)),
        ),
    )


def _refusal(exhibit: Exhibit) -> Refusal | None:
    """A lock step also tries steps that both sides refuse, and those are not what went wrong."""
    refusal, last = exhibit.witness.refusal, len(exhibit.witness.frames) - 1
    return refusal if refusal and (exhibit.obligation.kind == "strict" or refusal.frame == last) else None


def _point(site: Site, exhibit: Exhibit) -> Markup:
    """What is said at the step that the witness is about."""
    witness, is_ok = exhibit.witness, exhibit.results[0].outcome.ok
    if witness.anomaly:
        return tag("span.bad", f"✕ Here is {site.titled(witness.anomaly)}. ", with_code(witness.sentence))
    if is_ok and exhibit.obligation.kind != "mutant":
        return tag("span.point", "◆ Here it is. ", with_code(witness.sentence))
    return tag("span.bad", "✕ Here it goes wrong. ", with_code(witness.sentence))


def _mutant(site: Site, exhibit: Exhibit) -> Content:
    obligation = exhibit.obligation
    if obligation.catcher is None:
        return None
    broken = headings.statement(site, obligation.catcher)
    return tag(
        "p", "This bug was put in on purpose. ", tag("b", "The claim that it breaks: "), with_code(broken)
    )


def _context(site: Site, exhibit: Exhibit) -> Content:
    """What the words of the heading mean: the machine, and the anomaly."""
    obligation, name = exhibit.obligation, exhibit.witness.anomaly or ""
    subject = (obligation.catcher or obligation).subject
    machine = obligation.object if obligation.kind == "strict" else subject
    glosses = []
    if machine in site.machine_pages:
        glosses.append((site.machine_pages[machine], machine, model.summary(site, machine)))
    if name in site.anomaly_pages:
        glosses.append((site.anomaly_pages[name], name, site.gloss(name)))
    return [
        tag("p.quiet.gloss", site.link(path, word), ": ", with_code(said)) for path, word, said in glosses
    ]


def _is_only_steps(exhibit: Exhibit) -> bool:
    """Then its diagram has just what the list of steps and the state beside it show."""
    return stepper.can_step(exhibit.witness) and not has_lanes(exhibit.witness)


def _pictures(site: Site, exhibit: Exhibit) -> Content:
    witness, refusal = exhibit.witness, exhibit.witness.refusal
    drawn = figure(witness)
    if not drawn.body or _is_only_steps(exhibit):
        return None
    if refusal is None or exhibit.obligation.kind != "strict":
        return picture(drawn, witness.sentence)
    stopped = f"{refusal.verb} step {refusal.frame}"
    return tag(
        "div.pair" if drawn.width <= 800 else "div",
        picture(drawn, witness.sentence, [_machine(site, exhibit.obligation.subject), " allows every step"]),
        picture(
            refused(witness.frames[: refusal.frame + 1], refusal.verb),
            f"{refusal.machine} {stopped}",
            [_machine(site, refusal.machine), f", given the same schedule, {stopped}"],
        ),
    )


def _machine(site: Site, name: str) -> Markup:
    return tag("b", site.link(site.machine_pages.get(name), name))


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
    links = [
        site.link(exhibit.diagram, "Diagram (SVG)"),
        exhibit.trace and [site.link(exhibit.trace, "Trace"), " for ", tag("code", "latticework check")],
        exhibit.itf and [site.link(exhibit.itf, "ITF"), " for Quint and Apalache"],
    ]
    return separated(filter(None, links), " · ")
