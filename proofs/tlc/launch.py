"""Starts TLC. It writes only to a temporary folder, and finds the modules of spec/tla wherever they are."""

import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from latticework import spec
from latticework.proofs.obligation import Outcome
from latticework.proofs.tlc import story, tools
from latticework.proofs.tlc.configs import Settings, read_settings
from latticework.proofs.tlc.doubts import weighed
from latticework.proofs.tlc.output import Run, read, reported_states
from latticework.proofs.tlc.values import write
from latticework.spec.immutable import EMPTY
from latticework.spec.sorts import Bounds

LIBRARY = Path(spec.__file__).parent / "tla"

# A short run is over before the optimising compiler or a parallel collector has paid for itself.
_SHORT_RUN = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx1g", "-Xmn32m")
_LONG_RUN = ("-XX:+UseParallelGC",)
_SHORT = 300  # seconds. A run that is allowed more, as in a deep run, is taken to be long
_GRACE = 15  # seconds past its time that TLC has to stop by itself; its clock starts only after parsing
_QUIET = 10  # seconds before any progress is told


@dataclass(frozen=True)
class Config:
    """What a .cfg file says."""

    specification: str = "Spec"
    constants: Mapping[str, Any] = EMPTY  # numbers, strings, booleans, model values, and sets of them
    invariants: Sequence[str] = ()
    properties: Sequence[str] = ()

    def __str__(self) -> str:
        lines = [
            f"SPECIFICATION {self.specification}",
            *(f"CONSTANT {name} = {write(value)}" for name, value in self.constants.items()),
            *(f"INVARIANT {name}" for name in self.invariants),
            *(f"PROPERTY {name}" for name in self.properties),
        ]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Options:
    seconds: float | None = 150  # after which TLC is stopped
    workers: int = 1  # with more, the counterexample may differ from run to run
    deadlock: bool = False  # whether a state without a successor is a violation
    keep_going: bool = False  # past a violation
    long: bool = False  # tunes the JVM for minutes rather than seconds
    progress: Callable[[int], None] | None = None  # is told the number of states, about once a minute


USUAL = Options()


def check(module: str, config: Config, modules: Mapping[str, str] = EMPTY, options: Options = USUAL) -> Run:
    """Checks a module of spec/tla or of `modules`: texts by name, which hide the files of those names."""
    with tempfile.TemporaryDirectory(prefix="latticework-") as folder:
        for name, text in {module: modules.get(module) or source(module), **modules}.items():
            Path(folder, f"{name}.tla").write_text(text, encoding="utf-8")
        return check_file(Path(folder, f"{module}.tla"), read_settings(str(config)), options)


def source(module: str) -> str:
    return (LIBRARY / f"{module}.tla").read_text(encoding="utf-8")


def check_file(module: Path, settings: Settings, options: Options = USUAL) -> Run:
    """Raises `tools.Unavailable` without Java or the jar."""
    with tempfile.TemporaryDirectory(prefix="latticework-") as folder:
        # Newer releases write a trace module beside the root module, so TLC gets a copy of that.
        Path(folder, module.name).write_bytes(module.read_bytes())
        Path(folder, "model.cfg").write_text(settings.text, encoding="utf-8")
        command = [*_command(module.absolute().parent, Path(folder), options), module.name]
        output, started = Path(folder, "output"), time.monotonic()
        status = _wait(command, output, options)
        late = options.seconds is not None and time.monotonic() - started >= options.seconds
        run = read(output.read_text(encoding="utf-8", errors="replace"))
    if late:
        return replace(run, timed_out=True, finished=False)
    if run.finished or run.violations or run.error:
        return weighed(run, settings)
    return replace(
        run, error="\n".join([f"TLC ended with status {status}.", *run.printed[-10:]]), crashed=True
    )


def _command(beside: Path, folder: Path, options: Options) -> list[str]:
    return [
        str(tools.java()),
        # Stopping by itself, TLC says how far it got, and does not outlive a caller that is killed.
        *((f"-Dtlc2.TLC.stopAfter={math.ceil(options.seconds)}",) if options.seconds else ()),
        *(_LONG_RUN if options.long or (options.seconds or 0) > _SHORT else _SHORT_RUN),
        "-XX:-UsePerfData",
        "-Xss16m",
        "-Duser.language=en",  # or numbers are printed in the manner of the locale
        "-Dfile.encoding=UTF-8",
        "-Dstdout.encoding=UTF-8",
        # TLC unpacks its standard modules here, and two runs that shared the place would race.
        f"-Djava.io.tmpdir={folder}",
        f"-DTLA-Library={beside}{os.pathsep}{LIBRARY}",
        *("-cp", str(tools.jar()), "tlc2.TLC", "-tool", "-config", "model.cfg", "-metadir", "states"),
        *("-workers", str(options.workers), "-fp", "0", "-checkpoint", "0"),
        *(() if options.deadlock else ("-deadlock",)),  # the flag turns the check off
        *(("-continue",) if options.keep_going else ()),
    ]


def _wait(command: list[str], output: Path, options: Options) -> int:
    """The exit status. A TLC that overstays its time is killed, and so is one whose caller is interrupted."""
    started, patience = time.monotonic(), (options.seconds or math.inf) + _GRACE
    with (
        output.open("wb") as sink,
        output.open(encoding="utf-8", errors="replace") as news,
        subprocess.Popen(
            command, cwd=output.parent, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        ) as tlc,
    ):
        try:
            while tlc.returncode is None and (elapsed := time.monotonic() - started) < patience:
                with suppress(subprocess.TimeoutExpired):
                    tlc.wait(0.25)
                if options.progress and elapsed > _QUIET and (states := reported_states(news.read())):
                    options.progress(states)
        finally:
            tlc.kill()
    return tlc.returncode


def inconclusive(cause: Run | tools.Unavailable, bounds: Bounds = EMPTY) -> Outcome:
    """The outcome when TLC could not start, or gave neither a pass that can be believed nor a violation."""
    if isinstance(cause, tools.Unavailable):
        return Outcome("unknown", bounds, str(cause))
    if cause.doubts:
        return Outcome("unknown", bounds, " ".join([*cause.doubts, *story.warnings(cause)]))
    if cause.error:
        return Outcome("unknown", bounds, f"TLC failed: {' '.join(cause.error.split())}")
    return Outcome("unknown", bounds, "TLC did not finish in time. Lower --bounds, or raise --timeout.")
