"""What every page knows: the report, where the other pages are, and the frame around it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files

from latticework.drawing.markup import Content, Markup, tag
from latticework.drawing.page import shell
from latticework.drawing.svg import styles
from latticework.gallery.exhibits import Exhibit, exhibits, file_names
from latticework.output.destinations import PARTIAL
from latticework.proofs.model import Model
from latticework.proofs.obligation import Kind, Result
from latticework.proofs.obligations.models import declared_models
from latticework.proofs.report import Cell, Report
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import GENERATORS
from latticework.spec.sentence import paragraphs

ENTRY_KINDS = ("prevents", "admits")  # the kinds of obligation that stand behind an entry of the matrix
_NOT_OF_MACHINES = ("mutant", "implies", "sound", "complete")
WITNESSES = "witnesses/index.html"


@dataclass(frozen=True)
class Site:
    report: Report
    exhibits: tuple[Exhibit, ...]
    by_obligation: Mapping[str, Exhibit]
    by_entry: Mapping[tuple[str, str], list[Result]]
    machine_pages: Mapping[str, str]  # by name: every row, and each model that the run is about
    anomaly_pages: Mapping[str, str]
    models: Mapping[str, list[Model]]  # by name; a protocol may have one for each size
    root: str = ""  # the way from the page being written to the top folder

    @staticmethod
    def of(report: Report) -> "Site":
        shown = exhibits(report.results)
        by_entry: dict[tuple[str, str], list[Result]] = {}
        for each in report.results:
            if each.obligation.kind in ENTRY_KINDS:
                by_entry.setdefault((each.obligation.subject, each.obligation.object), []).append(each)
        subjects = {(each.obligation.catcher or each.obligation).subject for each in report.results}
        models: dict[str, list[Model]] = {}
        for model in (*report.plan.catalogue.models.values(), *declared_models()):
            if model.name in subjects or model.name in report.plan.rows:
                models.setdefault(model.name, []).append(model)
        site = Site(
            report,
            tuple(shown),
            {result.obligation.id: exhibit for exhibit in shown for result in exhibit.results},
            by_entry,
            _pages("machines", [*report.plan.rows, *(subject for subject, _ in by_entry), *models]),
            _pages("anomalies", [*GENERATORS, *report.plan.catalogue.anomalies]),
            models,
        )
        if not site.is_about_own_models:
            return site
        return replace(site, machine_pages=_pages("machines", site.own_models), anomaly_pages={})

    @property
    def below(self) -> "Site":
        return replace(self, root="../")

    @property
    def anomalies(self) -> list[Anomaly]:
        """Those of the chain first."""
        return [self.report.plan.catalogue.anomalies[name] for name in self.anomaly_pages]

    @property
    def own_models(self) -> list[str]:
        return [name for name, models in self.models.items() if models[0].origin]

    @property
    def is_about_own_models(self) -> bool:
        """And about nothing else, so that there is no page on our levels, runtimes or anomalies."""
        own = [name for name in self.own_models if name not in self.report.plan.rows]
        return bool(own) and all(each.obligation.subject in own for each in self.report.results)

    def titled(self, name: str) -> str:
        """An anomaly's name, with its title unless that only spells the name again."""
        anomaly = self.report.plan.catalogue.anomalies.get(name)
        return f"{name} ({subtitle(anomaly)})" if anomaly and subtitle(anomaly) else name

    def gloss(self, name: str) -> str:
        """What an anomaly is: the second paragraph of its docstring. The first is a template."""
        return "".join(paragraphs(self.report.plan.catalogue.anomalies[name].definition.__doc__)[1:2])

    def about(self, machine: str) -> list[Result]:
        """A mutant, or an anomaly, may have the same name as a machine."""
        return [
            each
            for each in self.report.results
            if each.obligation.subject == machine and each.obligation.kind not in _NOT_OF_MACHINES
        ]

    def standing(self, machine: str, anomaly: str) -> Cell | None:
        if machine in self.report.plan.rows:
            return self.report.cells.get(machine, {}).get(anomaly)
        return replace(self.report, results=tuple(self.evidence(machine, anomaly))).cell(machine, anomaly)

    def results(self, kind: Kind, subject: str | None = None, object: str | None = None) -> list[Result]:
        return [
            result
            for result in self.report.results
            if result.obligation.kind == kind
            and subject in (None, result.obligation.subject)
            and object in (None, result.obligation.object)
        ]

    def evidence(self, machine: str, anomaly: str) -> list[Result]:
        return self.by_entry.get((machine, anomaly), [])

    def exhibit(self, *results: Result) -> Exhibit | None:
        """That of the first of the results to have one."""
        return next(filter(None, (self.by_obligation.get(result.obligation.id) for result in results)), None)

    def link(self, path: str | None, *content: Content, title: str | None = None) -> Content:
        return tag("a", content, href=self.root + path, title=title) if path else content

    def page(self, title: str, *body: Content) -> str:
        head = [
            tag("link", rel="stylesheet", href=f"{self.root}gallery.css"),
            tag("script", src=f"{self.root}gallery.js", defer=""),
        ]
        own, plan = not self.anomaly_pages, self.report.plan
        menu = [
            self.link("index.html", tag("b", "Latticework")),
            None if own else self.link("index.html#matrix", "Matrix"),
            None if own else self.link("index.html#anomalies", "Anomalies"),
            None if own else self.link("index.html#models", "Models"),
            self.link(WITNESSES, "Witnesses"),
            self.link("index.html#obligations", "Obligations"),
        ]
        # All of a user's models is no partial run to its reader. The words stay, as they mark the folder.
        is_all_theirs = plan.only and set(plan.only) == {f"*/{name}/*" for name in plan.catalogue.models}
        partial = (
            None if self.report.complete else tag("p.notice", PARTIAL, hidden="" if is_all_theirs else None)
        )
        return shell(f"{title} · Latticework", head, [tag("nav", menu), tag("main", partial, body)])


def _pages(folder: str, names: Iterable[str]) -> dict[str, str]:
    unique = list(dict.fromkeys(names))
    return {name: f"{folder}/{file}.html" for name, file in zip(unique, file_names(unique), strict=True)}


def assets() -> dict[str, str]:
    own = files(__package__)
    return {
        "gallery.css": styles("page.css")
        + styles("diagram.css")
        + own.joinpath("gallery.css").read_text("utf-8"),
        "gallery.js": own.joinpath("gallery.js").read_text("utf-8"),
    }


def section(heading: Content, *content: Content, anchor: str | None = None) -> Markup:
    return tag("section", tag("h2", heading), content, id=anchor)


def subtitle(anomaly: Anomaly) -> str:
    """Its title, unless that only spells its name again."""
    return "" if anomaly.title == anomaly.name.replace("-", " ") else anomaly.title
