"""The example, the experiment, and the lock step on durable stores."""

import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from effects_world import new_url

from latticework.proofs.lockstep.sample import sample
from latticework.proofs.subjects.outbox import OUTBOX
from latticework.proofs.subjects.protocols import GATED

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
@pytest.mark.parametrize("model", [GATED, OUTBOX], ids=lambda model: model.name)
def test_the_runtime_follows_its_machines_on_durable_stores(model, store, tmp_path):
    def fresh(folders=itertools.count()):  # noqa: B008
        (folder := tmp_path / str(next(folders))).mkdir()
        return new_url(store, folder)

    sample(model, model.code.sampled, 3, 60, fresh)


def test_the_example_mails_once_under_gated():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/trip_booking.py"], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[2:] == [
        "  mails:  June 14, June 21",
        "gated: the trip is on June 21",
        "  booked: flight on June 21, hotel on June 21, car on June 21",
        "  mails:  June 21",
    ]


def test_amid_faults_only_gated_neither_leaks_nor_repeats_and_it_reports_all_that_is_unclean(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    measure = runpy.run_path(str(ROOT / "benchmarks/effects_faults.py"))["measure"]
    saga, gated = measure("saga", 0.3, False, 40), measure("gated", 0.3, False, 40)
    assert saga["Leaked sends"] > 0 and saga["Duplicated sends"] > 0
    assert gated["Leaked sends"] == gated["Duplicated sends"] == 0
    assert gated["Booked"] > saga["Booked"] and 40 - gated["Clean"] == gated["Left on record"]
