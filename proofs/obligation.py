"""An obligation is a claim and a way to discharge it. An outcome is what the engine found."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from latticework.proofs.scope import sizes
from latticework.proofs.witness import Witness
from latticework.spec.immutable import EMPTY
from latticework.spec.sorts import Bounds

Kind = Literal[
    "inhabited", "prevents", "admits", "includes", "strict", "refines", "sound", "complete",
    "progress", "implies", "agrees", "mutant", "lemma", "invariant",
]  # fmt: skip
Engine = Literal["z3-bmc", "z3-induction", "tlc", "hypothesis", "crosshair", "explore"]
Verdict = Literal["proved", "exhausted", "sampled", "witnessed", "refuted", "unknown"]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    bounds: Bounds = EMPTY  # the scope of the verdict
    detail: str = ""  # shown in committed pages, so the same on every run: no times, no paths
    witness: Witness | None = None
    paste: str = ""  # Python for the user to keep: inferred lemmas, or a test that fails
    scopes: tuple[str, ...] = ()  # all that were searched, if there are several or actions were left out

    @property
    def reach(self) -> str:
        """The whole scope of a bounded verdict, in words."""
        return "; and ".join(self.scopes) or sizes(self.bounds)

    @property
    def ok(self) -> bool:
        return self.verdict not in ("refuted", "unknown")


@dataclass(frozen=True)
class Obligation:
    kind: Kind
    subject: str
    object: str
    engine: Engine
    claim: str  # one plain sentence
    discharge: Callable[[], Outcome]  # runs in a forked worker; imports its engine itself
    batch: str = ""  # obligations of one batch run in one process, in order, so that they can share a cache
    cost: float = 1  # rough seconds; the dearest batches start first
    # A cell of the matrix that nobody has made a claim about. It is `admits` if the outcome is
    # `witnessed`, and `prevents` otherwise.
    undecided: bool = False
    bug: str = ""  # of a mutant: what was put in
    catcher: "Obligation | None" = None  # and the everyday obligation that it must break

    @property
    def id(self) -> str:
        return f"{self.kind}/{self.subject}/{self.object}/{self.engine}"

    @property
    def possible_ids(self) -> tuple[str, ...]:
        kinds = ("admits", "prevents") if self.undecided else (self.kind,)
        return tuple(f"{kind}/{self.subject}/{self.object}/{self.engine}" for kind in kinds)

    def decided(self, outcome: Outcome) -> "Obligation":
        if not self.undecided:
            return self
        admits = outcome.verdict == "witnessed"
        claim = f"{self.subject} {'admits' if admits else 'prevents'} {self.object}."
        return replace(self, kind="admits" if admits else "prevents", claim=claim, undecided=False)


@dataclass(frozen=True)
class Result:
    obligation: Obligation
    outcome: Outcome
    seconds: float


def caught(name: str, bug: str, ordinary: Obligation) -> Obligation:
    """A mutant: `ordinary` is an everyday obligation, built on code with `bug` in it, and must fail."""

    def discharge() -> Outcome:
        outcome = ordinary.discharge()
        if outcome.verdict == "refuted":
            detail = f"Caught by {ordinary.id}. {outcome.detail}".strip()
            return Outcome("witnessed", outcome.bounds, detail, outcome.witness)
        if outcome.verdict == "unknown":
            return outcome
        return Outcome(
            "refuted", outcome.bounds, f"The mutant survived: {ordinary.id} was {outcome.verdict}."
        )

    claim = f"{ordinary.id} catches this bug: {bug}."
    target = f"{ordinary.kind}-{ordinary.subject}-{ordinary.object}"
    planted = Obligation("mutant", name, target, ordinary.engine, claim, discharge, cost=ordinary.cost)
    return replace(planted, bug=bug, catcher=ordinary)
