import os
from importlib.util import find_spec

import pytest
from postgres import shared_server

MISSING = [name for name in ("langgraph", "langchain") if find_spec(name) is None]

# Nothing may reach the network, whatever the environment says.
for prefix in ("LANGSMITH", "LANGCHAIN"):
    os.environ[f"{prefix}_TRACING"] = os.environ[f"{prefix}_TRACING_V2"] = "false"


class WithoutTheExtra(pytest.Module):
    def collect(self):
        reason = f"needs {' and '.join(MISSING)}: pip install 'latticework[langgraph]'"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def pytest_pycollect_makemodule(module_path, parent):
    return WithoutTheExtra.from_parent(parent, path=module_path) if MISSING else None


@pytest.fixture(params=["sync", "async"])
def mode(request):
    return request.param


@pytest.fixture(params=["ToolNode", "create_agent"])
def host(request):
    return request.param


def _place(kind, tmp_path):
    if kind == "postgres":
        return shared_server().new_schema()
    return kind if kind == "memory" else str(tmp_path / "store.db")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def place(request, tmp_path):
    return _place(request.param, tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def shared(request, tmp_path):
    return _place(request.param, tmp_path)
