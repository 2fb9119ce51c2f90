"""The head of a model's page: what it is, what is promised and what is assumed, from the model's own text."""

import inspect
import re
import sys

from latticework.drawing.markup import Content, separated, table, tag, with_code
from latticework.gallery import code
from latticework.gallery.results import scope
from latticework.gallery.site import Site, section
from latticework.models.machine import Action
from latticework.proofs.claims.liveness import LeadsTo
from latticework.proofs.model import Model
from latticework.proofs.obligation import Result
from latticework.spec.sentence import summary

_PROMISES = ("invariant", "lemma", "prevents", "progress", "refines")
# What one result says of a claim, in the order in which it outweighs the others.
_STANDING = ("refuted", "unknown", "proved", "exhausted", "sampled")


def paragraphs(model: Model) -> list[str]:
    """The docstring of the file that declares it, or else of the one that defines its state."""
    text = model.about or sys.modules[type(model.machine.initial).__module__].__doc__ or ""
    return [" ".join(each.split()) for each in inspect.cleandoc(text).split("\n\n")]


def head(site: Site, model: Model) -> Content:
    first, *rest = paragraphs(model)
    generated = model.tla.texts.values() if model.origin and model.tla else ()
    return [
        tag("p.story", with_code(first)) if first else None,
        (tag("p", with_code(each)) for each in rest),
        section("What is promised", promises(site, model) or tag("p.quiet", "This run checked no promise.")),
        section("What is assumed", tag("ul", (tag("li", with_code(each)) for each in _assumed(model)))),
        section(
            "Its steps",
            table(["Action", "What happens", "Only if"], map(_step, model.machine.actions)),
        ),
        (tag("details", tag("summary", "The generated TLA+"), code.tla(text)) for text in generated),
    ]


def promises(site: Site, model: Model) -> Content:
    """Each claim once, however many engines decided it."""
    claims: dict[tuple[str, str], list[Result]] = {}
    for each in site.report.results:
        if each.obligation.subject == model.name and (
            each.obligation.kind in _PROMISES or not each.outcome.ok
        ):
            if each.outcome.verdict in _STANDING:
                claims.setdefault((each.obligation.kind, each.obligation.object), []).append(each)
    return (
        tag("ul", (_promise(site, model, results) for _, results in sorted(claims.items())))
        if claims
        else None
    )


def _promise(site: Site, model: Model, results: list[Result]) -> Content:
    result = min(results, key=lambda each: _STANDING.index(each.outcome.verdict))
    outcome, exhibit = result.outcome, site.exhibit(result)
    sentence = result.obligation.claim.removesuffix(model.assumes).strip().replace(", at any size.", ".")
    how = {"refuted": "Refuted.", "unknown": "Not shown.", "proved": "Proved at any size."}.get(
        outcome.verdict
    )
    standing = tag(
        "span.good" if outcome.ok else "span.bad", how or f"{outcome.verdict.capitalize()}: {scope(outcome)}."
    )
    return tag(
        "li",
        with_code(sentence),
        " ",
        standing,
        [" ", site.link(exhibit.path("html"), "See it.")] if exhibit else None,
    )


def _assumed(model: Model) -> list[str]:
    fair = dict.fromkeys(
        f"`{f.__name__}`" for each in model.claims if isinstance(each, LeadsTo) for f in each.fair
    )
    kept = model.driver.assumed if model.driver else ()
    said = [
        "Each step below is atomic, and nothing else changes the state.",
        model.assumes,
        f"For progress, no step of {', '.join(fair)} is put off for ever." if fair else "",
        *(f"The real code is not tried where `{each.__name__}` is false. {summary(each)}" for each in kept),
    ]
    return list(filter(None, said))


def _step(action: Action) -> list[Content]:
    told = re.sub(r"{(\w+)}", r"`\1`", re.sub(r"\[(.*?)]", r"\1", summary(action.update)))
    guards = (with_code(summary(each) or f"`{each.__name__}`") for each in action.guards)
    return [tag("code", action.name), with_code(told), separated(guards, " ")]
