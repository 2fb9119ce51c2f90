"""A run is an invocation of the outermost graph with new input, and all that resume it."""

from asyncio import InvalidStateError
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.adapters.runs import Place, Run, Standpoint
from latticework.runtimes.langgraph.foreign import either
from latticework.runtimes.langgraph.internals import RETURN, Task, is_finished
from latticework.runtimes.waiting.modes import Mode

# A checkpointer refuses the wrong one of sync and async. The run is then taken to rely on more, not on less.
_CANNOT_ASK = (InvalidStateError, NotImplementedError)


def run_of(mirror: Mirror, task: Task) -> Run | None:
    """None until this invocation has used the store."""
    return task.invocation.get((mirror.epoch, task.thread))


async def standpoint_of(mode: Mode, mirror: Mirror, task: Task | None) -> Standpoint | None:
    if task is None:
        return None
    run, place, saver = run_of(mirror, task), task.place, task.checkpointer
    if run is None:
        run = Run(mirror.store, task.thread if saver else None)
        if saver and (kept := await mode.step(run.kept)):
            oldest = min(note.place[0][0] for notes in kept.values() for note in notes)
            run.resume(kept, await _start_of_run(mode, saver, task, oldest))
        run = task.invocation.setdefault((mirror.epoch, task.thread), run)
    for depth in range(1, len(place) + 1) if run.paused else ():
        if saver and (notes := run.paused.get(place[:depth])):
            if await _replays(mode, saver, task, place[:depth]):
                run.replayed.setdefault(place[:depth], notes)
            run.paused.pop(place[:depth], None)
    return Standpoint(run, place)


async def next_subgraph_has_begun(mode: Mode, task: Task) -> bool:
    """Then it goes on from its own checkpoint, and is not run afresh."""
    saver = task.checkpointer
    return saver is not None and await _saved(mode, saver, task, task.next_subgraph) is not None


async def _start_of_run(mode: Mode, saver: BaseCheckpointSaver[Any], task: Task, oldest: str) -> str:
    """Its steps come after this. The newest checkpoints may not have been saved yet, or ever be."""
    step = task.place[0][0]
    try:
        saved = await _saved(mode, saver, task, "", step) or await _saved(mode, saver, task, "")
        while saved and saved.checkpoint["id"] >= oldest:
            if saved.metadata.get("source") == "input":
                return saved.checkpoint["id"]
            if saved.checkpoint["id"] != step and is_finished(saved.checkpoint):
                return saved.checkpoint["id"]
            parent = saved.parent_config
            if parent is None:
                return ""
            saved = await either(mode, saver.get_tuple, saver.aget_tuple, parent)
            if saved is None:
                return ""
    except _CANNOT_ASK:
        return ""
    return "" if saved else step


async def _replays(mode: Mode, saver: BaseCheckpointSaver[Any], task: Task, place: Place) -> bool:
    """Whether the task there has started a subgraph, or its step has the result of a `@task`."""
    step, namespace = place[-1]
    graph = next(name for each, name in place if each == step).rpartition("|")[0]
    try:
        saved = await _saved(mode, saver, task, graph, step)
        has_results = any(channel == RETURN for _, channel, _ in (saved and saved.pending_writes) or ())
        return has_results or await _saved(mode, saver, task, namespace) is not None
    except _CANNOT_ASK:
        return True


async def _saved(
    mode: Mode, saver: BaseCheckpointSaver[Any], task: Task, namespace: str, id: str | None = None
) -> CheckpointTuple | None:
    config = {"thread_id": task.thread, "checkpoint_ns": namespace} | ({"checkpoint_id": id} if id else {})
    return await either(mode, saver.get_tuple, saver.aget_tuple, {"configurable": config})
