"""The `latticework` command. Only the subcommand that is asked for is imported, so that it starts fast."""

import argparse
import ctypes
import gc
import importlib
import io
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from latticework.spec.errors import UsageError

COMMANDS = {
    "verify": "discharge the proof obligations",
    "check": "find anomalies in traces of real agents",
    "new": "write a starting file for an anomaly or a machine",
    "conform": "find the level of a store by driving it",
    "simulate": "measure what each level costs on a workload",
    "tlc": "run a TLA+ specification through TLC",
    "effects": "list and resolve effects that are in doubt",
    "mcp": "guard an MCP server, as a proxy in front of it",
}


BAD_USAGE, INCONCLUSIVE = 2, 3
SIGNALLED = 128  # plus the number of the signal


def main(argv: Sequence[str] | None = None) -> int:
    """Statuses 0 and 1 are verdicts, so only a command that ran to its end may give them."""
    args = None
    try:
        with _no_verdict_from_c():
            args = _parsed(argv)
            status = int(args.run(args))
        if sys.stdout:
            sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return SIGNALLED + 2
    except BaseException as error:
        if isinstance(error, SystemExit) and (args is None or _is_signal(error)):
            raise  # from argparse, or from a command's own handler of a signal
        with suppress(BaseException):  # there may be no memory left, or nowhere to write
            return _explained(error)
        return INCONCLUSIVE


@contextmanager
def _no_verdict_from_c() -> Iterator[None]:
    """A C library may end the process by itself: NumPy's OpenBLAS calls `exit(1)` if memory is short."""
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "gnu_get_libc_version"):  # others cannot take a handler back
        yield
        return
    running = True
    handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: running and os._exit(INCONCLUSIVE))
    libc.__cxa_atexit(handler, None, handler)
    try:
        yield
    finally:
        running = False
        libc.__cxa_finalize(handler)


def _is_signal(exit: SystemExit) -> bool:
    return isinstance(exit.code, int) and SIGNALLED < exit.code < 2 * SIGNALLED


def _explained(error: BaseException) -> int:
    # Rich turns a broken pipe into `SystemExit(1)`.
    if isinstance(error.__context__ if isinstance(error, SystemExit) else error, BrokenPipeError):
        # The reader has gone, as in `| head`. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SIGNALLED + 13
    if isinstance(error, UsageError | OSError):
        sys.stderr.write(f"latticework: error: {error}\n")
        return BAD_USAGE
    if isinstance(error, MemoryError):
        traceback.clear_frames(error.__traceback__)
        cause = "ran out of memory"
    else:
        traceback.print_exception(error)
        cause = "was ended by a call of sys.exit" if isinstance(error, SystemExit) else "crashed"
    sys.stderr.write(f"latticework: error: the command {cause}, so there is no verdict\n")
    return INCONCLUSIVE


def _parsed(argv: Sequence[str] | None) -> argparse.Namespace:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="latticework",
        description="A verification workbench for concurrency anomalies in multi-agent LLM systems.",
        epilog="Exit status: 0 all is well, 1 a failure or an anomaly, 2 bad usage or input, 3 inconclusive.",
    )
    if argv is None:  # a program that passes `argv` keeps its process as it is
        # NumPy would start a thread for each core as it loads, for linear algebra that is never used.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if words[:1] == ["check"]:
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
    return args


def _load_check() -> None:
    """On a small trace, `check` spends nearly all of its time in loading modules and in unloading them."""
    gc.disable()
    try:
        importlib.import_module("latticework.commands.check")
        gc.freeze()  # or the collector walks all of that several times at exit
    finally:
        gc.enable()
