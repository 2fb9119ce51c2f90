"""The gallery for a code host, which shows Markdown and pictures but not HTML."""

import re
from collections.abc import Iterator, Sequence

from latticework.drawing.graph import Graph
from latticework.drawing.text import printable
from latticework.gallery.anomaly import example
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.headings import heading
from latticework.gallery.index import INTRODUCTION, TERMS, TITLE, strict, tally
from latticework.gallery.matrix import LEGEND, entry
from latticework.gallery.model import summary
from latticework.gallery.site import Site
from latticework.gallery.surprises import surprises
from latticework.output.destinations import PARTIAL

README = "README.md"
SIGNATURE = "<!-- Written by `latticework verify`. If it is edited, it is no longer kept up to date. -->"


def files(site: Site, graphs: Sequence[Graph]) -> dict[str, str]:
    return {README: "\n\n".join(_blocks(site, graphs)) + "\n"}


def _blocks(site: Site, graphs: Sequence[Graph]) -> Iterator[str]:
    yield SIGNATURE
    yield f"# {'Your models' if site.is_about_own_models else TITLE}"
    if not site.report.complete:
        yield f"**{PARTIAL}**"
    yield f"{tally(site)} Open `index.html` in a browser for the evidence, and to step through each run."
    if site.is_about_own_models:
        for exhibit in site.exhibits:
            yield f"## {_prose(heading(site, exhibit))}"
            yield from _shown(exhibit)
        return
    chain, *more = (f"![{_text(each.title)}]({each.name}.svg)" for each in graphs)
    yield INTRODUCTION
    yield "\n".join(f"- **{word}:** {meaning}" for word, meaning in TERMS.items())
    yield chain
    yield "\n".join(f"- **{_text(row)}:** {_prose(summary(site, row))}" for row in site.report.plan.rows)
    yield from _matrix(site)
    steps = strict(site)
    for exhibit in steps:
        yield f"## {_text(heading(site, exhibit))}"
        yield from _shown(exhibit)
    yield "## The lattice"
    yield from more
    for anomaly in site.anomalies:
        if (found := example(site, anomaly.name)) and found.lender not in [step.lender for step in steps]:
            yield f"## {_text(site.titled(anomaly.name))}"
            yield from filter(None, [_prose(site.gloss(anomaly.name))])
            yield from _shown(found)


def _shown(exhibit: Exhibit) -> Iterator[str]:
    yield f"![{_text(exhibit.witness.sentence)}]({exhibit.diagram})"
    if exhibit.trace:
        yield f"Trace: [{exhibit.trace}]({exhibit.trace})"


def _matrix(site: Site) -> Iterator[str]:
    """An anomaly to a row, as a code host gives a table little width."""
    matrix = site.report.matrix
    names = [name for name in site.anomaly_pages if any(name in row for row in matrix.values())]
    rows = [
        ["", *map(_text, matrix)],
        ["---", *[":-:"] * len(matrix)],
        *([_text(name), *(_entry(site, row, name) for row in matrix)] for name in names),
    ]
    if matrix:
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
        yield " ".join(f"{sign} {word}: {meaning}." for sign, word, meaning in LEGEND.values())
    found = (entry(site, row, name) for row in matrix for name in names)
    yield from (f"{_text(each.claim)}." for each in found if each and each.style == "bounded")
    notes = {note: name for name in names for row in matrix for note in surprises(site, name, row)}
    if notes:
        yield "\n".join(f"- **{_text(name)}:** {_prose(note)}" for note, name in notes.items())


def _entry(site: Site, row: str, anomaly: str) -> str:
    found, exhibit = entry(site, row, anomaly), site.exhibit(*site.evidence(row, anomaly))
    sign = LEGEND[found.style][0] if found else ""
    return f"[{sign}]({exhibit.diagram})" if exhibit else sign


def _prose(words: str) -> str:
    return _text(words.replace("`", ""))


def _text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#!~$]", r"\\\g<0>", printable(words))
