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


def seconds(file: Path, *arguments: str) -> float:
    """Of the whole command, from Python's start to the last page written."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "latticework", "verify", "--with", str(file), "--out", out]
        started = time.monotonic()
        subprocess.run([*command, *arguments], check=True, capture_output=True)
        return time.monotonic() - started


def examples() -> None:
    """`--list` loads the file and proves nothing, so it is the baseline."""
    runs = {"--list": ["--list"], "the proof": ["--only", "invariant/*/z3-induction"], "every engine": []}
    print(f"{'seconds':<18}", *(f"{label:>13}" for label in runs))
    for name in NAMES:
        times = (seconds(EXAMPLES / f"{name}.py", *arguments) for arguments in runs.values())
        print(f"{name:<18}", *(f"{each:>13.1f}" for each in times), flush=True)


def goals(plan: Plan, row: Row) -> Iterator[tuple[str, Goal]]:
    """What `verify` proves of the row by induction: each cell that it claims, and its refinement."""
    for name in (*row.prevents, *row.incidental):
        yield name, Goal(free_of(row.machine, plan.catalogue.anomalies[name]))
    if row.is_runtime:
        yield f"refines {row.level}", Goal(abstract=plan.rows[row.level].machine)


def strip(names: list[str]) -> None:
    plan = Plan(load())
    tally: Counter[str] = Counter()
    for row in (plan.rows[name] for name in names or plan.rows):
        bare = replace(row.machine, lemmas=(), parent=None)
        for label, goal in goals(plan, row):
            started = time.process_time()
            found = prove(bare, goal, {})
            how = "not restored" if not found.ok else "restored" if found.paste else "needs no lemma"
            said = (
                f"{found.paste.count('_lemma_')} inferred"
                if found.paste
                else ""
                if found.ok
                else found.detail
            )
            tally[how] += 1
            print(
                f"{row.name:<10} {label:<17} {how:<15} {time.process_time() - started:5.1f} s  {said}",
                flush=True,
            )
    print(", ".join(f"{number} {how}" for how, number in sorted(tally.items())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--strip", nargs="*", metavar="MACHINE")
    chosen = parser.parse_args().strip
    examples() if chosen is None else strip(chosen)
