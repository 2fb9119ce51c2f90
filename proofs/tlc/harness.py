"""Writes one TLA+ module that asks many questions, of several machines and at several bounds.

Questions about the same states share a search. The variable `search` keeps the searches apart, and each
stops at its first counterexample while the others go on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from latticework.proofs.tlc.launch import Config
from latticework.proofs.tlc.layout import beside, bullets, define, module
from latticework.proofs.tlc.states import encode
from latticework.proofs.tlc.twins import Twin
from latticework.proofs.tlc.values import Fields, write
from latticework.spec.immutable import Map

MODULE = "Questions"


@dataclass(frozen=True)
class Search:
    """Every run within the bounds whose first steps lead through the states of `path`."""

    twin: Twin
    bounds: Map[str, int]
    path: tuple[Any, ...] = ()  # Python states, without the initial one
    ends: bool = False  # with the path
    most: int = 2**31 - 1  # states; a search that counts this many was cut off
    label: str = ""  # keeps a search that is expected to stop early apart from the others

    @property
    def setting(self) -> tuple[Map[str, str], Map[str, Any], str]:
        """What one run of TLC has only one of: the texts of its modules, its constants, and its fairness."""
        tla = self.twin.tla
        return tla.texts, Map(tla.constants(self.bounds) if tla.constants else {}), tla.fairness


@dataclass(frozen=True)
class Question:
    """Each part is TLA+, in which `b` is the bounds."""

    search: Search
    always: str = ""  # claimed of every state
    step: str = ""  # an action, claimed of every step
    temporal: str = ""  # claimed of every fair run
    tally: str = ""  # an expression whose values are counted over the states


_REGISTERS = r"""
\* A search's register holds how many more states it may visit. Its first counterexample makes that 0, which
\* still lets TLC retrace the steps, and the next state that is counted ends the search.
ASSUME \A number \in DOMAIN Searches : TLCSet(number, Searches[number].most)
Spend == TLCSet(search, TLCGet(search) - 1)
Stop == TLCGet(search) <= 0 \/ ~TLCSet(search, 0)

Follows(state) ==
    IF place < Len(Searches[search].path)
    THEN place' = place + 1 /\ state' = Searches[search].path[place + 1]
    ELSE ~Searches[search].ends /\ UNCHANGED place
""".strip()


def by_search(questions: Sequence[Question]) -> dict[Search, list[Question]]:
    """The searches are numbered from 1, in this order."""
    grouped: dict[Search, list[Question]] = {}
    for question in questions:
        grouped.setdefault(question.search, []).append(question)
    return grouped


def config(questions: Sequence[Question]) -> Config:
    _, constants, _ = questions[0].search.setting
    return Config(
        "SearchSpec",
        constants,
        ["Counted", *(f"Always_{n}" for n, each in enumerate(questions) if each.always)],
        [f"Property_{n}" for n, each in enumerate(questions) if each.step or each.temporal],
    )


def broken(questions: Sequence[Question], name: str) -> Question:
    """The question whose invariant or property has that name."""
    return questions[int(name.partition("_")[2])]


def as_record(twin: Twin) -> str:
    """A record of the machine's variables."""
    return "[" + ", ".join(f"{name} |-> {twin.tla.prefix}{name}" for name in twin.variables) + "]"


def _variables(twin: Twin) -> list[str]:
    return [twin.tla.prefix + name for name in twin.variables]


def modules(questions: Sequence[Question]) -> dict[str, str]:
    grouped = by_search(questions)
    twins = list(dict.fromkeys(search.twin for search in grouped))
    ((texts, _, fairness),) = {search.setting for search in grouped}
    numbers = {search: number for number, search in enumerate(grouped, start=1)}
    table = (
        Fields(
            bounds=Fields(each.twin.tla.record(each.bounds)),
            path=encode(each.path),
            ends=each.ends,
            most=each.most,
        )
        for each in grouped
    )
    parts = [
        "VARIABLES search, place",
        define("Searches", beside("<<", ",\n".join(map(write, table)), ">>")),
        _REGISTERS,
        *_specification(twins, numbers, fairness),
        *_claims(questions, numbers),
        # TLC evaluates an invariant once for each distinct state, so a line printed there counts them.
        define("Counted", bullets("/\\", ["Spend", _printing(grouped)])),
    ]
    needed = {name for twin in twins for name in (twin.tla.module, *twin.tla.extends)}
    extended = ["Naturals", "Sequences", "TLC", *sorted(needed)]
    return {**texts, MODULE: module(MODULE, extended, parts)}


def _specification(twins: Sequence[Twin], numbers: dict[Search, int], fairness: str) -> Iterator[str]:
    """In each search, the variables of the other machines stay at 0."""
    variables = list(dict.fromkeys(name for twin in twins for name in _variables(twin)))
    starts, steps = [], []
    for twin in twins:
        own = rf"search \in {write({n for search, n in numbers.items() if search.twin == twin})}"
        others = [name for name in variables if name not in _variables(twin)]
        starts.append(" /\\ ".join([own, twin.tla.init, *(f"{name} = 0" for name in ("place", *others))]))
        moves = rf"\E b \in {{Searches[search].bounds}} : {twin.tla.next}"
        kept = f"UNCHANGED <<{', '.join(['search', *others])}>>"
        steps.append(bullets("/\\", [own, "TLCGet(search) >= 0", moves, kept, f"Follows({as_record(twin)})"]))
    yield define("SearchInit", bullets("\\/", starts))
    yield define("SearchNext", bullets("\\/", steps))
    behaviour = f"[][SearchNext]_<<search, place, {', '.join(variables)}>>"
    yield define("SearchSpec", bullets("/\\", filter(None, ["SearchInit", behaviour, fairness])))


def _claims(questions: Sequence[Question], numbers: dict[Search, int]) -> Iterator[str]:
    for n, question in enumerate(questions):
        here = f"search = {numbers[question.search]} => "
        if question.always:
            yield define(f"Always_{n}", beside(here, _or_stop(question.always)))
        if question.step:
            changes = f"]_<<{', '.join(_variables(question.search.twin))}>>"
            yield define(f"Property_{n}", beside("[][", here, _or_stop(question.step), changes))
        elif question.temporal:  # in which `b` must be a constant
            fixed = f"LET b == Searches[{numbers[question.search]}].bounds IN "
            yield define(f"Property_{n}", beside(here, fixed, question.temporal))


def _printing(grouped: dict[Search, list[Question]]) -> str:
    cases = [
        beside(f"search = {number} -> ", _with_bounds(beside("ToString(<<search,\n", tallies, ">>)")))
        for number, asked in enumerate(grouped.values(), start=1)
        if (tallies := ",\n".join(beside("(", each.tally, ")") for each in asked if each.tally))
    ]
    return beside(
        "PrintT(", beside("CASE ", "\n[] ".join([*cases, "OTHER -> search"])) if cases else "search", ")"
    )


def _or_stop(claim: str) -> str:
    return bullets("\\/", [_with_bounds(claim), "Stop"])


def _with_bounds(expression: str) -> str:
    return beside("LET b == Searches[search].bounds IN ", expression)
