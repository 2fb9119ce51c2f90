"""Results in words: what a verdict means, its scope, and a list of obligations."""

import shlex
from collections.abc import Iterable

from latticework.drawing.markup import Content, Markup, separated, tag, with_code
from latticework.gallery.site import Site
from latticework.proofs.obligation import Kind, Outcome, Result, Verdict

VERDICTS: dict[Verdict, str] = {
    "proved": "holds at any size",
    "exhausted": "holds for everything within the stated bounds",
    "sampled": "held in every case tried",
    "witnessed": "an engine found an example",
    "refuted": "the claim is false",
    "unknown": "the engine did not finish or did not run, or its search shows nothing",
}

KINDS: dict[Kind, str] = {
    "prevents": "A machine never produces the anomaly.",
    "admits": "A machine can produce the anomaly.",
    "strict": "A level refuses a run that the level below it allows.",
    "includes": "A level allows every run of the level above it.",
    "inhabited": "An anomaly can happen at all, or an invariant says something.",
    "progress": "A machine still does work, so it is not safe by doing nothing.",
    "refines": "A runtime or protocol does only what its machine allows.",
    "sound": "A detector reports only what the definition yields.",
    "complete": "A detector misses nothing that the definition yields.",
    "implies": "Whether one anomaly always comes with another.",
    "agrees": "Independent engines and texts give the same answer.",
    "mutant": "A bug put in on purpose is caught.",
    "lemma": "Further results.",
    "invariant": "Something is true of every state that a model can reach.",
}


def verdict(outcome: Outcome) -> Markup:
    sign = "✓" if outcome.ok else "✕" if outcome.verdict == "refuted" else "?"
    style = "good" if outcome.ok else "bad"
    return tag(f"span.{style}", f"{sign} {outcome.verdict}", title=VERDICTS[outcome.verdict])


def scope(outcome: Outcome) -> str:
    return "any size" if outcome.verdict == "proved" else outcome.reach


def listing(site: Site, results: Iterable[Result], linked: bool = True) -> Markup:
    return tag("ul.results", (_entry(site, result, linked) for result in results))


def _entry(site: Site, result: Result, linked: bool) -> Markup:
    obligation, outcome, exhibit = result.obligation, result.outcome, site.exhibit(result) if linked else None
    small = [tag("code", obligation.id), scope(outcome)]
    only = f"--only {shlex.quote(obligation.id)}"
    return tag(
        "li",
        tag("div", verdict(outcome), tag("br"), obligation.engine),
        tag(
            "div",
            tag(
                "p",
                with_code(obligation.claim),
                [" ", site.link(exhibit.page, "See it.")] if exhibit else None,
            ),
            _detail(outcome.detail),
            tag("pre", outcome.paste, tabindex=0) if outcome.paste else None,
            tag("p.quiet", separated(filter(None, small), " · ")),
            None
            if outcome.ok
            else tag("p.detail", "To run it alone, add ", tag("code", only), " to the command."),
        ),
    )


def _detail(detail: str) -> Content:
    """What follows the first line is a state or a traceback, and is folded away."""
    first, _, rest = detail.partition("\n")
    if rest:
        return tag("details.detail", tag("summary", with_code(first)), tag("pre", rest))
    return tag("p.detail", with_code(first)) if first else None
