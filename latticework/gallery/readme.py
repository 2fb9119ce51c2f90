"""The gallery for a code host, which shows Markdown and pictures but not HTML."""

import re
from collections.abc import Iterator, Sequence

from latticework.drawing.graph import Graph
from latticework.drawing.text import printable
from latticework.gallery.anomaly import example, gloss
from latticework.gallery.counterexample import title
from latticework.gallery.exhibits import Exhibit
from latticework.gallery.index import INTRODUCTION, TITLE, strict, tally
from latticework.gallery.matrix import LEGEND, cell
from latticework.gallery.site import Site, titled
from latticework.output.destinations import PARTIAL

README = "README.md"
SIGNATURE = "<!-- Written by `latticework verify`. If it is edited, it is no longer kept up to date. -->"


def files(site: Site, graphs: Sequence[Graph]) -> dict[str, str]:
    return {README: "\n\n".join(_blocks(site, graphs)) + "\n"}


def _blocks(site: Site, graphs: Sequence[Graph]) -> Iterator[str]:
    chain, *more = (f"![{_text(each.title)}]({each.name}.svg)" for each in graphs)
    yield SIGNATURE
    yield f"# {TITLE}"
    if not site.report.complete:
        yield f"**{PARTIAL}**"
    yield INTRODUCTION
    yield f"{tally(site)} Open `index.html` in a browser for the evidence, and to step through each run."
    yield chain
    yield from _matrix(site)
    steps = strict(site)
    for exhibit in steps:
        yield f"## {_text(title(site, exhibit))}"
        yield from _shown(exhibit)
    yield "## The lattice"
    yield from more
    for anomaly in site.anomalies:
        if (found := example(site, anomaly.name)) and found.name not in [step.name for step in steps]:
            yield f"## {_text(titled(anomaly))}"
            yield from filter(None, [_text(gloss(anomaly))])
            yield from _shown(found)


def _shown(exhibit: Exhibit) -> Iterator[str]:
    yield f"![{_text(exhibit.witness.sentence)}]({exhibit.diagram})"
    if exhibit.trace:
        yield f"Trace: [{exhibit.trace}]({exhibit.trace})"


def _matrix(site: Site) -> Iterator[str]:
    """An anomaly to a row, as a code host gives a table little width."""
    matrix = site.report.matrix
    names = [name for name in site.anomaly_pages if any(name in cells for cells in matrix.values())]
    rows = [
        ["", *map(_text, matrix)],
        ["---", *[":-:"] * len(matrix)],
        *([_text(name), *(_cell(site, row, name) for row in matrix)] for name in names),
    ]
    if matrix:
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
        yield " ".join(f"{sign} {word}: {meaning}." for sign, word, meaning in LEGEND.values())
    found = (cell(site, row, name) for row in matrix for name in names)
    yield from (f"{_text(each.hint)}." for each in found if each and each.style == "bounded")


def _cell(site: Site, row: str, anomaly: str) -> str:
    found, exhibit = cell(site, row, anomaly), site.exhibit(*site.evidence(row, anomaly))
    sign = LEGEND[found.style][0] if found else ""
    return f"[{sign}]({exhibit.diagram})" if exhibit else sign


def _text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#!~$]", r"\\\g<0>", printable(words))
