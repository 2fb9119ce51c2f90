"""Groups the witnesses of a run. Each claim gets a page, and claims with the same witness share its files."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from latticework.drawing.steps import plain
from latticework.output.traces import as_trace
from latticework.proofs.obligation import Obligation, Result
from latticework.proofs.witness import Witness

# Of the obligations that share a witness, the first of these gives its files their name.
_NAMING = ("strict", "inhabited", "admits")


@dataclass(frozen=True)
class Exhibit:
    name: str
    witness: Witness
    results: tuple[Result, ...]  # one claim, by each engine that found this witness
    lender: str  # the name of the first exhibit with this witness, whose files it shares; perhaps its own

    @property
    def obligation(self) -> Obligation:
        return self.results[0].obligation

    @property
    def page(self) -> str:
        return f"witnesses/{self.name}.html"

    @property
    def diagram(self) -> str:
        return f"witnesses/{self.lender}.svg"

    @property
    def trace(self) -> str | None:
        return f"witnesses/{self.lender}.jsonl" if self.witness.history else None

    @property
    def itf(self) -> str | None:
        return f"witnesses/{self.lender}.itf.json" if self.witness.frames else None


def exhibits(results: Iterable[Result]) -> list[Exhibit]:
    groups: dict[tuple[Hashable, Hashable], list[tuple[Result, Witness]]] = {}
    for result in sorted(results, key=_precedence):
        if witness := result.outcome.witness:
            groups.setdefault((_identity(witness), _claim(result)), []).append((result, witness))
    names = file_names(_name(group[0][0]) for group in groups.values())
    lenders: dict[Hashable, str] = {}
    return [
        Exhibit(name, group[0][1], tuple(result for result, _ in group), lenders.setdefault(identity, name))
        for name, ((identity, _), group) in zip(names, groups.items(), strict=True)
    ]


def file_names(names: Iterable[str]) -> list[str]:
    """Names that are safe in a path and in a URL, and that differ even where case is ignored."""
    taken: dict[str, str] = {}
    for name in names:
        stem = chosen = "-".join(re.findall(r"[A-Za-z0-9_]+", name))[:100] or "unnamed"
        copies = 1
        while chosen.lower() in taken:
            copies += 1
            chosen = f"{stem}-{copies}"
        taken[chosen.lower()] = chosen
    return list(taken.values())


def _identity(witness: Witness) -> Hashable:
    """The same steps to the same history are one witness, whichever machine kept its own books meanwhile."""
    states = () if witness.history else tuple(plain(frame.state) for frame in witness.frames)
    return (
        witness.sentence,
        as_trace(witness.history),
        tuple(frame.text for frame in witness.frames),
        states,
        witness.loop,
    )


def _claim(result: Result) -> Hashable:
    """That an anomaly can happen on a machine is the claim that the machine admits it."""
    obligation = result.obligation
    kind = "admits" if obligation.kind == "inhabited" else obligation.kind
    return kind, obligation.subject, obligation.object, result.outcome.verdict


def _precedence(result: Result) -> tuple[int, bool]:
    kind = result.obligation.kind
    return _NAMING.index(kind) if kind in _NAMING else len(_NAMING), result.obligation.engine != "z3-bmc"


def _name(result: Result) -> str:
    """After the obligation, so that a name means the same witness whatever else was in the run."""
    obligation = result.obligation
    name = (
        f"mutant/{obligation.subject}/{obligation.engine}" if obligation.kind == "mutant" else obligation.id
    )
    return name.removesuffix("/z3-bmc")
