"""Discharges obligations in parallel, each under a time limit, in worker processes that can be ended."""

import contextlib
import gc
import multiprocessing
import os
import signal
import time
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait

from latticework.proofs.obligation import Obligation, Outcome, Result
from latticework.spec.errors import UsageError


def batches(obligations: Sequence[Obligation]) -> list[list[int]]:
    """The obligations' indexes, grouped by batch, the dearest group first."""
    groups: dict[str | int, list[int]] = {}
    for index, obligation in enumerate(obligations):
        groups.setdefault(obligation.batch or index, []).append(index)
    return sorted(groups.values(), key=lambda group: -sum(obligations[index].cost for index in group))


def _serve(obligations: Sequence[Obligation], pipe: Connection, others: Sequence[Connection]) -> None:
    os.setpgid(0, 0)  # so that ending the worker ends the JVM that it may have started
    # The engines build millions of objects that stay, and the collector would walk them again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    for other in others:
        other.close()  # or the worker would not notice that its parent has gone
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            obligation = obligations[pipe.recv()]
            try:
                pipe.send(obligation.discharge())
            except UsageError as error:
                pipe.send(error)
            except Exception:
                pipe.send(Outcome("unknown", detail=f"The engine failed.\n{traceback.format_exc()}"))


class _Worker:
    """Forked, so that obligations can be closures over a user's file. It keeps its caches between batches."""

    def __init__(self, obligations: Sequence[Obligation], siblings: Sequence["_Worker"]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        others = [self.pipe, *(sibling.pipe for sibling in siblings)]
        self.process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(obligations, theirs, others)
        )
        self.process.start()
        theirs.close()
        self.queue: deque[int] = deque()
        self.started = 0.0

    def start_next(self) -> None:
        self.pipe.send(self.queue[0])
        self.started = time.monotonic()

    def end(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid or 0, signal.SIGKILL)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def discharge(obligations: Sequence[Obligation], jobs: int, limit: float) -> Iterator[tuple[int, Result]]:
    """Each obligation's index and result, as it finishes."""
    waiting = deque(batches(obligations))
    workers: list[_Worker] = []
    try:
        while waiting or any(worker.queue for worker in workers):
            while waiting and (idle := _idle(workers, obligations, jobs)):
                idle.queue.extend(waiting.popleft())
                idle.start_next()
            busy = [worker for worker in workers if worker.queue]
            deadline = min(worker.started for worker in busy) + limit
            ready = wait([worker.pipe for worker in busy], max(0, deadline - time.monotonic()))
            for worker in busy:
                seconds = time.monotonic() - worker.started
                if worker.pipe not in ready and seconds < limit:
                    continue
                index, outcome = worker.queue.popleft(), _receive(worker) if worker.pipe in ready else None
                if outcome is None:
                    why = (
                        "The worker died."
                        if worker.pipe in ready
                        else f"Timed out after {limit:g} s; see --timeout."
                    )
                    outcome = Outcome("unknown", detail=why)
                    workers.remove(worker)
                    worker.end()
                    waiting.extendleft([list(worker.queue)] if worker.queue else [])
                elif worker.queue:
                    worker.start_next()
                yield index, Result(obligations[index].decided(outcome), outcome, seconds)
    finally:
        for worker in workers:
            worker.end()


def _idle(workers: list[_Worker], obligations: Sequence[Obligation], jobs: int) -> _Worker | None:
    if all(worker.queue for worker in workers) and len(workers) < jobs:
        workers.append(_Worker(obligations, workers))
    return next((worker for worker in workers if not worker.queue), None)


def _receive(worker: _Worker) -> Outcome | None:
    try:
        answer: Outcome | UsageError = worker.pipe.recv()
    except (EOFError, ConnectionError):
        return None
    if isinstance(answer, UsageError):
        raise answer
    return answer
