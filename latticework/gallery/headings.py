"""Claims in words: the heading of a witness's page, which is also the text of a link to it."""

from latticework.drawing.markup import Content, with_code
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.site import Site
from latticework.proofs.obligation import Obligation


def heading(site: Site, exhibit: Exhibit) -> str:
    """The claim, with the name of the anomaly if the witness has one."""
    obligation, outcome, witness = exhibit.obligation, exhibit.results[0].outcome, exhibit.witness
    kind, subject, target = obligation.kind, obligation.subject, obligation.object
    anomaly = site.titled(witness.anomaly) if witness.anomaly else ""
    said, having = (
        statement(site, obligation).removesuffix("."),
        f". This history has {anomaly}" * bool(anomaly),
    )
    if not outcome.ok:
        verdict = "Refuted" if outcome.verdict == "refuted" else "Not shown"
        return f"{verdict}{'' if subject in said else f' on {subject}'}: {said}{having}"
    if kind == "strict":
        verb = "flags" if witness.refusal and witness.refusal.verb != "refuses" else "refuses"
        return f"Why {target} is stronger than {subject}: it {verb} {anomaly or 'this run'}"
    if kind == "implies":
        return f"{site.titled(subject)} without {site.titled(target)}"
    if kind == "mutant":
        return f"Mutant {subject} is caught: {obligation.bug}{having}"
    if target == witness.anomaly:
        return f"{subject} admits {anomaly}"
    return f"{'' if subject in said else f'{subject}: '}{said}{having}"


def link(site: Site, exhibit: Exhibit) -> Content:
    return site.link(exhibit.page, with_code(heading(site, exhibit)))


def statement(site: Site, obligation: Obligation) -> str:
    """Its claim, less the scope and the assumptions, which a page gives apart."""
    said = obligation.claim
    for model in site.models.get(obligation.subject, ()):
        said = said.removesuffix(model.assumes).strip()
    return said.replace(", at any size.", ".")
