"""Output replaces what we wrote, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from latticework import Runtime, check
from latticework.cli import main
from latticework.langgraph import Recorder
from latticework.output.folder import Folder
from latticework.runtimes import output
from latticework.spec.errors import UsageError

HERE = Path(__file__).parent
TRACE = """\
{"id": 1, "agent": "a", "read_time": 0, "write_time": 1, "read_values": {"n": null}, "write_values": {"n":1}}
{"id": 2, "agent": "b", "read_time": 0, "write_time": 2, "read_values": {"n": null}, "write_values": {"n":2}}
"""
CLEAN = '{"agent": "a", "read_time": 0, "write_time": 1}'
COMMANDS = {
    "check": "check run.jsonl",
    "conform": "conform unguarded",
    "simulate": "simulate triage --runs 10",
    "tlc": "tlc LastWriterWins.tla",
    "verify": "verify --only inhabited/L0/A1/z3-bmc --jobs 1",
}
WORK = {
    "check": "api.check_all",
    "conform": "api.conform",
    "simulate": "_measure",
    "tlc": "check_file",
    "verify": "_discharge",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run.jsonl").write_text(TRACE)
    Path("clean.jsonl").write_text(CLEAN)
    for file in (HERE.parents[1] / "examples/tla").glob("LastWriterWins.*"):
        shutil.copy(file, tmp_path)


@pytest.fixture
def earlier():
    """What each command and both exports wrote before there were checksums."""
    with tarfile.open(HERE / "without-checksums.tar.xz") as archive:
        archive.extractall(filter="data")


def run(line):
    return main(line.split())


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def mine(name, text="mine\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))


@pytest.fixture
def refused(monkeypatch, capsys):
    def refused(line, cause):
        before, command = everything(), line.split()[0]
        with monkeypatch.context() as patch:
            if command in WORK:
                patch.delattr(f"latticework.commands.{command}.{WORK[command]}")  # no work may start
            assert run(line) == 2
        assert cause in capsys.readouterr().err
        assert everything() == before

    return refused


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((command, "index.html") for command in COMMANDS),
        ("check", ".manifest"),
        ("check", "trace-1-1-A1-1.svg"),
        ("conform", "test_conform.py"),
        ("conform", "A1.jsonl"),
        ("simulate", "triage.svg"),
        ("tlc", "log.jsonl"),
        ("verify", "machines/L0.html"),
        ("verify", "witnesses"),
    ],
)
def test_a_users_file_in_the_folder_is_refused_before_any_work(command, name, refused):
    mine(f"out/{name}")
    refused(f"{COMMANDS[command]} --out out", f"out/{name}")


@pytest.mark.parametrize("command", [COMMANDS[each] for each in COMMANDS if each != "tlc"])
@pytest.mark.parametrize("text", ["class Store: ...\n", '{\n  "version": 1\n}\n'])
def test_json_never_replaces_a_users_file(command, text, refused):
    mine("mine.json", text)
    refused(f"{command} --json mine.json", "mine.json exists already")


def test_a_starting_file_replaces_nothing(refused):
    assert run("new anomaly echo") == 0
    refused("new anomaly echo", "echo.py exists already")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_replaces_what_it_wrote_before_there_were_checksums(command, earlier):
    line = f"{COMMANDS[command]} --out {command}" + f" --json {command}.json" * (command != "tlc")
    mine(f"{command}/notes.txt")
    before = names(command)
    assert run(line) in (0, 1)
    newer = ("released-cascade", "unseen-own-write")  # anomalies that were not looked for then
    assert {name for name in names(command) if not name.startswith(newer)} == {*before, ".manifest"}
    assert 'name="generator"' in Path(command, "index.html").read_text()
    assert Path(command, "notes.txt").read_text() == "mine\n"
    assert run(f"check run.jsonl --out {command} --json list.json") == 1


def test_an_earlier_folder_loses_its_stale_files_and_keeps_its_edits(earlier, refused):
    assert run("check clean.jsonl --out check") == 0
    assert names("check") == [".manifest", "index.html"]
    edit("conform/test_conform.py", "steps = [", "steps = [  # mine")
    refused("conform unguarded --out conform", "test_conform.py")
    mine("verify/cube.svg", "<svg></svg>\n")
    refused(f"{COMMANDS['verify']} --out verify", "cube.svg")


def test_stale_files_go_unless_edited_and_another_commands_stay():
    assert run("simulate triage --runs 10 --out out") == 0
    assert run("check run.jsonl --out out") == 1
    assert run("check clean.jsonl --out out") == 0
    assert names("out") == [".manifest", "index.html", "triage.svg"]
    folder = Folder(Path("other"), ["*.svg"])
    folder.update({"a.svg": "a", "b.svg": "b"})
    mine("other/b.svg")
    folder.update({})
    assert names("other") == [".manifest", "b.svg"]


def test_what_the_user_has_edited_is_theirs(refused):
    assert run("check run.jsonl --out out --json report.json") == 1
    edit("out/index.html", "Trace check", "Our incident")
    edit("report.json", '"count": 1', '"count": 0')
    refused("check run.jsonl --out out", "out/index.html")
    refused("check run.jsonl --json report.json", "report.json")
    Path("out/.manifest").unlink()
    refused("check run.jsonl --out out", "out/index.html")


def test_a_checkout_with_other_line_ends_is_still_ours():
    assert run("check run.jsonl --out out") == 1
    for path in Path("out").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert run("check clean.jsonl --out out") == 0
    assert names("out") == [".manifest", "index.html"]


def test_output_never_replaces_an_input_even_if_we_wrote_it(earlier, refused):
    Path("empty.py").touch()
    Path("link").symlink_to("check.json")
    refused("check check.json --json link", "which this run reads")
    refused("check run.jsonl --with empty.py --json empty.py", "which this run reads")
    refused("conform conform/test_conform.py:Store --out conform", "which this run reads")
    refused("check . --json runtime.jsonl", "runtime.jsonl")


@pytest.mark.parametrize("json_at", ["out/index.html", "out/.manifest", "out"])
def test_json_and_out_cannot_meet(json_at, refused):
    refused(f"check run.jsonl --out out --json {json_at}", "would both write")


def test_a_report_can_lie_among_the_traces_and_the_pages():
    assert [run("check . --json report.json --out .") for _ in range(2)] == [1, 1]
    assert json.loads(Path("report.json").read_text())["skipped"] == ["report.json"]


def test_a_link_that_is_named_is_followed_and_one_in_the_folder_is_not(refused):
    Path("real").mkdir()
    Path("out").symlink_to("real")
    Path("link.json").symlink_to("real.json")
    assert [run("check run.jsonl --out out --json link.json") for _ in range(2)] == [1, 1]
    assert Path("link.json").is_symlink() and Path("real.json").is_file()
    Path("real/index.html").unlink()
    Path("real/index.html").symlink_to("../elsewhere.html")
    refused("check run.jsonl --out out", "index.html is a link")
    Path("gallery").mkdir()
    Path("gallery/witnesses").symlink_to("../real")
    refused(f"{COMMANDS['verify']} --out gallery", "witnesses is a link")


def test_a_manifest_owns_nothing_outside_its_folder():
    Folder(Path(), ["*.svg"]).update({"a.svg": "a"})
    mine("out/.manifest", Path(".manifest").read_text().replace("a.svg", "../a.svg"))
    Folder(Path("out"), ["*/*.svg"]).update({})
    assert Path("a.svg").exists()


def test_replacing_keeps_the_mode():
    assert run("check run.jsonl --out out --json report.json") == 1
    files = [Path("out/index.html"), Path("report.json")]
    for file in files:
        file.chmod(0o640)
    assert run("check clean.jsonl --out out --json report.json") == 0
    for file in files:
        assert file.stat().st_mode & 0o777 == 0o640 and "clean" in file.read_text()


def test_an_empty_file_is_filled_where_it_is():
    with Path("made-by-mktemp").open("w+") as held:
        assert run("check run.jsonl --json made-by-mktemp") == 1
        assert json.load(held)["version"] == 1


def test_only_a_full_gallery_replaces_a_full_gallery(earlier, refused):
    page = Path("verify/index.html").read_text()
    start = page.index('<p class="notice">')
    mine("verify/index.html", page[:start] + page[page.index("</p>", start) + 4 :])
    for command in (COMMANDS["verify"], "verify --shard 1/8", COMMANDS["check"]):
        refused(f"{command} --out verify", "holds a full gallery")
    index = Path("verify").rename("latticework-out") / "index.html"
    before = index.read_text()
    assert run(COMMANDS["verify"]) == 0
    assert index.read_text() == before and Path("latticework-out/partial/index.html").exists()


@pytest.mark.parametrize("writes", range(5))
def test_a_run_that_was_interrupted_leaves_only_files_of_ours(writes, monkeypatch):
    folder, write, left = Folder(Path("out"), ["*.svg"]), output.write, iter(range(writes))
    folder.update({"a.svg": "1", "b.svg": "1", "stale.svg": "1"})

    def interrupted(path, chunks):
        write(path, chunks if next(left, None) is not None else (1 / 0 for _ in chunks))

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(output, "write", interrupted)
        folder.update({"a.svg": "2", "b.svg": "2", "c.svg": "2"})
    folder.require_free()
    folder.update({"a.svg": "3"})
    assert names("out") == [".manifest", "a.svg"]


def test_standard_output_is_written_where_it_stands():
    export = "r = latticework.Runtime(); r.run('a', lambda tx: tx.write('n', 1)); r.export('/dev/stdout')"
    script = f"""echo before; "$0" -c "import latticework; {export}"; echo after"""
    with Path("log").open("w") as log:
        subprocess.run(["sh", "-c", script, sys.executable], stdout=log, check=True)
    before, record, after = Path("log").read_text().splitlines()
    assert (before, json.loads(record)["agent"], after) == ("before", "a", "after")
    command = [sys.executable, "-m", "latticework", "check", "run.jsonl", "--json", "/dev/stdout"]
    Path("piped.json").write_bytes(subprocess.run(command, capture_output=True).stdout)
    assert json.loads(Path("piped.json").read_text())["version"] == 1
    assert run("check run.jsonl --json piped.json") == 1


def test_json_goes_into_a_pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert run("check run.jsonl --json pipe") == 1
        assert json.load(pipe)["version"] == 1


def runtime_with(url=None):
    runtime = Runtime(url=url)
    for value in ("é", 2):
        runtime.run("a", lambda tx, value=value: tx.write("n", value))
    return runtime


@pytest.mark.parametrize("source", [runtime_with, Recorder])
def test_an_export_replaces_an_export_and_keeps_its_mode(source, earlier):
    runtime_with().export("new.jsonl")
    assert (check("new.jsonl").operations, check("new.jsonl").warnings) == (2, ())
    for path in map(Path, ["new.jsonl", "runtime.jsonl", "recorder.jsonl"]):
        path.chmod(0o600)
        source().export(path)
        assert len(path.read_text().splitlines()) == len(source().history())
        assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("source", [runtime_with, Recorder])
def test_an_export_replaces_nothing_else(source, earlier):
    for name in ("edited", "extended"):
        runtime_with().export(name)
    edit("edited", '"agent": "a"', '"agent": "b"')
    mine("extended", Path("extended").read_text() + TRACE)
    mine("runtime.jsonl", Path("runtime.jsonl").read_text() + TRACE)
    mine("versioned", TRACE.replace("}}", '}, "trace_version": 1}'))
    run("check run.jsonl --json report.json")
    before = everything()
    for name in ("run.jsonl", "versioned", "edited", "extended", "runtime.jsonl", "report.json", "check"):
        with pytest.raises(UsageError, match=f"{name} .* left as it is"):
            source().export(name)
    assert everything() == before


def test_an_export_leaves_a_database_alone_and_never_opens_a_live_one(monkeypatch):
    with runtime_with("sqlite:///e.db") as runtime, monkeypatch.context() as patch:
        Path("link").symlink_to("e.db")
        patch.delattr(Path, "open")
        for name in ("e.db", "e.db-wal", "e.db-shm", "e.db-journal", "link"):
            with pytest.raises(UsageError, match="SQLite database"):
                runtime.export(name)
    with pytest.raises(UsageError, match=r"e\.db"):
        Runtime().export("e.db")
    with Runtime(url="sqlite:///e.db") as runtime:
        assert runtime.get("n") == 2
