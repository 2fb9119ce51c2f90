"""Discharges obligations on a copy of the source, with mutants planted in it.

This process never imports Latticework. Each trial is a fork that does, from the copy.
"""

import compileall
import gc
import importlib
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from hashlib import sha256
from multiprocessing.connection import Connection
from pathlib import Path
from py_compile import PycInvalidationMode
from typing import Any, Literal, NamedTuple

from coverage import Coverage

from mutation.sample import Mutant, files, planted

FOLDERS = ("latticework", "models", "proofs", "runtimes", "spec")
LIBRARIES = ("hypothesis.stateful", "icontract", "msgspec", "networkx", "numpy", "rich.progress", "z3")
# Those that fail soonest come first.
ENGINES = ("z3-induction", "hypothesis", "explore", "z3-bmc", "crosshair", "tlc")
START = "the start of verify"  # stands for an obligation: the imports, and deriving the others
TIMEOUT = 180  # seconds of wall time for an obligation, as in `verify`
WATCH = 20  # seconds of CPU, after which a random search is taken to loop under a company of mutants
MEMORY = 8 << 30  # bytes; a mutant must not take the machine down


class Answer(NamedTuple):
    obligation: str
    # cut: it was stopped early. gone: a mutant has taken it away, and `verify` would not mind.
    verdict: Literal["holds", "fails", "hangs", "cut", "gone"]
    seconds: float  # of CPU
    lines: dict[str, list[int]] | None = None  # by file, those that ran


class Copy:
    """The source as it is installed, in a folder of its own."""

    def __init__(self, root: Path, folder: Path, postgres: str | None) -> None:
        self.postgres = postgres
        self.folder, self.package = folder, folder / "latticework"
        for name in FOLDERS:
            to = self.package if name == "latticework" else self.package / name
            shutil.copytree(root / name, to, ignore=shutil.ignore_patterns("__pycache__"))
        paths = sorted(each for each in self.package.rglob("*") if each.is_file())
        self.digest = sha256(b"".join(each.read_bytes() for each in paths)).hexdigest()
        # By hash, as a mutant can have the size of the original and be written in the same second.
        compileall.compile_dir(folder, quiet=1, invalidation_mode=PycInvalidationMode.CHECKED_HASH)
        for library in LIBRARIES:
            importlib.import_module(library)

    def obligations(self) -> list[str]:
        """Their ids, by engine, with those of a batch together.

        `verify`'s own mutants are left out: some would fail merely because the text that they edit is gone.
        """
        ids = _forked(lambda: (each.id for each in self._derive(None) if each.kind != "mutant"))
        return sorted(ids, key=lambda each: ENGINES.index(each.rpartition("/")[2]))

    def run(
        self, mutants: Sequence[Mutant], ids: Sequence[str], cut: float = 0, trace: bool = False
    ) -> Generator[Answer, None, None]:
        """Answers for START and then for each id. `cut` is the most CPU that one may use."""
        sources = {path: path.read_bytes() for path in {self.package / each.path for each in mutants}}
        waiting = [START, *ids]
        try:
            for path, source in sources.items():
                here = [each for each in mutants if self.package / each.path == path]
                path.write_bytes(planted(source.decode(), here).encode())
            with closing(
                _forked(partial(self._answers, ids, cut, trace, WATCH * (len(mutants) > 1)))
            ) as answers:
                for answer in answers:
                    waiting.remove(answer.obligation)
                    yield answer
        except TimeoutError:
            yield Answer(waiting[0], "hangs", 0)
        except EOFError:
            yield Answer(waiting[0], "fails", 0)
        finally:
            for path, source in sources.items():
                path.write_bytes(source)

    def _derive(self, ids: Sequence[str] | None) -> list[Any]:
        sys.path.insert(0, str(self.folder))
        sys.dont_write_bytecode = True
        os.chdir(self.folder)
        verify = importlib.import_module("latticework.commands.verify")
        assert Path(verify.__file__ or "").is_relative_to(self.folder)
        wanted = set(ids or ())

        class Plan(verify.Plan):  # type: ignore[misc,name-defined]
            def selects(self, obligation_id: str) -> bool:  # as --only would, without a thousand globs
                return ids is None or obligation_id in wanted

        found = verify.selection.derive(Plan(verify.load([]), postgres=self.postgres))
        return [found[index] for batch in verify.runner.batches(found) for index in batch]

    def _answers(self, ids: Sequence[str], cut: float, trace: bool, watch: float) -> Iterator[Answer]:
        try:
            found = {each.id: each for each in self._derive(ids)}
        except Exception:
            yield Answer(START, "fails", time.process_time())
            return
        yield Answer(START, "holds", time.process_time())
        gc.freeze()
        for name in ids:
            if name not in found:
                yield Answer(name, "gone", 0)
            elif cut:  # in a fork, as being stopped can leave anything half done
                try:
                    yield from _forked(partial(self._traced if trace else _sliced, found[name], cut), False)
                except EOFError:
                    yield Answer(name, "cut", cut)
            else:
                signal.setitimer(signal.ITIMER_PROF, watch * (found[name].engine == "hypothesis"))
                yield _discharge(found[name])

    def _traced(self, obligation: Any, cut: float) -> Iterator[Answer]:
        paths = {str(self.package / path): path for path in files(self.package)}
        tracer = Coverage(data_file=None, include=list(paths), config_file=False)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        with tracer.collect(), suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_PROF, cut, cut)
            _discharge(obligation)
        signal.setitimer(signal.ITIMER_PROF, 0)
        data = tracer.get_data()
        yield Answer(
            obligation.id, "cut", cut, {paths[each]: data.lines(each) or [] for each in data.measured_files()}
        )


def _sliced(obligation: Any, cut: float) -> Iterator[Answer]:
    signal.setitimer(signal.ITIMER_PROF, cut)  # which ends the process, even inside Z3
    signal.setitimer(signal.ITIMER_REAL, 20 * cut)  # a mutant may make it sleep for ever
    yield _discharge(obligation)


def _discharge(obligation: Any) -> Answer:
    began = time.process_time()
    try:
        holds = obligation.discharge().ok
    except Exception:  # to `verify` it is then unknown, and the run does not pass
        holds = False
    return Answer(obligation.id, "holds" if holds else "fails", time.process_time() - began)


def _forked(work: Callable[[], Iterator[Any]], leads: bool = True) -> Generator[Any, None, None]:
    """What `work` yields in another process. Raises EOFError if that dies, and TimeoutError if it hangs."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(work, theirs, leads))
    process.start()
    theirs.close()
    try:
        while ours.poll(TIMEOUT if leads else None):
            if (message := ours.recv()) is None:
                return
            yield message
            ours.send(None)  # it waits for this, and so does no work that nobody wants
        raise TimeoutError
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid or 0, signal.SIGKILL)
        process.kill()
        process.join()
        ours.close()


def _serve(work: Callable[[], Iterator[Any]], pipe: Connection, leads: bool) -> None:
    if leads:
        os.setpgid(0, 0)  # so that ending it ends its forks and their JVMs
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    warnings.simplefilter("ignore")  # mutants cause many, and so does being stopped
    sys.unraisablehook = lambda _: None
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    for message in work():
        pipe.send(message)
        pipe.recv()
    pipe.send(None)
