"""A cell's line against a plain list, and the wait in it."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, permutations, product
from random import Random

from latticework.runtimes.engine.leases import Claims, Lease
from latticework.runtimes.engine.places import whole_line
from latticework.runtimes.engine.queueing import _endless
from latticework.runtimes.errors import Locked
from latticework.runtimes.records import Stage
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.stores.memory import MemoryStore
from latticework.runtimes.tokens import new_token


def lines_keep_their_order(random: Random, steps: int) -> Iterator[str]:
    """Two runtimes share the store. One that is running goes before all who wait."""
    store = MemoryStore()
    runtimes = [Claims(store, lambda: 0, strict=False) for _ in range(2)]
    line: list[tuple[Lease, Stage, Claims]] = []
    for _ in range(steps):
        if line and random.random() < 0.4:
            line.pop(random.randrange(len(line)))[0].release()
        else:
            claims = random.choice(runtimes)
            stage: Stage = "waiting" if random.random() < 0.5 else "running"
            (lease := Lease(claims, new_token(), "agent", 1, False)).join(["x"], stage)
            running = sum(other == "running" for _, other, _ in line)
            line.insert(running if stage == "running" else len(line), (lease, stage, claims))
        tokens = [lease.token for lease, _, _ in line]
        if list(whole_line(store, "x")) != tokens:
            yield f"the line is {whole_line(store, 'x')}, and not {tokens}"
        for place, (lease, _, claims) in enumerate(line):
            if claims.ahead_of(lease.token) != ({"x": tokens[place - 1]} if place else {}):
                yield f"in {tokens}, {lease.token} is told that it is behind {claims.ahead_of(lease.token)}"
            # Only one of the same runtime can wake it.
            near = [other.token for other, _, theirs in line[:place] if theirs is claims]
            if (waker := claims.near_one_ahead(lease.token)) != (near[-1] if near else None):
                yield f"in {tokens}, {lease.token} would sleep until {waker} leaves"


def waits_use_the_given_sleep() -> Iterator[str]:
    """Or a simulation would stand still, as it is `sleep` that lets the holder go on."""
    pauses = []

    def sleep(seconds: float) -> None:
        pauses.append(seconds)
        holder.release()

    ticks = count()  # so that the holder's lease ends even if nobody sleeps
    runtime = Runtime(lease=0.05, clock=lambda: next(ticks) / 2000, sleep=sleep)
    holder = runtime.enqueue("holder", ["x"])
    runtime.run("waiter", lambda tx: None, queue=["x"])
    if not pauses:
        yield "a wait in the queue has passed in real time"


def endless_waits_are_refused() -> Iterator[str]:
    """An operation wants a cell of one that is open in the same thread, and so cannot end meanwhile."""
    for how in ("begun by hand", "in a `with`", "queued"):
        pauses: list[float] = []
        runtime = Runtime(lease=1, clock=partial(sum, pauses), sleep=pauses.append)
        runtime.tools.offer("mail", lambda: None)
        with ExitStack() as stack:
            scope = runtime.transaction("holder", queue=["x"] * (how == "queued"))
            holder = runtime.begin("holder") if how == "begun by hand" else stack.enter_context(scope)
            holder.write("x", 1)
            if how != "queued":
                holder.call("mail")
            try:
                runtime.run("waiter", lambda tx: tx.write("x", 2))
                yield f"one that is {how} has lost its cell"
            except Locked as locked:
                if locked.holder != "holder":
                    yield f"one that is {how} is not named: {locked}"
            holder.commit()


def only_holders_are_refused() -> Iterator[str]:
    """Three operations past their points of no return stand in two lines, in every order."""
    orders = [order for length in range(4) for order in permutations("abc", length)]
    for x, y in product(orders, repeat=2):
        engine = Runtime()
        leases = {agent: Lease(engine.claims, new_token(), agent, 60, False) for agent in {*x, *y}}
        for cell, line in (("x", x), ("y", y)):
            for agent in line:
                leases[agent].join([cell], "irrevocable")
        refused = {agent for agent, lease in leases.items() if _endless(engine, lease.token, lambda _: False)}
        stuck = {
            held[0]
            for held, wanted in ((x, y), (y, x))
            if held and held[0] in wanted and {*wanted[: wanted.index(held[0])]} & {*held}
        }
        if refused != stuck:
            yield f"with the lines {x} and {y}, {sorted(refused)} are refused, and not {sorted(stuck)}"
