"""Watches a run from outside, so that what the hooks do not cover is an error: never a hang, nor a pass."""

import ctypes
import functools
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.baton import LOCAL, Abandoned
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.steps import OUTSIDER, ScenarioError, located

_ACTIVE: list[Execution] = []  # the one that is under way, for threads that are not its own


def supervise(execution: Execution, play: Callable[[], None], patience: float) -> None:
    """Waits for the run to end, and ends it if it stops on something that the hooks do not cover."""
    _ACTIVE.append(execution)
    try:
        execution.start(play)
        while not _ends(execution, patience):
            execution.refuse(_stuck(execution, patience))
            _give_up(execution)
            patience = min(patience, 1)
    except BaseException as interruption:  # such as Ctrl-C
        execution.refuse(interruption)
        while execution.strands and not _ends(execution, 0.2):
            _give_up(execution)
        raise
    finally:
        _ACTIVE.clear()
        for cleanup in execution.cleanups:
            try:
                cleanup()
            except ScenarioError as error:
                execution.refusal = execution.refusal or error


def _ends(execution: Execution, patience: float) -> bool:
    """False if one step has lain idle for so long, or has computed for three times as long."""
    progress, idle, busy = execution.progress, 0.0, 0.0
    while idle < patience and busy < 3 * patience:
        began = time.process_time()
        if execution.finished.acquire(timeout=0.1):
            return True
        used = time.process_time() - began
        idle, busy = (idle + 0.1 if used < 0.002 else 0), busy + used
        if execution.progress != progress:
            progress, idle, busy = execution.progress, 0, 0
    return False


def _stuck(execution: Execution, patience: float) -> ScenarioError:
    strand = execution.running
    assert strand is not None
    frames = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[strand.ident])]
    own = callers.line_of(next((each for each in frames if callers.author(each) == "user"), None))
    inner = next((each for each in frames if callers.author(each) != "relay"), frames[0])
    within = f", in {callers.module_of(inner)}.{inner.f_code.co_name}" * (callers.author(inner) != "user")
    return ScenarioError(
        f"{execution.name(strand.actor)} is stuck{located(own)}{within}, on something that cannot be "
        "scheduled: a socket, a pipe, another process, or a loop over state that is not `shared`. Use a "
        f"fake for it, or give more `patience` than {patience:g} s"
    )


def _give_up(execution: Execution) -> None:
    """Leaves the running thread behind, so that the others can unwind."""
    if (strand := execution.running) and strand in execution.strands:
        execution.strands.remove(strand)
        strand.inside, strand.owner.done = sys.maxsize, True
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(strand.ident), ctypes.py_object(Abandoned))
        execution.hand_over(None)


def refuse_outsider(target: object) -> None:
    for execution in _ACTIVE:
        if LOCAL.strand is None and execution.knows(target) and not execution.ending:
            execution.refusal = ScenarioError(f"the scenario shares state with {OUTSIDER}")


def no_outsider(method: Any) -> Any:
    @functools.wraps(method)
    def call(target: object, *args: Any, **options: Any) -> Any:
        refuse_outsider(target)
        return method(target, *args, **options)

    return call
