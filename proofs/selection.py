"""Derives every obligation of a plan, and picks those that a run is asked for."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import get_args

from latticework.proofs import obligations
from latticework.proofs.obligation import Kind, Obligation
from latticework.proofs.plan import Plan
from latticework.proofs.runner import batches
from latticework.spec.discovery import modules
from latticework.spec.errors import UsageError


def derive(plan: Plan) -> list[Obligation]:
    """The obligations that the plan selects, by kind. A glob that matches none is an error."""
    found = [obligation for family in modules(obligations) for obligation in family.derive(plan)]
    ids = Counter(each for obligation in found for each in obligation.possible_ids)
    if twice := [each for each, count in ids.items() if count > 1]:
        raise UsageError(f"two obligations have the id {twice[0]}; rename the anomaly or level in it")
    for glob in plan.only:
        if not any(fnmatchcase(each, glob) for each in ids):
            raise UsageError(
                f"--only {glob!r} matches no obligation; `latticework verify --list` shows their ids"
            )
    selected = [obligation for obligation in found if any(map(plan.selects, obligation.possible_ids))]
    return sorted(selected, key=lambda obligation: get_args(Kind).index(obligation.kind))


def shard(selected: Sequence[Obligation], number: int, of: int) -> list[Obligation]:
    """One of `of` parts of about equal cost, counted from 1. A batch is never split."""
    costs, mine = [0.0] * of, set()
    for batch in batches(selected):
        lightest = costs.index(min(costs))
        costs[lightest] += sum(selected[index].cost for index in batch)
        if lightest == number - 1:
            mine.update(batch)
    return [obligation for index, obligation in enumerate(selected) if index in mine]
