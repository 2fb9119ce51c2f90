"""`latticework check`, from Python."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import filterfalse
from pathlib import Path

from latticework import extensions
from latticework.spec.catalogue import Catalogue
from latticework.spec.errors import UsageError, suggest
from latticework.traces.assembled import Assembled
from latticework.traces.errors import TraceError
from latticework.traces.folders import SUFFIXES, candidates, holds_spans, is_something_else, is_unseen
from latticework.traces.judge import judge
from latticework.traces.merged import merged
from latticework.traces.reader import Progress, Source, opened, silent
from latticework.traces.report import Survey, TraceReport
from latticework.traces.urls import is_url, without_secrets
from latticework.traces.words import tell_failure

Paths = Iterable[str | os.PathLike[str]]
Assemble = Callable[[Progress], Assembled]

WITNESSES = 3


def check(
    source: Source,
    *,
    level: str | None = None,
    with_files: Paths = (),
    tools: str | os.PathLike[str] | None = None,
    witnesses: int = WITNESSES,
    progress: Progress = silent,
) -> TraceReport:
    """Look for every anomaly in one trace: a path, a store's URL, or a history of operations or dicts.

    `with_files` are Python files that declare more anomalies and levels, and `tools` is the tools file for
    spans. Raises TraceError on a bad trace.
    """
    catalogue = _catalogue(with_files, level, witnesses)
    if isinstance(source, str | os.PathLike) and (tools or holds_spans(os.fspath(source))):
        files = [each for each in _files(os.fspath(source)) if isinstance(each, str)]
        return _check(_spans(files, tools)[1](progress), catalogue, level, witnesses, progress)
    return _check(source, catalogue, level, witnesses, progress)


def check_all(
    paths: str | os.PathLike[str] | Paths,
    *,
    level: str | None = None,
    with_files: Paths = (),
    tools: str | os.PathLike[str] | None = None,
    merge: bool = False,
    witnesses: int = WITNESSES,
    progress: Progress = silent,
) -> Survey:
    """As `check`, for files, folders and stores. A bad one goes into `errors`, and hides no other."""
    catalogue = _catalogue(with_files, level, witnesses)
    named = [os.fspath(path) for path in _several(paths)]
    found = [each for path in named for each in _files(path)]
    files = list(dict.fromkeys(each for each in found if isinstance(each, str)))
    errors = [each for each in found if isinstance(each, TraceError)]
    skipped = [file for file in files if merge and file not in named and is_something_else(Path(file))]
    reports, histories = [], _histories([file for file in files if file not in skipped], tools, merge)
    for number, (file, source) in enumerate(histories, start=1):
        name = without_secrets(file) if is_url(file) else file
        told = _about(f"{name} ({number:,} of {len(histories):,})" if len(histories) > 1 else name, progress)
        try:
            reports.append(_check(source(told) if source else file, catalogue, level, witnesses, told))
        except TraceError as error:
            if not source and file not in named and is_something_else(Path(file)):
                skipped.append(file)
            else:
                errors.append(type(error)(*error.args))  # a copy, as the traceback holds the whole trace
    if not reports and not errors:
        errors.append(TraceError(", ".join(named) or "<no paths>", None, None, "no file here is a trace"))
    return Survey(tuple(reports), tuple(errors), tuple(skipped))


def assert_clean(
    source: Source,
    *,
    level: str | None = None,
    with_files: Paths = (),
    tools: str | os.PathLike[str] | None = None,
) -> TraceReport:
    """Fail, with the explanation, wherever `latticework check` would exit with status 1 or 3."""
    __tracebackhide__ = True  # pytest then shows the caller's line, not this one
    report = check(source, level=level, with_files=with_files, tools=tools)
    if report.status:
        raise AssertionError(tell_failure(report))
    return report


def _several(paths: str | os.PathLike[str] | Paths) -> Paths:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def _catalogue(with_files: Paths, level: str | None, witnesses: int) -> Catalogue:
    catalogue = extensions.load(map(Path, _several(with_files)))
    if level is not None and level not in catalogue.levels:
        raise UsageError(f"there is no level `{level}`; {suggest(level, catalogue.levels)}")
    if witnesses < 0:
        raise UsageError(f"cannot show {witnesses} witnesses")
    return catalogue


def _files(path: str) -> list[str | TraceError]:
    if path == "-" or is_url(path) or not Path(path).is_dir():
        return [path]
    nothing = TraceError(path, None, None, f"holds no trace: no file ends in {', '.join(SUFFIXES)}")
    return [str(each) if isinstance(each, Path) else each for each in candidates(Path(path))] or [nothing]


def _histories(
    files: list[str], tools: str | os.PathLike[str] | None, merge: bool
) -> list[tuple[str, Assemble | None]]:
    """Each file is a history of its own, except that all spans are one, and so are all others if `merge`."""
    spans, assemble = _spans(files, tools)
    others = list(filterfalse(set(spans).__contains__, files))
    if merge and spans and others:
        raise UsageError(f"{spans[0]} holds spans and {others[0]} does not, so they cannot be merged")
    if merge and others:
        return [("merging", partial(merged, others))]
    return [*[("spans", assemble)] * bool(spans), *((file, None) for file in others)]


def _spans(files: list[str], tools: str | os.PathLike[str] | None) -> tuple[list[str], Assemble]:
    """The files that hold spans. One that cannot be looked into is taken to, if there is a tools file."""
    spans = [file for file in files if holds_spans(file) or (tools and is_unseen(file))]
    if tools and not spans:
        raise UsageError("a tools file is for spans, and nothing that was given is OTLP JSON")

    def assemble(progress: Progress) -> Assembled:
        from latticework.traces.spans.history import assembled  # it would slow the start of every other run

        return assembled(spans, tools, progress)

    return spans, assemble


def _about(file: str, progress: Progress) -> Progress:
    return lambda doing: progress(f"{file}: {doing}")


def _check(
    source: Source | Assembled, catalogue: Catalogue, level: str | None, shown: int, progress: Progress
) -> TraceReport:
    with opened(source, progress) as trace:
        return judge(trace, catalogue, level, shown, progress)
