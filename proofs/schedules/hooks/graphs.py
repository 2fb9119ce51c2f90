"""LangGraph: every store is shared state, and every graph is watched by a recorder."""

import copy
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp, SearchOp
from langgraph.store.base.batch import AsyncBatchedBaseStore
from langgraph.store.memory import InMemoryStore

from latticework.proofs.schedules import actors, callers
from latticework.proofs.schedules.actors import Intent, Strand
from latticework.proofs.schedules.baton import LOCAL
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.hooks import runtimes
from latticework.proofs.schedules.hooks.history import History
from latticework.proofs.schedules.hooks.loops import suspend
from latticework.proofs.schedules.patches import Patches
from latticework.proofs.schedules.steps import ANY_ORDER, END, Access, Run, read, write
from latticework.proofs.schedules.supervisor import no_outsider
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.langgraph import places
from latticework.runtimes.langgraph.callbacks import WATCHED, in_a_graph
from latticework.runtimes.langgraph.foreign import AT_THE_STORE
from latticework.runtimes.langgraph.internals import current_config
from latticework.runtimes.langgraph.items import cell_of, prefix_of, prefix_searched
from latticework.runtimes.langgraph.jobs import run_id_of
from latticework.runtimes.langgraph.links import Link
from latticework.runtimes.langgraph.recorder import Recorder
from latticework.runtimes.langgraph.store import WatchedStore
from latticework.runtimes.recording.recording import Actor, Recording
from latticework.runtimes.recording.values import copied
from latticework.runtimes.waiting.modes import Awaiting, Blocking, complete

ITEMS = "items"  # all stores are one thing, as two objects may stand for one database
CHECKPOINTS = "che"  # a hint, and a thing: two runs share a LangGraph thread
LISTED = "lis"  # a hint, and a place: the scenario can tell in which order items were put
_NO_MIRROR = Mirror()


class Graphs(BaseCallbackHandler):
    """It hears of each end just before the recorder does, as the history depends on when that comes."""

    run_inline = raise_error = True

    def __init__(self, execution: Execution) -> None:
        self.recorder, self._watched = Recorder(needs_store=False), dict[int, tuple[Any, Any]]()
        self._runs, history = self.recorder._callbacks._runs, execution.part(History)
        history.recording, history.records = self.recorder._callbacks.recording, self.recorder.history
        history.in_framework, history.recording._acting = partial(in_a_graph, self._runs), history.acting
        self.acting, execution.naming = history.in_framework, self._name
        self._tools: dict[int, tuple[object, str]] = {}  # by the id of the actor of each call
        self.databases: dict[int, str | None] = {}  # the URL of each store in SQL, by its id
        self.callers: list[actors.Actor] = []  # of each run
        self.threads: dict[str, actors.Actor] = {}  # the first caller on each LangGraph thread
        self.recording, self.links = history.recording, list[Link]()
        execution.cleanups.append(partial(self._close, execution.run))

    def _close(self, run: Run) -> None:
        for link in self.links:
            link.recordings.discard(self.recording)
        for step in self.recorder._callbacks._steps:
            keys = [key for _, updates in step.tasks.values() for key in updates]
            run.merges |= len(set(keys)) < len(keys)

    def caller_of(self, actor: actors.Actor) -> actors.Actor:
        """Who has started the run for which LangGraph has this thread or task."""
        return next((each for each in reversed(self.callers) if actor.descends_from(each)), actor)

    async def locate(self, store: BaseStore, mode: type[Awaiting | Blocking]) -> None:
        """Two objects on one database are one store. An async one can be asked only by a task."""
        if id(store) not in self.databases and (places.is_sqlite(store) or places.is_postgres(store)):
            if mode is Awaiting or not isinstance(store, AsyncBatchedBaseStore):
                self.databases[id(store)] = await places.url_for(mode(_NO_MIRROR), store)

    def key_of(self, store: BaseStore) -> Hashable:
        return self.databases.get(id(store)) or id(store)

    def follow(self, store: WatchedStore) -> None:
        if store.link not in self.links:
            self.links.append(store.link)
            store.link.record(self.recording, None)

    def watched(self, graph: Any) -> Any:
        if id(graph) not in self._watched:
            config = dict(graph.config or {})
            config["metadata"] = {k: v for k, v in config.get("metadata", {}).items() if k != WATCHED}
            bare = graph.copy({"store": None, "config": config}).with_config(callbacks=[self])
            self._watched[id(graph)] = graph, self.recorder.watch(bare).copy({"store": graph.store})
        return self._watched[id(graph)][1]

    def _name(self, run_id: UUID | None = None) -> str | None:
        run = self._runs.get(run_id or run_id_of(current_config()))
        if run is None or run.actor is None:
            return None
        if run.actor.batch and run.call:
            calls = run.actor.batch.calls
            name = f"{run.actor.agent}'s call {list(calls).index(run.call) + 1}, {calls[run.call]}"
            self._tools[id(run.actor)] = (run.actor, name)
        return self._tools.get(id(run.actor), (None, run.actor.agent))[1]

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        run, strand = self._runs.get(run_id), LOCAL.strand
        if strand and run and (run.is_node or run.is_task) and run.actor and _is_open(run.actor):
            self._end(strand, run_id, [])

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        run, strand = self._runs.get(run_id), LOCAL.strand
        if strand and run and run.actor and run.batch:
            effect = run.call not in run.batch.reading and len(run.batch.calls) > 1
            effect &= ANY_ORDER not in strand.execution.hints
            if effect or _is_open(run.actor):
                self._end(strand, run_id, [write(strand.execution.thing(run.batch))] * effect)

    def _end(self, strand: Strand, run_id: UUID, accesses: list[Access]) -> None:
        strand.execution.choose(strand, Intent("returns", accesses))
        strand.execution.note(strand, "returns", self._name(run_id))


