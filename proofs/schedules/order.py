"""Which steps of a run had to come in that order, and which only happened to."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from latticework.proofs.schedules.steps import Access, Run, Step, clash, conflict, is_state


def pasts(steps: Sequence[Step]) -> list[int]:
    """For each step, as bits, those that come before it in every order that means the same."""
    return _pasts(steps, _conflicts(steps))


def races(run: Run, first: int) -> Iterator[tuple[int, list[int]]]:
    """Each step that might instead have come after a later one, from `first` on, with which it conflicts.

    With it come the actors that could go first to bring that about; none if that is not known.
    """
    steps = [*run.steps, *run.unfinished]
    conflicts = _conflicts(steps)
    before = _pasts(steps, conflicts)
    for late in range(max(first, 0), len(steps)):
        step = steps[late]
        settled = _closed(step.after, before)
        for early in _bits(conflicts[late] & ((1 << len(run.steps)) - 1)):
            rival = steps[early]
            if settled >> early & 1 or (step.takes is not None and step.takes == rival.releases):
                continue
            yield early, _starters(steps, before, early, late)
            # If it could have gone first there, that order will show its races with what came before.
            if step.since <= early and step.actor in rival.enabled:
                settled |= before[early]


def _starters(steps: Sequence[Step], before: Sequence[int], early: int, late: int) -> list[int]:
    """Those who begin what can be moved in front of the early step, up to the late one."""
    moved, starters = 0, []
    for index in range(early + 1, late + 1):
        step = steps[index]
        if index == late or (step.options and not before[index] >> early & 1):
            if not before[index] & moved and step.since <= early and step.actor in steps[early].enabled:
                starters += [step.actor] * (step.actor != steps[early].actor)
            moved |= 1 << index
    return starters


def _conflicts(steps: Sequence[Step]) -> list[int]:
    seen: defaultdict[Hashable, defaultdict[Access, int]] = defaultdict(lambda: defaultdict(int))
    found = []
    for index, step in enumerate(steps):
        earlier = 0
        for access in step.accesses:
            for other, where in seen[access.place.thing].items():
                if clash(access.mode, other.mode) and access.place.overlaps(other.place):
                    earlier |= where
        for access in step.accesses if step.options else ():  # one that was never taken has none
            seen[access.place.thing][access] |= 1 << index
        found.append(earlier)
    return found


def _pasts(steps: Sequence[Step], conflicts: Sequence[int]) -> list[int]:
    before: list[int] = []
    for step, rivals in zip(steps, conflicts, strict=True):
        before.append(_closed(step.after | rivals, before))
    return before


def _closed(bits: int, before: Sequence[int]) -> int:
    closed = 0
    while left := bits & ~closed:
        last = left.bit_length() - 1
        closed |= 1 << last | before[last]
    return closed


def _bits(bits: int) -> Iterator[int]:
    """From the highest down."""
    while bits:
        yield bits.bit_length() - 1
        bits ^= 1 << bits.bit_length() - 1


def sharing(run: Run) -> list[tuple[int, Step]]:
    """The steps that use the scenario's own state, and not only the scheduler's."""
    return [(i, step) for i, step in enumerate(run.steps) if any(map(is_state, step.accesses))]


def overlaps(run: Run) -> bool:
    """Two actors that share state were at work at the same time."""
    steps = sharing(run)
    for index, early in steps:
        for _, late in (each for each in steps if each[0] > index and each[1].actor != early.actor):
            branch = next((b for a, b in zip(early.lineage, late.lineage, strict=False) if a != b), None)
            if late.actor in early.enabled or (branch and branch[1] <= index):
                return True
    return False


def needs_splitting(run: Run) -> bool:
    """Another thread conflicts with the step of a task, and might have come in the middle of it."""
    return any(
        other.thread != step.thread and conflict(filter(is_state, step.accesses), other.accesses)
        for step in run.steps
        if step.joined
        for other in run.steps
    )
