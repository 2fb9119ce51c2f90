import os
import signal
import subprocess

import pytest

from latticework.extensions import load
from latticework.proofs import runner, selection
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan
from latticework.spec.errors import UsageError


def outcomes(*discharges, limit=60):
    obligations = [
        Obligation("lemma", "s", str(n), "explore", "", each, "one") for n, each in enumerate(discharges)
    ]
    found = dict(runner.discharge(obligations, 2, limit))
    return [found[n].outcome for n in range(len(discharges))]


def fine():
    return Outcome("proved")


def test_a_time_out_is_unknown_ends_its_children_and_spares_the_rest_of_the_batch():
    reader, writer = os.pipe()

    def hangs():
        subprocess.run(["sleep", "600"], pass_fds=[writer])

    late, after = outcomes(hangs, fine, limit=2)
    os.close(writer)
    assert (late.verdict, late.detail, after.verdict) == (
        "unknown",
        "Timed out after 2 s; see --timeout.",
        "proved",
    )
    assert os.read(reader, 1) == b""  # nothing holds the pipe open any more


def test_a_crash_is_unknown():
    raised, killed, after = outcomes(lambda: 1 / 0, lambda: os.kill(os.getpid(), signal.SIGKILL), fine)
    assert [each.verdict for each in (raised, killed, after)] == ["unknown", "unknown", "proved"]
    assert "ZeroDivisionError" in raised.detail


def test_a_fault_of_the_user_stops_the_run():
    def bad():
        raise UsageError("yours")

    with pytest.raises(UsageError, match="yours"):
        outcomes(bad)


def test_shards_split_the_run_and_a_deep_run_has_every_obligation():
    everything = selection.derive(Plan(load()))
    shards = [selection.shard(everything, number, 8) for number in range(1, 9)]
    assert all(shards)
    assert sorted(each.id for part in shards for each in part) == sorted(each.id for each in everything)
    assert {each.id for each in selection.derive(Plan(load(), deep=True))} >= {each.id for each in everything}
