"""Runs every snippet of the manual. The blocks of one page run in order, in one empty folder.

A `python` block is run, and a block with title="name" is written to that file. In a `console` block each
`$ ` line is run, must exit 0 or as its `# exits N` says, and must print every line shown below it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import postgres
import pytest

from latticework.extensions import load
from latticework.proofs import selection
from latticework.proofs.plan import Plan

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
DATABASE = "postgresql://localhost/agents"
DRIVER = """
import sys
names = {"__name__": "__main__"}
for line in iter(sys.stdin.readline, ""):
    exec(compile(eval(line), "snippet", "exec"), names)
    print("\\0done", flush=True)
"""


def squeezed(text):
    return " ".join(text.split())


def run_console(block, folder, env):
    for session in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = session.replace("\\\n", " ").splitlines()
        status = re.search(r"# exits (\d)$", command)
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, capture_output=True, text=True, timeout=600
        )
        output = done.stdout + done.stderr
        assert done.returncode == (int(status[1]) if status else 0), f"{command}\n{output}"
        for line in shown:
            for part in line.split("..."):
                assert squeezed(part) in squeezed(output), f"{command} did not print {part!r}:\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    for name in ("examples", "spec"):
        (tmp_path / name).symlink_to(ROOT / name)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen(
        [sys.executable, "-c", DRIVER], cwd=tmp_path, env=env, text=True,
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    ) as python:  # fmt: skip
        for language, title, block in blocks:
            if DATABASE in block and language in ("python", "console"):
                block = block.replace(DATABASE, postgres.shared_server().new_database())
            if title:
                (tmp_path / title).write_text(block)
            elif language == "console":
                run_console(block, tmp_path, env)
            elif language == "python":
                print(repr(block), file=python.stdin, flush=True)
                output = ""
                while (line := python.stdout.readline()) and not line.endswith("\0done\n"):
                    output += line
                assert line, f"{block}\n{output}"
            else:
                assert language in ("text", "json", "tla", "sh"), f"a {language} block would not be run"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", ROOT / "benchmarks" / "README.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_and_commands_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", BLOCK.sub("", text)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or target.suffix != ".md" or anchor in anchors(target), f"{name}#{anchor}"
    shell = "".join(block for language, _, block in BLOCK.findall(text) if language == "sh")
    for goal in re.findall(r"^make ([\w-]+)", shell, re.MULTILINE):
        assert f"\n{goal}:" in (ROOT / "Makefile").read_text(), goal
    for script in re.findall(r"benchmarks/\w+\.py", text):
        assert (ROOT / script).exists(), script


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_pattern_in_the_table_of_papers_selects_an_obligation():
    patterns = re.findall(r"`(\S+/\S+)`", (ROOT / "docs" / "papers.md").read_text())
    assert len(patterns) > 30
    assert selection.derive(Plan(load(), only=tuple(patterns)))  # raises if one selects nothing


def test_the_manual_lists_the_whole_catalogue():
    assert {*re.findall(r"^\| `([\w-]+)`", (ROOT / "docs" / "anomalies.md").read_text(), re.MULTILINE)} == {
        *load().anomalies
    }
