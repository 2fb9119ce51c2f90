"""Statuses 0 and 1 are verdicts. A command that did not reach one gives neither."""

import json
import os
import platform
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from latticework.cli import COMMANDS, main

RECORD = {"agent": "a", "read_time": 0, "write_time": 1}
ANOMALY = '''
import os, sys
from latticework import anomaly, detector

@anomaly("odd")
def odd(h):
    """{{op}} is odd."""
    for op in h:
        if op.aborted:
            yield op

@detector(odd)
def find(h):
    {}
    yield
'''
ADAPTER = """
import sys
class Store:
    def begin(self, agent): {}
    def read(self, tx, cell): ...
    def commit(self, tx, writes): ...
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run.jsonl").write_text(json.dumps(RECORD | {"aborted": True}))


def command(line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 120} | options
    return subprocess.run([sys.executable, "-m", "latticework", *line.split()], **options)


@pytest.mark.parametrize(
    "error", [MemoryError(), KeyError("x"), SystemExit(0), SystemExit(1), SystemExit("x")]
)
@pytest.mark.parametrize("name", COMMANDS)
def test_whatever_a_command_raises_is_inconclusive(name, error, monkeypatch, capsys):
    def run(args):
        raise error

    monkeypatch.setattr(f"latticework.commands.{name}.configure", lambda parser: None)
    monkeypatch.setattr(f"latticework.commands.{name}.run", run)
    assert main([name]) == 3
    assert "so there is no verdict" in capsys.readouterr().err


@pytest.mark.parametrize("library", ["numpy", "msgspec"])
def test_a_library_that_cannot_be_imported(library):
    Path(f"{library}.py").write_text("raise ImportError('it is broken')")
    done = command("check run.jsonl")
    assert (done.returncode, "it is broken" in done.stderr) == (3, True)


@pytest.mark.parametrize(
    ("text", "line", "status"),
    [
        ("import sys; sys.exit(0)", "check run.jsonl --with mine.py", 2),
        ("import sys; sys.exit(0)", "verify --with mine.py", 2),
        ("import sys; sys.exit(0)", "conform mine.py:Store", 2),
        (ANOMALY.format("sys.exit(0)"), "check run.jsonl --with mine.py", 3),
        (ANOMALY.format("sys.exit(0)"), "verify --with mine.py --only sound/odd/*/explore --jobs 1", 3),
        (ANOMALY.format("os._exit(0)"), "verify --with mine.py --only sound/odd/*/explore --jobs 1", 3),
        (ADAPTER.format("sys.exit(0)"), "conform mine.py:Store", 2),
        (ADAPTER.format("raise MemoryError"), "conform mine.py:Store", 3),
    ],
    ids=lambda each: str(each)[:40].strip(),
)
def test_a_users_file_that_ends_the_process(text, line, status):
    Path("mine.py").write_text(text)
    done = command(line)
    assert done.returncode == status, done.stdout + done.stderr


def test_a_dead_worker_of_simulate():
    Path("sitecustomize.py").write_text(
        "import os, latticework.simulation.experiment as e\ne.VirtualLoop = lambda: os._exit(0)"
    )
    done = command("simulate triage --runs 1000", env=os.environ | {"PYTHONPATH": str(Path.cwd())})
    assert (done.returncode, "BrokenProcessPool" in done.stderr) == (3, True)


@pytest.mark.parametrize("line", ["check run.jsonl", "verify --only inhabited/L0/A1/z3-bmc --jobs 1"])
def test_a_reader_that_has_gone(line):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = command(line, stdout=pipe)
    said = [each for each in done.stderr.splitlines() if not each.startswith("[")]  # all but progress
    assert (done.returncode, said) == (141, [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_real_limit_on_memory():
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (400 << 20,) * 2)
    assert command("check run.jsonl", preexec_fn=limit).returncode == 0
    with Path("huge.json").open("wb") as file:  # an array is read whole; this one takes no room on the disk
        file.write(b"[   ")
        file.truncate(1 << 30)
    done = command("check huge.json", preexec_fn=limit)
    assert done.returncode == 3 and "ran out of memory" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only there can an exit from C be caught")
@pytest.mark.parametrize("megabytes", [40, 70, 85, 100])
def test_too_little_memory_to_load_the_libraries(megabytes):
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (megabytes << 20,) * 2)
    done = command("check run.jsonl", preexec_fn=limit)
    assert done.returncode not in (0, 1) or "1 operation" in done.stdout
