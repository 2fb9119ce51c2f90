"""Work starts threads that get none of its context, and is run again."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import product
from threading import Thread

from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Unrepeatable
from latticework.runtimes.runtime import Runtime

Job = Callable[[], object]


def in_a_thread(pool: ThreadPoolExecutor, job: Job) -> None:
    thread = Thread(target=job)
    thread.start()
    thread.join()


def in_the_pool(pool: ThreadPoolExecutor, job: Job) -> None:
    pool.submit(job).result()


def at_once(pool: ThreadPoolExecutor, job: Job) -> None:
    job()


Start = Callable[[ThreadPoolExecutor, Job], None]


def no_effect_is_repeated() -> Iterator[str]:
    starts: tuple[Start, ...] = (at_once, in_a_thread, in_the_pool)
    for first, second, sending in product(starts, starts, [(1, 2), (2,)]):
        if (sent := _sent(first, second, sending)) != [sending[0], "stranger"]:
            yield f"with {first.__name__} and then {second.__name__}, attempts {sending} send {sent}"


def _sent(first: Start, second: Start, sending: tuple[int, ...]) -> list[object]:
    """A child of these attempts sends. Then so does a stranger, on the worker that the work has started."""
    runtime, sent = Runtime(), list[object]()
    runtime.tools.offer("send", sent.append)

    def send(what: object) -> None:
        with suppress(Unrepeatable):
            runtime.run("child", lambda tx: tx.call("send", what))

    def work(tx: Transaction) -> None:
        tx.read("n")
        job = partial(send, tx.attempt) if tx.attempt in sending else int
        if tx.attempt == 1:
            first(pool, partial(in_a_thread, pool, job))
            runtime.run("rival", lambda rival: rival.write("n", 1))
        else:
            second(pool, job)

    with ThreadPoolExecutor(1) as pool:
        runtime.run("parent", work)
        in_the_pool(pool, partial(send, "stranger"))
    return sent
