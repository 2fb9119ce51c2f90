"""What a model is, what is promised and what is assumed, taken from the model's own text."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterable

from latticework.drawing.markup import Content, separated, table, tag, with_code
from latticework.gallery.headings import statement
from latticework.gallery.results import KINDS
from latticework.gallery.site import Site
from latticework.models.machine import Action, Machine
from latticework.proofs.claims.liveness import LeadsTo
from latticework.proofs.obligation import Result
from latticework.proofs.subjects.rows import ASSUMED
from latticework.spec import sentence

_ASSUMED = "Assumed: "
_PROMISES = ("invariant", "lemma", "prevents", "progress", "refines")
# What one result says of a claim, in the order in which it outweighs the others.
_STANDING = {
    "refuted": "Refuted.",
    "unknown": "Not shown.",
    "proved": "Proved at any size.",
    "exhausted": "Holds within the bounds: {}.",
    "sampled": "Held in every case tried: {}.",
}


def machine_of(site: Site, name: str) -> Machine | None:
    found = site.report.plan.rows.get(name) or next(iter(site.models.get(name, ())), None)
    return found.machine if found else None


def summary(site: Site, name: str) -> str:
    return description(site, name)[0]


def description(site: Site, name: str) -> list[str]:
    return [each for each in _paragraphs(site, name) if not each.startswith(_ASSUMED)] or [""]


def _paragraphs(site: Site, name: str) -> list[str]:
    """Its `about`, or else the docstring of the file that defines its state. A user's level has neither."""
    row, machine = site.report.plan.rows.get(name), machine_of(site, name)
    text = next((each.about for each in site.models.get(name, ()) if each.about), "")
    if row and not row.is_built_in:
        own = f"A runtime: {row.summary}." if row.is_runtime else f"A level that {row.summary}."
        text = f"{inspect.cleandoc(text) or own}\n\n{ASSUMED}"
    elif machine and not text:
        text = getattr(sys.modules.get(type(machine.initial).__module__), "__doc__", None) or ""
    return sentence.paragraphs(text)


def promises(site: Site, name: str, besides: Iterable[Result] = ()) -> Content:
    """Each claim once, however many engines decided it, and at however many sizes."""
    own, told = site.about(name), {each.obligation.id for each in besides}
    claims: dict[tuple[str, str], list[Result]] = {}
    # That real code follows the model means little until the reader knows what the model promises.
    for kind in dict.fromkeys((*_PROMISES, *KINDS)):
        for each in (each for each in own if each.obligation.kind == kind):
            is_promise = kind in _PROMISES or not each.outcome.ok
            if is_promise and each.outcome.verdict in _STANDING and each.obligation.id not in told:
                claims.setdefault((statement(site, each.obligation), each.obligation.object), []).append(each)
    said: dict[str, list[Result]] = {}
    for (words, _), results in claims.items():
        decisive = min(results, key=lambda each: list(_STANDING).index(each.outcome.verdict))
        said.setdefault(words, []).append(decisive)
    entries = [tag("li", with_code(words), [_standing(site, each) for each in said[words]]) for words in said]
    return tag("ul.promises", entries) if entries else None


def _standing(site: Site, result: Result) -> Content:
    outcome, exhibit = result.outcome, site.exhibit(result)
    how = _STANDING[outcome.verdict].format(outcome.reach or "see the evidence")
    see = [" ", site.link(exhibit.page, "See it.")] if exhibit else None
    return " ", tag("small", tag("span.good" if outcome.ok else "span.bad", how), see)


def assumptions(site: Site, name: str) -> Content:
    models, machine = site.models.get(name, ()), machine_of(site, name)
    guards = (guard for action in (machine.actions if machine else ()) for guard in action.guards)
    marked = (*_paragraphs(site, name), *map(sentence.summary, guards))
    own = (each.removeprefix(_ASSUMED) for each in marked if each.startswith(_ASSUMED))
    said = [each[:1].upper() + each[1:] for each in own]
    # One that differs between the models of a name gives their sizes, which stand beside each promise.
    shared = {each.assumes for each in models}
    said += shared if len(shared) == 1 else ()
    for model in models:
        fair = (f"`{f.__name__}`" for each in model.claims if isinstance(each, LeadsTo) for f in each.fair)
        if names := ", ".join(dict.fromkeys(fair)):
            said.append(f"For progress, no step of {names} is put off for ever.")
        for each in model.driver.assumed if model.driver else ():
            said.append(
                f"The real code is tried only where `{each.__name__}` holds. {sentence.summary(each)}"
            )
    said.append("Each of its steps is atomic, and nothing else changes the state.")
    return tag("ul", (tag("li", with_code(each)) for each in dict.fromkeys(filter(None, said))))


def steps(machine: Machine) -> Content:
    return table(["Action", "What happens", "Only if"], map(_step, machine.actions), "prose")


def _step(action: Action) -> list[Content]:
    told = re.sub(r"{(\w+)}", r"`\1`", re.sub(r"\[(.*?)]", r"\1", sentence.summary(action.update)))
    guards = (with_code(sentence.summary(each) or f"`{each.__name__}`") for each in action.guards)
    return [tag("code", action.name), with_code(told), separated(guards, " ")]


def glossary(machine: Machine | None) -> Content:
    """Each field of the state that has a comment at the end of its line."""
    kinds = reversed(type(machine.initial).__mro__) if machine else ()
    meanings = {name: said for kind in kinds for name, said in _comments(kind)}
    entries = [(tag("dt", tag("code", name)), tag("dd", with_code(said))) for name, said in meanings.items()]
    return tag("dl.terms", entries) if entries else None


def _comments(kind: type) -> Iterable[tuple[str, str]]:
    try:
        source = textwrap.dedent(inspect.getsource(kind))
    except (OSError, TypeError):  # a base class that is not written in Python
        return
    lines = source.encode().splitlines()  # as `ast` counts columns in bytes
    for node in ast.parse(source).body[0].body:  # type: ignore[attr-defined]
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name) and node.end_lineno:
            comment = lines[node.end_lineno - 1][node.end_col_offset :].decode().strip(" #")
            if comment and not comment.startswith(("type:", "noqa")):
                yield node.target.id, comment
