"""Sees each declaration as a user's file makes it, so that none can be lost without a word.

The catalogue finds a declaration through its name in the file. One that is shadowed, or made in a loop, a
list or a function, may have no name left when the file has run.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType

from latticework.models.machine import Machine
from latticework.proofs.model import Model
from latticework.spec.anomaly import Anomaly, Detector
from latticework.spec.errors import DefinitionError
from latticework.spec.levels import Guard, Level

Made = list[tuple[object, int]]  # each declaration, and the line of the file that was running
_CONSTRUCTORS = {kind.__init__.__code__ for kind in (Anomaly, Detector, Guard, Level, Machine, Model)}


@contextmanager
def watching(file: Path) -> Iterator[Made]:
    """What the file declares during the block, and not what the modules that it imports declare."""
    made: Made = []

    def on_call(frame: FrameType, *_: object) -> None:
        if frame.f_code in _CONSTRUCTORS:
            top = frame
            while top.f_code.co_name != "<module>" and top.f_back:
                top = top.f_back
            if top.f_code.co_filename == str(file):
                made.append((frame.f_locals["self"], top.f_lineno))

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield made
    finally:
        sys.settrace(before)


def refuse_lost(file: Path, module: ModuleType, made: Made) -> None:
    named = [*vars(module).values()]
    guards = [guard for each in named if isinstance(each, Level) for guard in each.guards]
    kept = {id(each) for each in (*named, *guards)}
    for each, line in made:
        if isinstance(each, Machine | Model):
            problem = f"`--with` does not load a {type(each).__name__}, so nothing would check this one"
            hint = "it loads anomalies, detectors, guards and levels; a level is a machine with more guards"
            raise DefinitionError(str(file), line, problem, hint)
        if id(each) not in kept:
            example = "`mine = level(...)`" if isinstance(each, Level) else "a `def` outside any other"
            hint = f"give it a name that nothing else in the file has, as with {example}"
            raise DefinitionError(str(file), line, f"this {type(each).__name__.lower()} is not kept", hint)
