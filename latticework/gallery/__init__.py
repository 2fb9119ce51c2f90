"""Turns the report of a run into a static site. The same report always gives the same bytes."""

from pathlib import Path

from latticework.gallery import anomaly, counterexample, evidence, folder, index, lattices, readme
from latticework.gallery.graph import drawn
from latticework.gallery.site import Site, assets
from latticework.proofs.report import Report


def write(report: Report, out: Path) -> dict[str, tuple[str | None, str | None]]:
    """Write the gallery. Returns the trace and the diagram of each obligation, as paths under `out`."""
    site = Site.of(report)
    graphs = [drawn(graph, folder.read(out / graph.diagram)) for graph in lattices.graphs(site)]
    files = {
        **assets(),
        **{path: text for graph in graphs for path, text in graph.files().items()},
        **index.files(site, graphs),
        **readme.files(site, graphs),
        **counterexample.files(site.below),
        **anomaly.files(site.below),
        **evidence.files(site.below),
    }
    folder.update(out, files, prune=report.complete)
    shown = {result.obligation.id: site.exhibit(result) for result in report.results}
    return {name: (each.trace, each.diagram) if each else (None, None) for name, each in shown.items()}
