import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from postgres import free_port, shared_server

from latticework import Runtime

SMALL = ("--bounds", "agents=2,cells=1,values=2,ops=2,tools=0,effects=0,replicas=0,drafts=0")
OLD_READ = '''\
from latticework import anomaly

@anomaly("old-read")
def old_read(h):
    """{i} read an old {c}."""
    for i in h:
        for j in h:
            for c in i.read_set & j.write_set:
                if not j.aborted and j.write_time <= i.read_time and i.read_values[c] != j.write_values[c]:
                    if not any(c in k.write_set and j.write_time < k.write_time <= i.read_time for k in h):
                        yield i, c
'''


@pytest.fixture
def latticework(tmp_path):
    def run(*args, env=None):
        command = [sys.executable, "-m", "latticework", *args]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | (env or {}), capture_output=True, text=True
        )

    return run


@pytest.fixture
def verify(latticework, tmp_path):
    def run(*args, env=None):
        done = latticework("verify", "--out", "out", "--json", "run.json", *args, env=env)
        assert "Traceback" not in done.stdout + done.stderr
        done.json = json.loads((tmp_path / "run.json").read_text()) if done.returncode != 2 else None
        return done

    return run


@pytest.fixture
def starter(latticework, tmp_path):
    """The starting file with its optional parts switched on, and one more change."""

    def write(old="", new=""):
        assert latticework("new", "anomaly", "mine").returncode == 0
        text = re.sub(r"^#: ?", "", (tmp_path / "mine.py").read_text(), flags=re.MULTILINE)
        assert old in text
        (tmp_path / "mine.py").write_text(text.replace(old, new))
        return ("--with", "mine.py", *SMALL)

    return write


def test_a_strictness_witness_is_a_trace_that_check_reads(verify, latticework, tmp_path):
    done = verify("--only", "strict/L0/L1/*", "--only", "prevents/L1/A1/z3-*", *SMALL)
    strict = done.json["obligations"][-1]
    assert [each["verdict"] for each in done.json["obligations"]] == ["exhausted", "proved", "witnessed"]
    assert (done.returncode, done.json["matrix"]) == (0, {"L1": {"A1": "prevents"}})
    assert (tmp_path / "out" / strict["diagram"]).read_text().startswith("<svg")
    checked = latticework("check", f"out/{strict['trace']}", "--json", "-")
    [trace] = json.loads(checked.stdout)["traces"]
    others = {name: each["status"] for name, each in trace["anomalies"].items() if each["status"] != "absent"}
    assert others == {"A1": "found", "A7": "unchecked"}  # no operation names a basis
    assert trace["operations"] == 2


def test_a_second_run_changes_no_file(verify, tmp_path):
    def files(seed):
        verify("--only", "admits/L0/[Al][13o]*", *SMALL, env={"PYTHONHASHSEED": seed})
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    assert files("1") == files("2")


def test_without_the_jar_tlc_is_unknown(verify):
    done = verify("--only", "prevents/L1/A1/tlc", env={"TLA2TOOLS_JAR": "nowhere.jar"})
    assert (done.returncode, done.json["matrix"]) == (3, {"L1": {"A1": "unknown"}})
    assert "Point it at a tla2tools.jar" in done.stdout


def test_a_time_out_is_inconclusive(verify):
    done = verify("--only", "admits/L0/A4/*", "--timeout", "0.01")
    assert (done.returncode, done.json["obligations"][0]["ok"]) == (3, False)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--only", "nothing"), "matches no obligation"),
        (
            ("--only", "prevents/L1/blind-overwrite/*", *SMALL),
            "found admits/L1/blind-overwrite/z3-bmc instead",
        ),
        (("--bounds", "agent=3"), "did you mean `agents`?"),
        (("--bounds", "ops=0"), "from 1 to 32"),
        (("--shard", "9/8"), "--shard takes"),
        (("--with", "absent.py"), "no such file"),
    ],
)
def test_bad_usage(verify, args, message):
    done = verify(*args)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_failure_shows_its_claim_its_trace_and_a_command_that_repeats_it(verify, latticework, starter):
    done = verify(*starter("<= op.read_set", "<= op.write_set"), "--only", "prevents/no-mine/mine/z3-bmc")
    assert (done.returncode, done.json["matrix"]) == (1, {"no-mine": {"mine": "admits"}})
    assert "Claim: no-mine prevents mine." in done.stdout
    assert "2. Operation 0 commits, writing c1 = x." in done.stdout
    _, *again = shlex.split(re.search(r"Again: (.*)", done.stdout)[1])
    assert latticework(*again).returncode == 1


