from random import Random

import pytest
from postgres import shared_server

from latticework.proofs.obligations.shell import broken_in_a_scene
from latticework.proofs.shell.stores import keeps_what_is_put
from latticework.runtimes.engine import scope


@pytest.mark.parametrize("seed", range(3))
def test_postgresql_answers_as_dictionaries_do(seed):
    assert list(keeps_what_is_put(shared_server().new_schema(), Random(seed), sections=40)) == []


def test_a_retry_after_a_call_is_found_and_told_in_a_small_scene(monkeypatch):
    monkeypatch.setattr(scope, "_tell_what_stands", lambda tx, error: None)
    told = next(how for seed in range(200) for how in broken_in_a_scene("pinned", Random(seed), 3, 4))
    assert "call" in told and told.count("Program(") <= 2
