import pytest


@pytest.fixture
def without_samples(monkeypatch):
    """Leaves out Hypothesis's schedules, which take a third of the time. The table's runs have them."""
    monkeypatch.setattr("latticework.conformance.sampling.samples", lambda methods: ())
