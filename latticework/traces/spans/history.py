"""The spans of some files as one trace, with all that keeps it from being a pass."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from latticework.drawing.text import count
from latticework.runtimes.adapters.tools_file import Use, read_tools
from latticework.spec.errors import UsageError
from latticework.traces.assembled import Assembled
from latticework.traces.errors import NoToolsFile, TraceError
from latticework.traces.reader import Progress
from latticework.traces.spans.calls import Call, call_of
from latticework.traces.spans.operations import operations
from latticework.traces.spans.otlp import SETTINGS, ToolSpan, Tree, parsed
from latticework.traces.spans.starting import starting_file
from latticework.traces.words import listed

MOST_NAMED = 10  # tools in one sentence


def assembled(
    files: Sequence[str], tools_file: str | os.PathLike[str] | None, progress: Progress
) -> Assembled:
    name, tree = files[0] if len(files) == 1 else f"{len(files):,} files of spans", Tree()
    spans = _tool_spans(name, files, tree, progress)
    if tools_file is None:
        raise _no_tools_file(name, spans)
    tools = read_tools(tools_file)
    calls, doubts = _calls(spans, tools, tree)
    del tree  # which takes as much room as the calls
    if not calls:
        cause = "; ".join(doubts) or "no call that succeeded reads or writes anything, by the tools file"
        raise TraceError(name, None, None, f"nothing can be checked: {cause}")
    progress(f"putting {len(calls):,} tool calls in order")
    found = operations(calls)
    for write in found.unseen[:1]:
        doubts.append(f"no span says who changed {write.writes[0]} before the read at {write.place}")
    # With no effect in the file, nothing says that there was none.
    unsaid = () if any(use.effect for use in tools.values()) else ("effect_keys",)
    return Assembled(
        name,
        ({key: held for key, held in record.items() if key not in unsaid} for _, record in found.made),
        [call.place for call, _ in found.made],
        timestamps=True,
        doubts=tuple(doubts),
        loose={row: found.loose[call] for row, (call, _) in enumerate(found.made) if call in found.loose},
        overlap=True,
    )


def _tool_spans(name: str, files: Sequence[str], tree: Tree, progress: Progress) -> Iterator[ToolSpan]:
    number = 0
    for number, span in enumerate((span for file in files for span in tree.read(file)), start=1):
        if number % 1000 == 0:
            progress(f"read {len(tree):,} spans")
        yield span
    if not number:
        kinds = "an `execute_tool` of OpenTelemetry GenAI or a `TOOL` of OpenInference"
        raise TraceError(name, None, None, f"of {count(len(tree), 'span')}, none is {kinds}")


def _calls(spans: Iterable[ToolSpan], tools: Mapping[str, Use], tree: Tree) -> tuple[list[Call], list[str]]:
    calls = {}
    left_out: defaultdict[str, dict[str, str | None]] = defaultdict(dict)  # by cause, and then by tool
    for span in spans:
        if span.failed:
            continue
        use = tools.get(span.tool)
        if use is None:
            left_out["the tools file does not mention {}"][span.tool] = None
        elif (use.names and span.arguments is None) or (use.reads and span.arguments is span.result is None):
            left_out[f"the spans of {{}} hold no content: {SETTINGS[span.convention]}"][span.tool] = None
        elif use.reads or use.writes or use.effect:
            try:
                calls[span.key] = call_of(span, use)
            except UsageError as error:
                where = f"{span.tool} at {span.place} ({error})"
                left_out["the tools file does not fit a call of {}"].setdefault(span.tool, where)
    doubts = [
        cause.format(_few([told or tool for tool, told in which.items()]))
        for cause, which in left_out.items()
    ]
    return list(
        _with_agents({key: call for key, call in calls.items() if not tree.is_repeat(key)}, tree)
    ), doubts


def _with_agents(calls: Mapping[str, Call], tree: Tree) -> Iterator[Call]:
    """Two runs under one name are two agents, or A1 would not be seen between them."""
    agents: dict[tuple[str, str], str] = {}
    namesakes: Counter[str] = Counter()
    for key, call in sorted(calls.items(), key=lambda each: (each[1].start, each[0])):
        run, name = tree.run_of(key)
        name = call.agent or name or "agent"
        if (run, name) not in agents:
            namesakes[name] += 1
            agents[run, name] = f"{name}#{namesakes[name]}" if namesakes[name] > 1 else name
        call.agent = agents[run, name]
        yield call


def _no_tools_file(name: str, spans: Iterable[ToolSpan]) -> NoToolsFile:
    arguments: defaultdict[str, dict[str, None]] = defaultdict(dict)
    settings, is_captured = set(), False
    for span in spans:
        named = parsed(span.arguments)
        arguments[span.tool] |= dict.fromkeys(map(str, named) if isinstance(named, dict) else ())
        settings.add(SETTINGS[span.convention])
        is_captured |= named is not None
    seen = _few([f"{tool}({', '.join(arguments[tool])})" for tool in sorted(arguments)])
    cause = f"spans do not say what a tool touches, so give --tools FILE.toml. Seen: {seen}"
    cause += "" if is_captured else f". They hold no content: {listed(sorted(settings))}"
    return NoToolsFile(name, cause, starting_file(arguments))


def _few(names: Sequence[str]) -> str:
    more = [f"{len(names) - MOST_NAMED:,} more"] * (len(names) > MOST_NAMED)
    return listed([*names[:MOST_NAMED], *more])
