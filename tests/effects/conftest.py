import pytest
from effects_world import World, new_url


@pytest.fixture
def world():
    return World()


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def stored_world(request, tmp_path):
    world = World(new_url(request.param, tmp_path))
    with world.runtime:
        yield world


@pytest.fixture(params=["sqlite", "postgresql"])
def durable_url(request, tmp_path):
    return new_url(request.param, tmp_path)
