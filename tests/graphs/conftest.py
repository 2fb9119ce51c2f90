import os
from importlib.util import find_spec

import pytest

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