def _is_open(actor: Actor) -> bool:
    return not actor.settled and bool(actor.premises(()) or actor.listings())


def install(patches: Patches) -> None:
    def patch(kind: type) -> None:
        for name, hook in (("batch", _batch), ("abatch", _abatch)):
            if name in vars(kind):
                patches.method(kind, name, hook)
                patches.attribute(kind, name, no_outsider(getattr(kind, name)))

    def patch_saver(kind: type) -> None:
        for name in {"get_tuple", "aget_tuple", "put", "aput"}.intersection(vars(kind)):
            patches.method(kind, name, partial(_checkpoint, name))

    patches.family(BaseStore, patch)
    patches.family(BaseCheckpointSaver, patch_saver)
    patches.method(Recording, "add_store", _add_store)
    patches.method(Pregel, "stream astream", _stream)
    patches.method(Pregel, "bulk_update_state abulk_update_state", _update)
    # These would hand each call to one task of the store's, in whose name all accesses would then be made.
    for name in ("aget", "asearch", "aput", "adelete", "alist_namespaces"):
        plain = getattr(BaseStore, name)
        patches.method(AsyncBatchedBaseStore, name, lambda _, __, *a, plain=plain, **k: plain(*a, **k))


def _stream(strand: Strand, real: Any, graph: Any, input: Any, config: Any = None, **options: Any) -> Any:
    graphs = strand.execution.part(Graphs)
    if graphs.acting():  # a subgraph
        return real(graph, input, config, **options)
    _join_thread(strand, graph, config)
    return real(graphs.watched(graph), input, config, **options)


def _update(strand: Strand, real: Any, graph: Any, config: Any, *args: Any, **options: Any) -> Any:
    _join_thread(strand, graph, config)
    return real(graph, config, *args, **options)


def _join_thread(strand: Strand, graph: Any, config: Any) -> None:
    """Checkpoints are shared state only where two callers use one LangGraph thread."""
    graphs, thread = strand.execution.part(Graphs), _thread_of(config) or _thread_of(graph.config)
    graphs.callers.append(strand.actor)
    if graph.checkpointer and graphs.threads.setdefault(thread, strand.actor) is not strand.actor:
        strand.execution.hinted(CHECKPOINTS)


def _thread_of(config: Any) -> str:
    return str((config or {}).get("configurable", {}).get("thread_id", ""))


def _checkpoint(
    name: str, strand: Strand, real: Any, saver: Any, config: Any, *args: Any, **options: Any
) -> Any:
    execution, thread, saves = strand.execution, _thread_of(config), name.endswith("put")
    if CHECKPOINTS not in execution.hints:
        return real(saver, config, *args, **options)
    what = f"{'saves' if saves else 'loads'} a checkpoint of thread {thread}"
    intent = Intent("uses a checkpoint", [(write if saves else read)(CHECKPOINTS, thread + END)])

    def use() -> Any:
        graphs, history = execution.part(Graphs), execution.part(History)
        who = execution.name(graphs.caller_of(strand.actor))
        execution.note(strand, what, who)
        if not (config["configurable"].get("checkpoint_ns") or graphs.acting()):
            cell = execution.title((execution.thing(saver), thread), f"checkpoints of thread {thread}")
            history.advanced(who, cell) if saves else history.knows([cell])
        return real(saver, config, *args, **options)

    async def await_and_use() -> Any:
        await suspend(strand, intent)
        return await use()

    if name.startswith("a"):
        return await_and_use()
    execution.choose(strand, intent)
    return use()


@dataclass
class _Call:
    """Of a store, which may pass it on to another, or to its base class. The innermost is recorded."""

    step: int
    passed_on: bool = False


_CALL: ContextVar[_Call | None] = ContextVar("call", default=None)


def _batch(strand: Strand, real: Any, store: Any, ops: Iterable[Op]) -> Any:
    execution, ops = strand.execution, list(ops)
    if _is_ours(execution, store):
        return real(store, ops)
    complete(execution.part(Graphs).locate(store, Blocking))
    if AT_THE_STORE.get():
        runtimes.enter(strand, _accesses(execution, ops))
        return _listed(execution, real(store, ops))
    if not _has_had_its_turn(execution):
        execution.choose(strand, Intent("uses the store", _accesses(execution, ops)))
    with _calling(execution, store, ops) as answers:
        answers += real(store, list(map(_own, ops)))
    return answers


