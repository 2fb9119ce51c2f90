"""Who takes part, what counts as a proposal, and the fixed rule that both protocols decide by."""

import reprlib
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any

from latticework.runtimes.values import decode, encode, require_name
from latticework.spec.errors import UsageError
from latticework.spec.values import freeze


class NotAProposal(UsageError):
    """The value is not a finite number, or not one of the choices."""


class TooManyFaults(Exception):
    """More than `f` members are known to be faulty, so nothing was decided. `faulty` says who and why."""

    def __init__(self, f: int, faulty: Mapping[str, str]) -> None:
        super().__init__(f, faulty)
        self.f, self.faulty = f, faulty

    def __str__(self) -> str:
        reasons = "; ".join(f"{member} {reason}" for member, reason in self.faulty.items())
        return f"no decision, as the group allows for {self.f} faulty and has {len(self.faulty)}: {reasons}"


@dataclass(frozen=True)
class Decision:
    value: Any  # None is "no agreement": no choice had more than `f` backers
    proposals: Mapping[str, Any]  # those that counted
    faulty: Mapping[str, str]  # the members that are known to be, and why

    @property
    def agreed(self) -> bool:
        return self.value is not None


class Terms:
    """A group that agrees on one of `choices`, or without them on a number."""

    def __init__(self, members: Iterable[str], f: int, choices: Sequence[Any] | None = None) -> None:
        if isinstance(members, str):
            raise UsageError(f"members are given as a list of names, not as {members!r:.60}")
        self.members, self.f = tuple(members), f
        for member in self.members:
            require_name(member, "a member")
        if len(set(self.members)) < len(self.members):
            raise UsageError("two members have the same name")
        if type(f) is not int or f < 0:
            raise UsageError(f"`f` is how many members may be faulty, from 0 up, not {f!r}")
        if len(self.members) <= 3 * f:
            raise UsageError(f"f={f} needs {3 * f + 1} or more members, and there are {len(self.members)}")
        self.choices = None if choices is None else _copied(choices)
        self._ranks = {freeze(choice): rank for rank, choice in enumerate(self.choices or ())}
        if len(self._ranks) < len(self.choices or ()):
            raise UsageError("two of the `choices` are the same")

    def require_member(self, member: str) -> None:
        if member not in self.members:
            raise UsageError(f"{member!r:.60} is not a member of this group")

    def rank(self, value: Any) -> float:
        """The proposal as a plain number: itself, or its place among the choices."""
        try:
            if self.choices is not None:
                return self._ranks[freeze(value)]
            if isinstance(value, int | float) and not isinstance(value, bool):
                number = int(value) if isinstance(value, int) else float(value)
                if abs(number) <= sys.float_info.max:
                    return number
        except Exception:  # the value is anybody's, and so is whatever comparing it raises
            pass
        expected = "a finite number" if self.choices is None else "one of the choices"
        raise NotAProposal(f"{brief(value)}, which is not {expected}")

    def value(self, rank: float) -> Any:
        return rank if self.choices is None else decode(encode(self.choices[int(rank)]))

    def decide(self, ranks: Mapping[str, float], faulty: Mapping[str, str]) -> Decision:
        """The rule, applied to the proposals. `faulty` has at least every member without one."""
        faulty = {member: faulty[member] for member in self.members if member in faulty}
        if len(faulty) > self.f:
            raise TooManyFaults(self.f, faulty)
        # With at most f missing, 2f + 1 are left, so f liars cannot fill either side of the median.
        rank = median_low(ranks.values()) if self.choices is None else plurality(ranks.values(), self.f)
        proposals = {member: self.value(ranks[member]) for member in self.members if member in ranks}
        return Decision(None if rank is None else self.value(rank), proposals, faulty)


def plurality(ranks: Collection[float], f: int) -> float | None:
    """The first of the choices with the most backers, if one of those must be honest."""
    backers = Counter(ranks)
    best = max(sorted(backers), key=backers.__getitem__)
    return best if backers[best] > f else None


def brief(value: Any) -> str:
    """Anybody's object as a short line that is safe to store and to print."""
    words = reprlib.Repr()
    words.maxstring, words.maxother = 60, 160
    try:
        text = words.repr(value)[:200]
    except Exception:
        text = f"a value of type {type(value).__name__}"
    return "".join(char if char.isprintable() else "?" for char in text)


def _copied(choices: Sequence[Any]) -> list[Any]:
    if not isinstance(choices, list | tuple) or not choices or any(choice is None for choice in choices):
        raise UsageError(f"`choices` is a list of one or more JSON values but None, not {brief(choices)}")
    return list(decode(encode(choices)))