def test_a_guard_that_refuses_everything_fails_progress(verify, starter):
    done = verify(*starter("op.write_set <= op.read_set", "False"), "--only", "p*/no-mine/[mh]*/z3-bmc")
    assert {each["kind"]: each["verdict"] for each in done.json["obligations"]} == {
        "prevents": "unknown",
        "progress": "refuted",
    }


def test_an_anomaly_that_cannot_happen_fails_and_is_prevented_by_nobody(verify, starter):
    done = verify(*starter("not in op.read_set", "not in op.write_set"), "--only", "*/L[01]/mine/z3-bmc")
    assert (done.returncode, done.json["implies"]) == (1, [])
    assert "Nothing within the bounds exhibits" in done.stdout
    assert "prevents" not in {cells["mine"] for cells in done.json["matrix"].values()}


def test_a_cell_that_only_short_runs_were_searched_for_says_so(verify, tmp_path):
    (tmp_path / "old.py").write_text(OLD_READ)
    cells = ("--only", "[ap]*/L4/old-read/z3-bmc", "--only", "[ap]*/ssi/old-read/z3-bmc")
    done = verify("--with", "old.py", *cells, "--bounds", f"{SMALL[1]},ops=3,replicas=1,steps=6")
    assert done.json["matrix"] == {"L4": {"old-read": "admits"}, "ssi": {"old-read": "prevents"}}
    assert "For old-read on ssi, `prevents` covers runs of up to 6 steps" in done.stdout


def test_a_verdict_names_every_scope_and_the_actions_left_out(verify):
    done = verify("--only", "lemma/outbox/one-branch-wins/explore", "--only", "lemma/irrevocable/*/explore")
    said = " ".join(done.stdout.split())
    assert "branches=0; and ops=2, effects=0, kinds=1, resources=1, branches=1" in said
    assert "with no abandon or expire or retract or enqueue" in said


def test_the_starting_file_verifies_with_every_part_on(verify, starter):
    only = ("*/no-mine/mine/*", "*/L1/no-mine/*", "*/mine/detector/explore", "implies/[bl][lo]*/mine/*")
    done = verify(*starter(), *(f"--only={glob}" for glob in only))
    assert done.returncode == 0, done.stdout
    assert done.json["implies"] == [["blind-overwrite", "mine"]]
    assert {"proved", "exhausted", "witnessed"} == {each["verdict"] for each in done.json["obligations"]}


@pytest.mark.parametrize("options", ["", "?options=-csearch_path%3Dpublic"])
def test_the_store_is_checked_on_postgres_and_the_users_own_is_left_alone(verify, options):
    postgres_url = shared_server().new_database()
    import psycopg

    with Runtime(url=postgres_url) as runtime:
        runtime.run("ann", lambda tx: tx.write("a", 1))
        before = runtime.state(), runtime.history()
        done = verify("--postgres", postgres_url + options, "--only", "lemma/stores/postgres*")
        assert done.returncode == 0 and "3 of 3 obligations hold" in done.stdout
        assert (runtime.state(), runtime.history()) == before
    with psycopg.connect(postgres_url) as connection:
        assert not connection.execute("SELECT FROM pg_namespace WHERE nspname LIKE 'latticework%'").rowcount


def test_a_postgres_that_is_down_is_no_pass_and_its_password_is_not_shown(verify, tmp_path):
    pytest.importorskip("psycopg")
    url = f"postgresql://ann:s3cret@127.0.0.1:{free_port()}/db"
    done = verify("--postgres", url, "--only", "lemma/stores/postgres*", "--junit", "run.xml")
    assert done.returncode == 2 and "Connection refused" in done.stderr
    written = [each.read_text() for each in tmp_path.rglob("*") if each.is_file()]
    assert not any("s3cret" in text for text in (done.stdout, done.stderr, *written))
    assert "postgresql://host/db" in verify("--postgres", "sqlite:///agents.db").stderr