def _abatch(strand: Strand, real: Any, store: Any, ops: Iterable[Op]) -> Any:
    """A real store takes time to answer, and other tasks run meanwhile."""
    execution, ops, line = strand.execution, list(ops), callers.user_line()

    async def perform() -> Any:
        if _is_ours(execution, store):
            await suspend(strand, Intent("uses the store", line=line))
            return await real(store, ops)
        await execution.part(Graphs).locate(store, Awaiting)
        if AT_THE_STORE.get():
            if execution.fine:
                await suspend(strand, Intent("uses the store", _accesses(execution, ops), line=line))
            else:
                runtimes.enter(strand, _accesses(execution, ops))
            return _listed(execution, await real(store, ops))
        if not _has_had_its_turn(execution):
            await suspend(strand, Intent("uses the store", _accesses(execution, ops), line=line))
        with _calling(execution, store, ops) as answers:
            answers += await real(store, list(map(_own, ops)))
        return answers

    return perform()


def _is_ours(execution: Execution, store: Any) -> bool:
    """A store that wraps another for the guard or a recorder. It tells the recorder itself."""
    execution.thing(store)
    if isinstance(store, WatchedStore):
        execution.part(Graphs).follow(store)
    return isinstance(store, WatchedStore)


def _add_store(strand: Strand, real: Any, recording: Recording, key: Any) -> Any:
    """A store is the same, whether it is used through a wrapper or bare."""
    graphs = strand.execution.part(Graphs)
    if recording is graphs.recording:
        links = (each for each in graphs.links if each.mirror and each.mirror.epoch == key)
        key = next((graphs.key_of(each.inner) for each in links), key)
    return real(recording, key)


def _has_had_its_turn(execution: Execution) -> bool:
    outer = _CALL.get()
    return outer is not None and outer.step == len(execution.run.steps)


@contextmanager
def _calling(execution: Execution, store: Any, ops: list[Op]) -> Iterator[list[Any]]:
    call, answers, outer = _Call(len(execution.run.steps)), list[Any](), _CALL.get()
    execution.touch(*_accesses(execution, ops))
    token = _CALL.set(call)
    try:
        yield answers
    finally:
        _CALL.reset(token)
    if outer:
        outer.passed_on = True
    if not call.passed_on:
        execution.touch(*_accesses(execution, ops))
        answers[:] = map(_own, _listed(execution, answers))
        _record(execution, store, ops, answers)


def _accesses(execution: Execution, ops: list[Op]) -> list[Access]:
    accesses = []
    for op in ops:
        if isinstance(op, GetOp | PutOp):
            accesses.append((write if isinstance(op, PutOp) else read)(ITEMS, cell_of(*op[:2]) + END))
        else:
            prefix = op.namespace_prefix if isinstance(op, SearchOp) else ()
            accesses.append(read(ITEMS, prefix_of(prefix) if prefix else ""))
        if isinstance(op, PutOp) and LISTED in execution.hints:
            accesses.append(write(LISTED))
    return accesses


def _listed(execution: Execution, answers: list[Any]) -> list[Any]:
    if any(isinstance(each, list) and each and isinstance(each[0], Item) for each in answers):
        execution.hinted(LISTED)
    return answers


def _own(value: Any) -> Any:
    """A database hands out copies. With `InMemoryStore`'s own objects, a change would be a hidden write."""
    if isinstance(value, PutOp):
        return value if value.value is None else value._replace(value=copied(value.value))
    if isinstance(value, Item):
        value = copy.copy(value)
        value.value = copied(value.value)
    return list(map(_own, value)) if isinstance(value, list) else value


def _record(execution: Execution, store: Any, ops: list[Op], answers: list[Any]) -> None:
    history, seen, listed = execution.part(History), {}, []
    recording, key = history.recording, execution.part(Graphs).key_of(store)
    for op, answer in zip(ops, answers, strict=True):
        if isinstance(op, GetOp):
            seen[cell_of(op.namespace, op.key)] = answer and answer.value
        elif isinstance(op, SearchOp):
            found = {cell_of(hit.namespace, hit.key): hit.value for hit in answer}
            seen.update(found)
            if LOCAL.strand:
                execution.note(LOCAL.strand, f"searches {prefix_searched(op)} and finds {len(found)}")
            is_listing = len(answer) < op.limit and not (op.offset or op.filter or op.query)
            listed += [prefix_searched(op)] * is_listing
            history.searched(key, prefix_searched(op), partial(_may_enter, op, found), is_listing)
    recording.saw(key, seen, listed)
    if puts := {cell_of(op.namespace, op.key): op.value for op in ops if isinstance(op, PutOp)}:
        recording.wrote(key, puts)


def _may_enter(search: SearchOp, found: Collection[str], cell: str, value: Any) -> bool:
    """Its rank is not known, so any new item that passes the filter may."""
    if cell in found or not cell.startswith(prefix_searched(search)):
        return False
    with LOCAL.strand or nullcontext():
        alone = InMemoryStore()
        alone.put(("any",), cell, value)
        return bool(alone.search(("any",), filter=search.filter))
