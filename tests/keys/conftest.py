import pytest
from effects_world import new_url


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def url(request, tmp_path):
    return new_url(request.param, tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def durable_url(request, tmp_path):
    return new_url(request.param, tmp_path)
