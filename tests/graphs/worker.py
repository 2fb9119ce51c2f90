"""One process of several on a store: worker.py JOB PLACE MODE [the URL of a recorder]."""

import asyncio
import os
import signal
import sys
import time

from langgraph.graph import START, StateGraph
from stores import aopened, opened

from latticework.langgraph import GuardedStore, Recorder, effect, guarded

NS, TIMES = ("memory",), 25
job, place, mode, *url = sys.argv[1:]


def count(state, store):
    item = store.get(NS, "n")
    time.sleep(0.002)
    store.put(NS, "n", {"n": item.value["n"] + 1 if item else 1})


async def acount(state, store):
    item = await store.aget(NS, "n")
    await asyncio.sleep(0.002)
    await store.aput(NS, "n", {"n": item.value["n"] + 1 if item else 1})


def count_in_step(state, store):
    item = store.get(NS, "n")
    wait()
    store.put(NS, "n", {"n": item.value["n"] + 1 if item else 1, "by": os.getpid()})


def die(*args):
    os.kill(os.getpid(), signal.SIGKILL)


@effect(key="refund/{order}")
def pay(order):
    print("paid", flush=True)
    return die() if job == "dies in the effect" else {"receipt": os.getpid()}


def refund(state, store):
    print(pay(17)["receipt"], flush=True)
    if job == "dies after the effect":
        die()


def wait():
    print("ready", flush=True)
    sys.stdin.readline()


def app(node, store):
    graph = StateGraph(dict).add_node("node", node).add_edge(START, "node").compile(store=store)
    return Recorder(*url).watch(graph) if url else graph


async def acount_all():
    async with aopened(place) as store:
        graph = app(guarded(acount), GuardedStore(store))
        wait()
        for _ in range(TIMES):
            await graph.ainvoke({})


def dying(inner):
    real = inner.batch

    def batch(ops):
        is_put = hasattr(ops[0], "value")
        if is_put and job == "dies before the write":
            die()
        answers = real(ops)
        return die() if is_put else answers

    inner.batch = batch
    return inner


if mode == "async":
    asyncio.run(acount_all())
else:
    with opened(place) as inner:
        if job == "count":
            graph = app(guarded(count), GuardedStore(inner))
            wait()
            for _ in range(TIMES):
                graph.invoke({})
        elif job == "race":
            app(count_in_step, inner).invoke({})
        elif job.endswith("the write"):
            app(guarded(count), GuardedStore(dying(inner), lease=1)).invoke({})
        else:
            app(guarded(refund), GuardedStore(inner, lease=1)).invoke({})
