"""Reads what TLC prints with `-tool`: messages, each with a code that is the same in every release."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from latticework.proofs.tlc.values import parse
from latticework.spec.immutable import Map

Broken = Literal["invariant", "step", "temporal", "deadlock", "assumption", "assertion"]

_BROKEN: dict[int, Broken] = {
    2107: "invariant", 2110: "invariant", 2108: "step", 2112: "step", 2116: "temporal",
    2114: "deadlock", 2104: "assumption", 2132: "assertion",
}  # fmt: skip
_IN_FIRST_STATE, _STATE, _STUTTERING, _BACK_TO_STATE = (2107, 2108), (2216, 2217), 2218, 2122
_TRACE_FOLLOWS, _COUNTS, _DEPTH, _COMPLETED = (2121, 2264), (2199, 2200), 2194, 2193
_SANY_STARTS, _SANY_ENDS, _SANY_FAILED, _CALL_STACK = 2220, 2219, 3002, 2103
_OUT_OF_MEMORY = (1001, 1002, 1003)
_LIVENESS = 2212
_SLOW_COLLECTOR = 2401  # a warning about our own choice, for short runs
PARSER = _SANY_STARTS  # stands for the code of the parser's warnings, which have none
_PLAIN, _ERROR, _BUG, _WARNING = 0, 1, 2, 3  # severities
_CHATTER = (
    "Parsing file", "Semantic processing", "Linting", "Semantic errors", "*** ", "tla2sany.", "Fatal errors",
    "Unknown location", "File does not exist",
)  # fmt: skip
_PREAMBLE = re.compile(r"TLC threw an unexpected exception.*?The exception was a \S+\s*: ", re.DOTALL)
_MARK = re.compile(r"@!@!@(?:STARTMSG (\d+):(\d+)|ENDMSG \d+) @!@!@\r?\n?")


@dataclass(frozen=True)
class TraceState:
    action: str  # the name of the action that led here; empty for the first state
    variables: Map[str, Any]


@dataclass(frozen=True)
class Violation:
    kind: Broken
    name: str  # of the invariant or property, where TLC says
    message: str
    trace: tuple[TraceState, ...] = ()
    loop: int | None = None  # the index that the last state goes back to; its own, if it stutters for ever


@dataclass(frozen=True)
class Message:
    code: int  # 0 for text between messages
    severity: int
    text: str


@dataclass(frozen=True)
class Run:
    violations: tuple[Violation, ...] = ()  # at most one, unless TLC was told to keep going
    states: int = 0  # distinct, as last reported
    depth: int = 0
    finished: bool = False  # TLC left no state within `scope` unvisited, and there are no `doubts`
    timed_out: bool = False
    error: str = ""  # the specification does not parse or cannot be evaluated, or TLC crashed
    crashed: bool = False  # the error is the JVM's, and not the specification's
    error_trace: tuple[TraceState, ...] = ()  # to the state that could not be evaluated
    printed: tuple[str, ...] = ()  # the lines of Print and PrintT
    warnings: tuple[Message, ...] = ()
    liveness: bool = False  # TLC looked for runs that never end
    scope: str = ""  # what the config narrows the search by, as in "within CONSTRAINT Small"
    doubts: tuple[str, ...] = ()  # why the result cannot be believed, a sentence each

    @property
    def holds(self) -> bool:
        return self.finished and not self.violations and not self.error

    @property
    def trace(self) -> tuple[TraceState, ...]:
        """To the first thing that went wrong."""
        return self.violations[0].trace if self.violations else self.error_trace

    @property
    def loop(self) -> int | None:
        return self.violations[0].loop if self.violations else None


def read(output: str) -> Run:
    run, errors, waiting = Run(), [], 0
    parser_said, parsing = "", False
    printed: list[str] = []
    for message in _messages(output):
        code, text = message.code, message.text
        if code in (_SANY_STARTS, _SANY_ENDS):
            parsing = code == _SANY_STARTS
        elif code == _SANY_FAILED:
            errors.append(_parse_errors(parser_said) or text)
        elif code == 0 and parsing:
            parser_said += text
        elif code == 0:
            printed += text.splitlines()
        elif code in _BROKEN:
            run = replace(run, violations=(*run.violations, _violation(message)))
        elif code in (*_STATE, _STUTTERING, _BACK_TO_STATE):
            run = _with_trace_line(run, message)
        elif code in _COUNTS and (counts := re.search(r"(\d\S*) distinct.*?(\d\S*) states? left", text)):
            states, waiting = map(_number, counts.groups())
            run = replace(run, states=states)
        elif code == _DEPTH:
            run = replace(run, depth=_number(text))
        elif code == _COMPLETED:
            run = replace(run, finished=True)
        elif code == _LIVENESS:
            run = replace(run, liveness=True)
        elif message.severity == _WARNING and code != _SLOW_COLLECTOR:
            run = replace(run, warnings=(*run.warnings, message))
        elif message.severity in (_ERROR, _BUG) and code not in (*_TRACE_FOLLOWS, _CALL_STACK):
            errors.append(_PREAMBLE.sub("", text))
            run = replace(run, crashed=run.crashed or code in _OUT_OF_MEMORY)
    if not errors and "*** Warnings" in parser_said:
        run = replace(run, warnings=(Message(PARSER, _WARNING, _parse_errors(parser_said)), *run.warnings))
    if any(violation.kind == "assertion" for violation in run.violations):
        errors = []  # TLC also reports a failed Assert as an expression that it could not evaluate
    return replace(
        run, finished=run.finished and not waiting, error="\n".join(errors), printed=tuple(printed)
    )


def reported_states(output: str) -> int:
    """The last number of distinct states in a part of the output, or 0."""
    counts = re.findall(r"(\d\S*) distinct states found", output)
    return _number(counts[-1]) if counts else 0


def _number(text: str) -> int:
    return int(re.sub(r"\D", "", text))


def _messages(output: str) -> Iterator[Message]:
    """Messages nest. An inner one follows the outer one, whose text includes it."""
    opened: list[tuple[int, int, int]] = []
    nested: list[Message] = []
    position = 0
    for mark in _MARK.finditer(output):
        if not opened and (between := output[position : mark.start()].strip("\r\n")):
            yield Message(0, _PLAIN, between)
        if mark[1]:
            opened.append((int(mark[1]), int(mark[2]), mark.end()))
        elif opened:
            code, severity, start = opened.pop()
            nested.insert(0, Message(code, severity, _MARK.sub("", output[start : mark.start()]).strip()))
            if not opened:
                yield from nested
                nested = []
        position = mark.end()
    if not opened and output[position:].strip():
        yield Message(0, _PLAIN, output[position:].strip())


def _violation(message: Message) -> Violation:
    headline, _, rest = message.text.partition("\n")
    named = re.search(r"(?:Invariant|[Pp]roperty) (.+?) (?:is|was) violated", headline)
    kind, name = _BROKEN[message.code], named[1] if named else ""
    if message.code in _IN_FIRST_STATE:
        return Violation(kind, name, headline, (TraceState("", _variables(rest)),))
    return Violation(kind, name, message.text)


def _with_trace_line(run: Run, message: Message) -> Run:
    """A trace belongs to the violation before it or, if there is none, to an error."""
    if not run.violations:
        return replace(run, error_trace=(*run.error_trace, _state(message.text)))
    last = run.violations[-1]
    if message.code == _STUTTERING:
        last = replace(last, loop=len(last.trace) - 1)
    elif message.code == _BACK_TO_STATE:
        last = replace(last, loop=int(re.findall(r"\d+", message.text)[0]) - 1)
    else:
        last = replace(last, trace=(*last.trace, _state(message.text)))
    return replace(run, violations=(*run.violations[:-1], last))


def _state(text: str) -> TraceState:
    headline, _, rest = text.partition("\n")
    action = re.match(r"\d+: <(.+?) line \d", headline)
    return TraceState(action[1] if action else "", _variables(rest))


def _variables(text: str) -> Map[str, Any]:
    parts = re.split(r"^(?:/\\ )?(\w+) = ", text, flags=re.MULTILINE)
    return Map(sorted(zip(parts[1::2], map(parse, parts[2::2]), strict=True), key=lambda pair: pair[0]))


def _parse_errors(text: str) -> str:
    """What the parser said, without its account of its own progress."""
    text = re.sub(r"Residual stack trace follows:.*?\n\n", "", text, flags=re.DOTALL)
    lines = (line.rstrip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith(_CHATTER))
