"""How long the example protocols take to prove, and how many shipped proofs survive without their lemmas.

python benchmarks/inference.py                 # the examples
python benchmarks/inference.py --strip L2 ssi  # these machines, with every written lemma taken away
python benchmarks/inference.py --strip         # all levels and protocols; this takes many minutes
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from latticework.extensions import load
from latticework.proofs.goals import free_of
from latticework.proofs.inference.proof import prove
from latticework.proofs.inference.search import Goal
from latticework.proofs.plan import Plan, Row

EXAMPLES = Path(__file__).parent.parent / "examples" / "protocols"
NAMES = ("lease", "lock_server", "two_phase_commit", "sharded_store", "approval")
RUNS = {
    "Load only (`--list`)": ["--list"],
    "Infer and prove": ["--only", "invariant/*/z3-induction"],
    "Every engine": [],
}
FATES = ("Needs no lemma", "Restored", "Not restored")


def line(*entries: object) -> None:
    print("|", " | ".join(map(str, entries)), "|", flush=True)


def head(*titles: str) -> None:
    line(*titles)
    line(*["---"] * len(titles))


def verify(name: str, arguments: list[str]) -> tuple[float, str]:
    """The seconds of the whole command, from Python's start to the last page written, and what it printed."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "latticework", "verify", "--with", str(EXAMPLES / f"{name}.py")]
        started = time.monotonic()
        done = subprocess.run(
            [*command, "--out", out, *arguments], check=True, capture_output=True, text=True
        )
        return time.monotonic() - started, done.stdout


def examples() -> None:
    head("Example", "Lemmas inferred", *RUNS)
    for name in NAMES:
        runs = [verify(name, arguments) for arguments in RUNS.values()]
        line(f"`{name}`", runs[-1][1].count("\ndef "), *(f"{seconds:.1f} s" for seconds, _ in runs))


def goals(plan: Plan, row: Row) -> Iterator[tuple[str, Goal]]:
    """What `verify` proves of the row by induction: each anomaly that it prevents, and its refinement."""
    for name in (*row.prevents, *row.incidental):
        yield name, Goal(free_of(row.machine, plan.catalogue.anomalies[name]))
    if row.is_runtime:
        yield f"refines {row.level}", Goal(abstract=plan.rows[row.level].machine)


def strip(names: list[str]) -> None:
    plan = Plan(load())
    total: Counter[str] = Counter()
    head("Machine", "Written lemmas", "Proofs", *FATES, "CPU")
    for row in (plan.rows[name] for name in names or plan.rows):
        bare, started = replace(row.machine, lemmas=(), parent=None), time.process_time()
        fates: dict[str, list[str]] = {fate: [] for fate in FATES}
        for label, goal in goals(plan, row):
            found = prove(bare, goal, {})
            fates[FATES[bool(found.paste) if found.ok else 2]].append(label)
        counts = {fate: len(labels) for fate, labels in fates.items()}
        total.update(counts)
        if proofs := sum(counts.values()):
            lost = ", ".join(fates[FATES[2]]) or 0
            cpu = f"{time.process_time() - started:.0f} s"
            line(row.name, len(row.machine.lemmas), proofs, counts[FATES[0]], counts[FATES[1]], lost, cpu)
    line("All", "", total.total(), *(total[fate] for fate in FATES), "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--strip", nargs="*", metavar="MACHINE")
    chosen = parser.parse_args().strip
    examples() if chosen is None else strip(chosen)
