"""Turns the report of a run into a static site. The same report always gives the same bytes.

index.html            failures first, then the levels, the matrix, the anomalies and the other models
README.md             the matrix and the pictures, for a code host; left alone once it has been edited
witnesses/NAME.html   one claim and its witness; `#step-3` opens it at that step
witnesses/NAME.*      the diagram (.svg), the trace (.jsonl) and the states (.itf.json). Claims with the
                      same witness share those of the first, and `verify --json` says which
machines/, anomalies/, obligations/   a page for each machine, anomaly and kind of obligation
lattice, cube, redrawn, implications  the graphs, as .svg and .dot; `redrawn` comes with a user's anomaly
"""

from pathlib import Path
from typing import get_args

from latticework.gallery import anomaly, counterexample, evidence, index, lattices, readme
from latticework.gallery.site import Site, assets
from latticework.output.folder import Folder
from latticework.proofs.obligation import Kind
from latticework.proofs.report import Report

_GRAPHS = ("lattice", "cube", "redrawn", "redrawn-[0-9]*", "implications")
# The README is not among these, as the gallery does without it where the folder has one of its own.
FILES = (
    "index.html",
    "gallery.css",
    "gallery.js",
    *(f"{name}.{suffix}" for name in _GRAPHS for suffix in ("svg", "dot")),
    *(f"{part}/*.html" for part in ("machines", "anomalies", "obligations")),
    "witnesses/index.html",
    *(f"witnesses/{kind}-*" for kind in get_args(Kind)),
)


def write(report: Report, out: Path) -> dict[str, tuple[str | None, str | None]]:
    """Write the gallery. Returns the trace and the diagram of each obligation, as paths under `out`."""
    site, folder = Site.of(report), Folder(out, FILES)
    graphs = list(lattices.graphs(site))
    files = {
        **assets(),
        **dict(lattices.files(graphs)),
        **index.files(site, graphs),
        **(readme.files(site, graphs) if folder.is_free(readme.README) else {}),
        **counterexample.files(site.below),
        **anomaly.files(site.below),
        **evidence.files(site.below),
    }
    folder.update(files)
    shown = {result.obligation.id: site.exhibit(result) for result in report.results}
    return {name: (each.trace, each.diagram) if each else (None, None) for name, each in shown.items()}
