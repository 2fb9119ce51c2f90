import itertools
import textwrap

import pytest

from latticework.extensions import load
from latticework.proofs.matrix.rows import with_rows
from latticework.proofs.obligations.models import declared_models, obligations
from latticework.proofs.plan import Plan

HEAD = """\
from enum import StrEnum
from typing import NewType
from latticework import Action, Driver, LeadsTo, Machine, Map, Model, Record, replace
Job = NewType("Job", str)
"""
_numbers = itertools.count()


@pytest.fixture
def written(tmp_path):
    """Writes a user's file, under a name that no other test has imported."""

    def write(text, head=HEAD):
        file = tmp_path / f"mine_{next(_numbers)}.py"
        file.write_text(head + textwrap.dedent(text))
        return file

    return write


@pytest.fixture
def verify():
    """The outcomes of a file's own models, by id. TLC is slow to start, so a glob must name it."""

    def run(file, *only):
        plan = Plan(load([file], machines=True), only=only)
        models = plan.catalogue.models.values()
        if plan.catalogue.protocols or not models:
            models = with_rows([*declared_models(), *models], plan)
        wanted = [
            each
            for each in obligations(models, plan)
            if any(map(plan.selects, each.possible_ids))
            and (each.engine != "tlc" or any("tlc" in g for g in only))
        ]
        outcomes = [each.discharge() for each in wanted]
        return {each.decided(outcome).id: outcome for each, outcome in zip(wanted, outcomes, strict=True)}

    return run
