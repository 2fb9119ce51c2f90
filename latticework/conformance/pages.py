"""A conformance report as a folder of files, and as JSON in the shape of `verify`'s."""

from collections.abc import Iterator, Mapping
from typing import Any

from latticework.conformance import words
from latticework.conformance.faults import DUTIES
from latticework.conformance.report import Findings
from latticework.conformance.sampling import BOUNDS
from latticework.drawing.markup import Markup, join, table, tag, with_code
from latticework.drawing.page import page
from latticework.drawing.svg import picture
from latticework.drawing.timeline import figure, timeline
from latticework.output.traces import as_trace
from latticework.proofs.obligation import Engine
from latticework.proofs.report import JSON_VERSION
from latticework.spec.catalogue import Catalogue

Files = Mapping[str, tuple[str, str]]  # the trace and the diagram of each sighting that has a history
TESTS = "test_conform.py"
STYLES = {"prevents": "good", "admits": "bad"}


def names(catalogue: Catalogue) -> list[str]:
    """Every file that a report may have."""
    sightings = (*catalogue.anomalies, *DUTIES)
    return ["index.html", TESTS, *(f"{name}.{suffix}" for name in sightings for suffix in ("jsonl", "svg"))]


def paths(report: Findings) -> Files:
    drawn = (name for name in words.sighted(report) if report.sightings[name].witness.history)
    return {name: (f"{name}.jsonl", f"{name}.svg") for name in drawn}


def as_files(report: Findings) -> dict[str, str]:
    files = {}
    for name, (trace, diagram) in paths(report).items():
        witness = report.sightings[name].witness
        files[trace] = as_trace(witness.history)
        files[diagram] = timeline(witness)
    tests = [words.IMPORT, *(words.test_of(report, name) for name in words.sighted(report))]
    index = page(f"Conformance of {report.target.name}", join(_body(report, paths(report))))
    return {**files, TESTS: "\n\n\n".join(tests) + "\n", "index.html": index}


def _body(report: Findings, files: Files) -> Iterator[Markup]:
    yield tag("h1", f"Conformance of {report.target.name}")
    yield tag("p", tag("strong", words.conclusion(report)))
    for duty in report.faults:
        yield tag("p", tag("a", tag("span.bad", f"{words.label(report, duty)}."), href=f"#{duty}"))
    rows = [
        (
            words.label(report, name),
            tag(f"span.{STYLES.get(status, 'quiet')}", status),
            tag("a", "how", href=f"#{name}")
            if status == "admits"
            else with_code(report.reasons.get(name, "")),
        )
        for name, status in report.row.items()
    ]
    yield table(("anomaly", "result", ""), rows)
    yield tag("p.quiet", words.scope(report))
    for name in words.sighted(report):
        sentence = report.sightings[name].witness.sentence
        yield tag("h2", words.label(report, name), id=name)
        yield tag("p", with_code(sentence))
        if name in files:
            trace, diagram = files[name]
            yield picture(figure(report.sightings[name].witness), sentence)
            yield tag("p", tag("a", "Diagram (SVG)", href=diagram), " · ", tag("a", "Trace", href=trace))
        yield tag("div.scroll", tag("pre", tag("code", f"{words.IMPORT}\n\n\n{words.test_of(report, name)}")))


def to_json(report: Findings, files: Files) -> dict[str, Any]:
    entries = list(_obligations(report, files))
    for entry in entries:  # every schedule serves every obligation
        entry["seconds"] = round(report.seconds / len(entries), 3)
    return {
        "version": JSON_VERSION,
        "obligations": entries,
        "matrix": {report.target.name: dict(report.row)},
        "implies": [],
        "level": report.level,
        "levels": report.levels,
        "faults": report.faults,
    }


def _obligations(report: Findings, files: Files) -> Iterator[dict[str, Any]]:
    subject = report.target.name

    def entry(
        kind: str, name: str, engine: Engine, verdict: str, claim: str, detail: str = ""
    ) -> dict[str, Any]:
        sighting, (trace, diagram) = report.sightings.get(name), files.get(name, (None, None))
        schedules = {"schedules": report.schedules.get(engine, 0)}
        return {
            "id": f"{kind}/{subject}/{name}/{engine}",
            "kind": kind,
            "subject": subject,
            "object": name,
            "engine": engine,
            "verdict": verdict,
            "ok": verdict not in ("refuted", "unknown"),
            "bounds": BOUNDS | schedules if engine == "hypothesis" else schedules,
            "trace": trace,
            "diagram": diagram,
            "claim": claim,
            "detail": detail,
            "witness": sighting and sighting.witness.sentence,
            "test": sighting and f"{words.IMPORT}\n\n\n{words.test_of(report, name)}\n",
        }

    for name, status in report.row.items():
        claim = f"{subject} {'admits' if status == 'admits' else 'prevents'} {name}."
        if status == "admits":
            yield entry("admits", name, report.sightings[name].engine, "witnessed", claim)
        elif status == "prevents":
            yield entry("prevents", name, "explore", "exhausted", claim)
            yield entry("prevents", name, "hypothesis", "sampled", claim)
        elif status == "unknown":
            yield entry("prevents", name, "explore", "unknown", claim, report.reasons[name])
    for name, duty in DUTIES.items():
        if name in report.faults:
            verdict = "unknown" if name == "returns" else "refuted"
            yield entry(
                duty.kind, name, report.sightings[name].engine, verdict, duty.claim, report.faults[name]
            )
        elif report.schedules and not report.faults:
            yield entry(duty.kind, name, "explore", "exhausted", duty.claim)
