"""Tells the witnesses and the failures of a run, step by step."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from latticework.console.screen import COLOURS, Screen
from latticework.proofs.obligation import Result
from latticework.proofs.report import Paths
from latticework.spec.immutable import Record

MOST_WITNESSES = 3


@dataclass(frozen=True)
class Stories:
    screen: Screen
    paths: Paths
    out: Path

    def witnesses(self, results: Sequence[Result], verbose: bool) -> None:
        """Those that show an anomaly or separate two levels, or else any. One diagram is told once."""
        found = [each for each in results if each.outcome.ok and each.outcome.witness]
        found = [each for each in found if each.obligation.kind in ("inhabited", "strict")] or found
        distinct: dict[str, Result] = {}
        for each in found:
            distinct.setdefault(self.paths[each.obligation.id][1] or each.obligation.id, each)
        told = list(distinct.values())[: None if verbose else MOST_WITNESSES]
        for result in told:
            self.screen.say()
            self.screen.tell(f"{result.obligation.id}: {result.obligation.claim}", "bold")
            self._witness(result)
        if len(told) < len(distinct):
            self.screen.say(f"\n--verbose tells all {len(distinct)} witnesses.")
        for result in results:  # what a user's lock step leaves out is a part of its verdict
            if result.outcome.ok and fnmatchcase(result.obligation.id, "refines/*/code/explore"):
                self.screen.say(f"\n{result.obligation.id}:", "bold")
                self.screen.tell(f"  {result.outcome.detail}")
        for result in (each for each in results if each.outcome.ok and each.outcome.paste):
            self.screen.say(f"\n{result.obligation.id} is proved with inferred lemmas:", "bold")
            self.screen.say(f"\n{result.outcome.paste}".rstrip())

    def failures(self, results: Sequence[Result], same_run: Sequence[str]) -> None:
        """Obligations that fail for one reason, such as a missing Java or one run, are told once."""
        groups: dict[tuple[str, str], list[Result]] = {}
        for each in results:
            if not each.outcome.ok:
                is_shared = each.outcome.verdict == "unknown" and not each.outcome.witness
                claim, diagram = each.obligation.id.rpartition("/")[0], self.paths[each.obligation.id][1]
                is_run = each.obligation.kind == "invariant" and diagram
                reason = (
                    each.outcome.detail
                    if is_shared
                    else f"{claim} {diagram}"
                    if is_run
                    else each.obligation.id
                )
                groups.setdefault((each.outcome.verdict, reason), []).append(each)
        for _, (result, *others) in sorted(groups.items(), key=lambda group: group[0][0]):
            self._failure(result, len(others), same_run)

    def _failure(self, result: Result, others: int, same_run: Sequence[str]) -> None:
        obligation, outcome, screen = result.obligation, result.outcome, self.screen
        more = f" and {others} more, listed above" if others else ""
        screen.say(f"\n{outcome.verdict.upper()} {obligation.id}{more}", COLOURS[outcome.verdict])
        screen.tell(f"  Claim: {obligation.claim}")
        if outcome.bounds:
            screen.tell(f"  Bounds: {outcome.reach}")
        for line in outcome.detail.splitlines():
            screen.tell(f"  {line}")
        self._witness(result)
        screen.say(f"  Again: {shlex.join(['latticework', 'verify', *same_run, '--only', obligation.id])}")
        if outcome.paste:
            screen.say(f"  As a test:\n\n{outcome.paste}".rstrip())

    def _witness(self, result: Result) -> None:
        if (witness := result.outcome.witness) is None:
            return
        tell = self.screen.tell
        tell(f"  {witness.sentence}")
        for number, frame in enumerate(witness.frames[1:], start=1):
            tell(f"    {number}. {frame.text}")
        if result.obligation.engine == "z3-induction" and len(witness.frames) <= 2:  # one step, and no run
            for label, frame in zip(("Before", "After"), witness.frames, strict=False):
                tell(f"  {label}: {compact(frame.state)}")
        elif not witness.frames:
            for op in witness.history:
                tell(f"    {compact(op)}")
        if stop := witness.refusal:
            tell(f"  {stop.machine} {stop.verb} step {stop.frame} by `{stop.guard}`. {stop.reason}")
        for label, path in zip(("Trace", "Diagram"), self.paths[result.obligation.id], strict=True):
            if path:
                self.screen.say(f"  {label}: {self.out / path}")


def compact(value: object) -> str:
    """A state on one line, without its empty fields."""
    if isinstance(value, Record):
        fields = ((name, getattr(value, name)) for name in value.__struct_fields__)
        return (
            "("
            + ", ".join(f"{name}={compact(each)}" for name, each in fields if each or type(each) is int)
            + ")"
        )
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {compact(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(map(compact, value))) + "}"
    return str(value)
