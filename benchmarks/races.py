"""How fast `find_races` tries schedules and finds a lost update, beside plain repeats and frontrun.

frontrun is used if it is installed: `pip install frontrun`, and `frontrun python benchmarks/races.py`.
"""

import argparse
import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langsmith import configure

from latticework import find_races, shared
from latticework.langgraph import GuardedStore, guarded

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


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def by_frontrun(setup: Callable[[], Any], workers: list[Any], count: Callable[[Any], int]) -> str:
    if find_spec("frontrun") is None:
        return "not installed"
    import frontrun

    explore = partial(frontrun.explore, setup, workers, lambda state: count(state) == 2, total_timeout=10)
    try:
        result, _, cpu = timed(
            lambda: asyncio.run(found) if asyncio.iscoroutine(found := explore()) else found
        )
    except Exception as error:
        return type(error).__name__
    verdict = {True: "holds", False: "found", None: "inconclusive"}[result.property_holds]
    return f"{verdict} after {result.num_explored}, {cpu:.2f} s"


def first_failures() -> None:
    one, two, awaited = graph_of(award), graph_of(award, award), graph_of(async_award)

    def invoke(app: Any) -> None:
        app.invoke({"user": "a"})

    async def ainvoke(app: Any) -> None:
        await app.ainvoke({"user": "a"})

    def fresh(graph: Any) -> Callable[[], Any]:
        return lambda: graph.compile(store=InMemoryStore())

    cases = {
        "dict, 2 threads": (partial(on_a_dict, 2), (lambda: {"n": 0}, [increment] * 2, lambda d: d["n"])),
        "graph, 2 threads": (partial(on_a_graph, one, "aa"), (fresh(one), [invoke] * 2, points)),
        "graph, 2 branches": (partial(on_a_graph, two, "a"), (fresh(two), [invoke], points)),
        "graph, 2 tasks": (
            partial(on_a_graph, awaited, "aa", tasks=True),
            (fresh(awaited), [ainvoke] * 2, points),
        ),
    }
    print(f"{'First failure (CPU time)':<26}{'find_races':<26}{f'{REPEATS} repeats':<14}frontrun")
    for name, (scenario, theirs) in cases.items():
        lost = sum(scenario() != 2 for _ in range(REPEATS))
        report, _, cpu = timed(partial(find_races, scenario))
        ours = f"{'found' if report.anomalies else 'missed'} after {report.schedules}, {cpu:.2f} s"
        print(f"{name:<26}{ours:<26}{f'{lost} lost':<14}{by_frontrun(*theirs)}", flush=True)


def exhaustion(long: bool) -> None:
    plain, safe = graph_of(award), graph_of(guarded(award))
    cases = {
        **{f"dict, {runs} runs, no reduction": (partial(on_a_dict, runs), False) for runs in (2, 3, 4)},
        "dict, 4 runs": (partial(on_a_dict, 4), True),
        "graph, 3 runs": (partial(on_a_graph, plain, "aaa"), True),
        "graph, 5 runs on 5 items": (partial(on_a_graph, plain, "abcde"), True),
        "guarded, 3 runs": (partial(on_a_graph, safe, "aaa", guard=True), True),
        **({"guarded, 4 runs": (partial(on_a_graph, safe, "aaaa", guard=True), True)} if long else {}),
    }
    print(
        f"\n{'Every schedule':<30}{'verdict':<11}{'schedules':>9}{'wall s':>9}{'CPU s':>9}{'per CPU s':>11}"
    )
    for name, (scenario, reduce) in cases.items():
        ignore = () if "guarded" in name else HISTORY
        report, wall, cpu = timed(partial(find_races, scenario, seconds=1800, ignore=ignore, reduce=reduce))
        figures = f"{report.schedules:>9,}{wall:>9.2f}{cpu:>9.2f}{report.schedules / cpu:>11.0f}"
        print(f"{name:<30}{report.verdict:<11}{figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="four guarded runs too, which take minutes")
    long = parser.parse_args().long
    configure(enabled=False)
    find_races(partial(on_a_graph, graph_of(award), "aa"))  # the imports are not what is measured
    first_failures()
    exhaustion(long)
