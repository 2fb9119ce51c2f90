"""How fast `find_races` tries schedules and finds a lost update, beside plain repeats and frontrun.

frontrun is only a baseline, and no dependency. Its rows need `pip install frontrun==0.7.0`.
"""

import argparse
import asyncio
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langsmith import configure

from latticework import find_races, shared
from latticework.langgraph import GuardedStore, guarded

FRONTRUN_SECONDS = 5  # its budget for each case
REPEATS = 100
POINTS = ("points",)
HISTORY = ("A1", "lost-update")


class State(TypedDict, total=False):
    user: str


def award(state: State, store: BaseStore) -> None:
    item = store.get(POINTS, state["user"])
    store.put(POINTS, state["user"], {"n": (item.value["n"] if item else 0) + 1})


async def async_award(state: State, store: BaseStore) -> None:
    item = await store.aget(POINTS, state["user"])
    await store.aput(POINTS, state["user"], {"n": (item.value["n"] if item else 0) + 1})


def graph_of(*nodes: Callable[..., Any]) -> Any:
    graph = StateGraph(State)
    for number, node in enumerate(nodes):
        graph.add_node(f"award {number}", node).add_edge(START, f"award {number}")
    return graph


def increment(counts: Any) -> None:
    counts["n"] = counts["n"] + 1


def on_a_dict(runs: int) -> int:
    counts = shared({"n": 0})
    with ThreadPoolExecutor(runs) as pool:
        list(pool.map(increment, [counts] * runs))
    return counts["n"]


def on_a_graph(graph: Any, users: str, guard: bool = False, tasks: bool = False) -> int:
    store = GuardedStore(InMemoryStore()) if guard else InMemoryStore()
    app, inputs = graph.compile(store=store), [{"user": user} for user in users]
    asyncio.run(app.abatch(inputs)) if tasks else app.batch(inputs)
    return points(app)


def points(app: Any) -> int:
    return app.store.get(POINTS, "a").value["n"]


class Race(NamedTuple):
    """Two increments of one item. frontrun takes it as a setup, workers and a look at the end."""

    scenario: Callable[[], int]
    setup: Callable[[], Any]
    workers: list[Callable[[Any], Any]]
    count: Callable[[Any], int] = points


def invoke(app: Any) -> None:
    app.invoke({"user": "a"})


async def ainvoke(app: Any) -> None:
    await app.ainvoke({"user": "a"})


def fresh(graph: Any) -> Callable[[], Any]:
    return lambda: graph.compile(store=InMemoryStore())


ONE, TWO, AWAITED = graph_of(award), graph_of(award, award), graph_of(async_award)
RACES = {
    "dict, 2 threads": Race(partial(on_a_dict, 2), lambda: {"n": 0}, [increment] * 2, lambda end: end["n"]),
    "graph, 2 threads": Race(partial(on_a_graph, ONE, "aa"), fresh(ONE), [invoke] * 2),
    "graph, 2 branches": Race(partial(on_a_graph, TWO, "a"), fresh(TWO), [invoke]),
    "graph, 2 tasks": Race(partial(on_a_graph, AWAITED, "aa", tasks=True), fresh(AWAITED), [ainvoke] * 2),
}


def row(*columns: object) -> None:
    print("| " + " | ".join(map(str, columns)) + " |", flush=True)


def heading(*names: str) -> None:
    row(*names, "Schedules", "Seconds", "CPU seconds", "Schedules a second")
    row(*["---"] * len(names), *["---:"] * 4)


def measure(names: list[str], work: Callable[[], tuple[str, int]]) -> None:
    began, cpu = time.perf_counter(), time.process_time()
    result, schedules = work()
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    row(*names, result, f"{schedules:,}", f"{seconds:.2f}", f"{cpu:.2f}", f"{schedules / seconds:,.0f}")


def by_find_races(scenario: Callable[[], int], **options: Any) -> tuple[str, int]:
    report = find_races(scenario, **options)
    return "found" if "lost-update" in report.anomalies else report.verdict, report.schedules


def by_repeats(race: Race) -> tuple[str, int]:
    lost = sum(race.scenario() != 2 for _ in range(REPEATS))
    return f"found in {lost}" if lost else "missed", REPEATS


def by_frontrun(race: Race) -> tuple[str, int]:
    import frontrun

    budget = {"total_timeout": FRONTRUN_SECONDS, "reproduce_on_failure": 1}
    result = frontrun.explore(race.setup, race.workers, lambda end: race.count(end) == 2, **budget)
    result = asyncio.run(result) if asyncio.iscoroutine(result) else result
    said = {True: 'missed: says "holds"', False: "found", None: "inconclusive"}[result.property_holds]
    return said, result.num_explored


def beside_frontrun(name: str) -> None:
    """Its launcher preloads a library, which must not slow the others down."""
    command = [sys.executable, "-m", "frontrun.cli", sys.executable, __file__, "--frontrun", name]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        row(name, "frontrun", f"fails: {done.stderr.splitlines()[-1]:.60}", *[""] * 4)
    else:
        print(done.stdout.splitlines()[-1], flush=True)


def first_failures() -> None:
    heading("Lost update", "Tool", "Result")
    for name, race in RACES.items():
        measure([name, "`find_races`"], partial(by_find_races, race.scenario))
        measure([name, f"{REPEATS} plain repeats"], partial(by_repeats, race))
        if find_spec("frontrun"):
            beside_frontrun(name)
    if not find_spec("frontrun"):
        print(
            "\nfrontrun is not installed, so its rows are left out. `pip install frontrun==0.7.0` adds them."
        )


def exhaustion(long: bool) -> None:
    safe = graph_of(guarded(award))
    heading("Every schedule", "Verdict")
    for runs in (2, 3, 4):
        whole = partial(by_find_races, partial(on_a_dict, runs), ignore=HISTORY, reduce=False, seconds=1800)
        measure([f"dict, {runs} runs, no reduction"], whole)
    for name, scenario, ignore in [
        ("dict, 4 runs", partial(on_a_dict, 4), HISTORY),
        ("graph, 3 runs", partial(on_a_graph, ONE, "aaa"), HISTORY),
        ("graph, 5 runs on 5 items", partial(on_a_graph, ONE, "abcde"), ()),
        ("guarded graph, 3 runs", partial(on_a_graph, safe, "aaa", guard=True), ()),
        *[("guarded graph, 4 runs", partial(on_a_graph, safe, "aaaa", guard=True), ())] * long,
    ]:
        measure([name], partial(by_find_races, scenario, ignore=ignore, seconds=1800))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="four guarded runs too, which take minutes")
    parser.add_argument("--frontrun", choices=RACES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    configure(enabled=False)
    if options.frontrun:
        RACES[options.frontrun].scenario()  # the imports are not what is measured
        measure([options.frontrun, "frontrun"], partial(by_frontrun, RACES[options.frontrun]))
    else:
        find_races(RACES["graph, 2 threads"].scenario)  # nor here
        first_failures()
        print()
        exhaustion(options.long)
