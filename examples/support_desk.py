"""Two workers serve one customer at once, from one SQLite store, and run into four races."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.synchronize import Barrier
from pathlib import Path
from threading import BrokenBarrierError
from typing import Any

from langchain.agents import create_agent
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.sqlite import SqliteStore
from showcase import ScriptedModel

from latticework import assert_clean, cli
from latticework.langgraph import GuardedStore, Recorder, ToolGuard, effect, guarded
from latticework.runtimes.errors import StaleRead

CUSTOMER, MEMORIES = ("customer",), ("memories",)
State = dict[str, Any]


def jobs(
    name: str,
    store: BaseStore,
    fixed: bool,
    send_money: Callable[[int], object],
    think: Callable[[str], None] = lambda about: None,
    watch: Callable[[Any], Any] = lambda graph: graph,
) -> dict[str, Callable[[], object]]:
    """The app: what one worker does for the customer."""

    def award(state: State, store: BaseStore) -> None:
        points = store.get(CUSTOMER, "points").value["n"]
        think("points")
        store.put(CUSTOMER, "points", {"n": points + 10})

    def remember(state: State, store: BaseStore) -> None:
        known = store.search(MEMORIES)
        think("memories")
        if not known:
            store.put(MEMORIES, name, {"text": "likes tea"})

    def load(state: State, store: BaseStore) -> State:
        return store.get(CUSTOMER, "notes").value

    def write_up(state: State) -> State:
        think("notes")
        return {"notes": sorted([*state["notes"], name])}

    def save(state: State, store: BaseStore) -> None:
        store.put(CUSTOMER, "notes", state)

    def pay(order: int) -> None:
        think("refund")
        send_money(order)

    def refund(order: int) -> str:
        """Refund an order."""
        if get_store().get(CUSTOMER, f"order {order}").value["refunded"]:
            return "It was refunded already."
        pay(order)
        get_store().put(CUSTOMER, f"order {order}", {"refunded": True})
        return "Refunded."

    if fixed:  # the fix
        store, pay = GuardedStore(store), effect(key="refund/{order}")(pay)
        award, remember, load, save = map(guarded, (award, remember, load, save))

    def run(*nodes: Any) -> None:
        graph = StateGraph(dict).add_sequence(nodes).add_edge(START, nodes[0].__name__)
        watch(graph.compile(store=store)).invoke({})

    def take_notes() -> None:
        try:
            run(load, write_up, save)
        except StaleRead:  # another node made the read, so only a new run can make it again
            run(load, write_up, save)

    model = ScriptedModel(reply=lambda said: [("refund", {"order": 17})] if len(said) == 1 else "Done.")
    agent = create_agent(model, [refund], middleware=[ToolGuard()] if fixed else [], store=store)
    return {
        "points": lambda: run(award),
        "memories": lambda: run(remember),
        "notes": take_notes,
        "refund": lambda: watch(agent).invoke({"messages": "Refund order 17."}),
    }


def open_account(store: BaseStore) -> None:
    for key, value in {"points": {"n": 0}, "notes": {"notes": []}, "order 17": {"refunded": False}}.items():
        store.put(CUSTOMER, key, value)


def serve(name: str, folder: Path, fixed: bool, meetings: dict[str, Barrier]) -> None:
    """`find_races` drives threads and tasks. Between processes, barriers have to force the races."""

    def think(about: str) -> None:
        """A slow call. The first time, it lasts until the other worker has got as far, if that can."""
        if about in meetings:
            with suppress(BrokenBarrierError):
                meetings.pop(about).wait(2)

    def send_money(order: int) -> None:
        with (folder / "bank.txt").open("a") as bank:
            print(order, file=bank)

    with SqliteStore.from_conn_string(str(folder / "store.db")) as store:
        day = jobs(name, store, fixed, send_money, think, Recorder(f"sqlite:///{folder}/trace.db").watch)
        meetings.pop("start").wait()
        for job in day.values():
            job()


def day_at_the_desk(folder: Path, fixed: bool) -> str:
    folder.mkdir(parents=True)
    with SqliteStore.from_conn_string(str(folder / "store.db")) as store:
        open_account(store)
        spawn = multiprocessing.get_context("spawn")
        meetings = {about: spawn.Barrier(2) for about in ("start", "points", "memories", "notes", "refund")}
        workers = [spawn.Process(target=serve, args=(name, folder, fixed, meetings)) for name in ("A", "B")]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if any(worker.exitcode for worker in workers):
            raise SystemExit("a worker failed")
        points, notes = store.get(CUSTOMER, "points").value["n"], store.get(CUSTOMER, "notes").value["notes"]
        memories, refunds = store.search(MEMORIES), (folder / "bank.txt").read_text().split()
    return f"points {points}, notes {len(notes)}, memories {len(memories)}, refunds {len(refunds)}."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="for what it writes (default: a temporary one)")
    out = parser.parse_args().folder or Path(tempfile.mkdtemp(prefix="latticework-"))
    if (out / "broken").exists() or (out / "fixed").exists():
        parser.error(f"{out} holds an earlier run; give a new folder")

    print(f"Broken: {day_at_the_desk(out / 'broken', fixed=False)}\n")
    if cli.main(["check", f"sqlite:///{out}/broken/trace.db", "--out", str(out / "diagnosis")]) != 1:
        raise SystemExit("the broken run was not diagnosed")
    print(f"\nFixed: {day_at_the_desk(out / 'fixed', fixed=True)}")
    print(f"Its trace is clean, at {assert_clean(f'sqlite:///{out}/fixed/trace.db').level}.")
