import itertools

import pytest
from postgres import postgres_server, postgres_url, shared_server  # noqa: F401

from latticework.runtimes.runtime import Runtime


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request):
    return request.param


@pytest.fixture
def new_url(store, tmp_path):
    """Makes the URL of an empty store."""
    numbers = itertools.count()
    return {
        "memory": lambda: None,
        "sqlite": lambda: f"sqlite:///{tmp_path}/{next(numbers)}.db",
        "postgres": lambda: shared_server().new_schema(),
    }[store]


@pytest.fixture
def make(new_url):
    """Makes runtimes that share one store; in memory, each has its own."""
    url, made = new_url(), []

    def make(level="L4", **options):
        made.append(Runtime(level, url, **options))
        return made[-1]

    make.url = url
    yield make
    for runtime in made:
        runtime.close()
