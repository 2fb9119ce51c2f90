"""What it means for a detector to be sound and complete on one history, and how a failure is told."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from latticework.proofs.detectors.histories import Ops, minimised
from latticework.proofs.obligation import Outcome
from latticework.proofs.witness import Witness, failure
from latticework.spec.anomaly import Anomaly, Detector, Finding
from latticework.spec.operation import Operation
from latticework.spec.sentence import describe, explain
from latticework.spec.sorts import Bounds

Side = Literal["sound", "complete"]
SIDES: tuple[Side, ...] = ("sound", "complete")


@dataclass(frozen=True)
class Claim:
    anomaly: Anomaly
    detector: Detector
    sides: Collection[Side] = SIDES

    def judge(self, ops: Ops) -> tuple[bool, bool]:
        """Whether the claim holds on the history, and whether the history has the anomaly."""
        expected = list(self.anomaly(ops))
        try:
            reported = list(self.detector(ops))
        except Exception:  # a broken contract, too
            return False, bool(expected)
        return not self._wrong(expected, reported), bool(expected)

    def fails(self, ops: Ops) -> bool:
        return not self.judge(ops)[0]

    def _wrong(self, expected: list[Finding], reported: list[Finding]) -> list[Finding]:
        """The findings that are made up, or else those that are missed."""
        if "sound" in self.sides and (made_up := [each for each in reported if each not in expected]):
            return made_up
        blamed = [each[0] for each in reported if each]
        return [each for each in expected if each[0] not in blamed] if "complete" in self.sides else []

    def witness(self, ops: Ops) -> Witness:
        """Why the claim fails on the history."""
        expected = list(self.anomaly(ops))
        try:
            reported = list(self.detector(ops))
        except Exception as error:
            failed = f"The detector {failure(error)}."
            if not expected:
                return Witness(f"{failed} It should find nothing here.", ops)
            finding = min(expected, key=_told)
            sentence = f"{failed} It should find this: {explain(self.anomaly, finding)}"
            return Witness(sentence, ops, self.anomaly.name, finding)
        finding = min(self._wrong(expected, reported), key=_told)
        if finding in expected:
            sentence = f"The detector misses this: {explain(self.anomaly, finding)}"
            return Witness(sentence, ops, self.anomaly.name, finding)
        instead = (
            f"only {min(map(_told, expected))}{' and others' * (len(expected) > 1)}"
            if expected
            else "nothing"
        )
        sentence = f"The detector reports {_told(finding)}, where the definition yields {instead}."
        drawable = all(item in ops for item in finding if isinstance(item, Operation))
        return Witness(sentence, ops, finding=finding if drawable else ())


@dataclass(frozen=True)
class Search:
    """What an engine did: its outcome if the claim held, and else a history on which it does not."""

    outcome: Outcome
    counterexample: Ops | None = None

    def concluded(self, claim: Claim, bounds: Bounds) -> Outcome:
        if self.counterexample is None:
            return self.outcome
        witness = claim.witness(minimised(self.counterexample, bounds, claim.fails))
        return replace(self.outcome, verdict="refuted", detail=witness.sentence, witness=witness)


def searched(claim: Claim, histories: Iterable[Ops]) -> tuple[Ops | None, int, int]:
    """The first counterexample; how many histories were tried, and how many of those have the anomaly."""
    tried = firing = 0
    for ops in histories:
        holds, fires = claim.judge(ops)
        if not holds:
            return ops, tried, firing
        tried, firing = tried + 1, firing + fires
    return None, tried, firing


def _told(finding: Finding) -> str:
    try:
        return f"({', '.join(map(describe, finding))})"
    except TypeError:
        return "something that no definition could yield"
