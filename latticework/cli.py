"""The `latticework` command. Only the subcommand that is asked for is imported, so that it starts fast."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from latticework.spec.errors import UsageError

COMMANDS = {
    "verify": "discharge the proof obligations",
    "check": "find anomalies in traces of real agents",
    "new": "write a starting file for a new anomaly",
    "conform": "find the level of a store by driving it",
    "simulate": "measure what each level costs on a workload",
    "tlc": "run a TLA+ specification through TLC",
    "effects": "list and resolve effects that are in doubt",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="latticework",
        description="A verification workbench for concurrency anomalies in multi-agent LLM systems.",
        epilog="Exit status: 0 all is well, 1 a failure or an anomaly, 2 bad usage or input, 3 inconclusive.",
    )
    if argv is None and words[:1] == ["check"]:  # a program that passes `argv` keeps its process as it is
        _load_check()
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        if words[:1] == [name]:
            command = importlib.import_module(f"latticework.commands.{name}")
            command.configure(subparser)
            subparser.set_defaults(run=command.run)
    args = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot encode
    try:
        return int(args.run(args))
    except BrokenPipeError:
        # The reader has gone, as in `| head`. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UsageError, OSError) as error:
        sys.stderr.write(f"latticework: error: {error}\n")
        return 2
    except KeyboardInterrupt:
        return 130


def _load_check() -> None:
    """On a small trace, `check` spends nearly all of its time in loading modules and in unloading them."""
    # NumPy would start a thread for each core as it loads, for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        importlib.import_module("latticework.commands.check")
        gc.freeze()  # or the collector walks all of that several times at exit
    finally:
        gc.enable()
