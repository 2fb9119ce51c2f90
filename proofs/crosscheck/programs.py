"""Small random programs, to hold the explorer to. Brute force lists their outcomes too, with no threads.

A program is a few actors, each a list of instructions over two cells, a lock, an event and a queue. The first
are tasks of one event loop. An outcome is what each actor has read and what the cells hold, or a deadlock.
"""

import asyncio
import queue
import random
import threading
from collections.abc import Iterator, MutableMapping
from typing import Any, NamedTuple

from latticework.proofs.schedules.explorer import Explorer
from latticework.proofs.schedules.shared import shared
from latticework.proofs.schedules.steps import Run

Instruction = tuple[str, str]
Outcome = tuple[tuple[tuple[int, ...], ...], tuple[int, ...]] | str

CELLS = "xy"
DEADLOCK = "deadlock"
# `if` skips the next instruction unless the last value read is odd. `try` puts only if it gets the lock.
PLAIN = ("get", "get", "put", "put", "if")
OF_THREADS = (*PLAIN, "locked", "try", "set", "wait", "peek", "send", "receive", "join")
OF_TASKS = (*PLAIN, "yield", "yield", "set", "peek", "send")


class Program(NamedTuple):
    actors: tuple[tuple[Instruction, ...], ...]
    tasks: int


def generated(seed: int, size: int) -> Program:
    chance = random.Random(seed)
    count = chance.choice((2, 3, 3))
    tasks = chance.choice((0, 0, 2, count))
    actors: list[list[Instruction]] = [[] for _ in range(count)]
    for turn in range(size):
        index = turn if turn < count else chance.randrange(count)
        verb, cell = chance.choice(OF_TASKS if index < tasks else OF_THREADS), chance.choice(CELLS)
        if verb == "locked":
            actors[index] += [("acquire", ""), (chance.choice(("get", "put")), cell), ("release", "")]
        elif verb == "try":
            actors[index] += [("try", ""), ("put", cell), ("release", "")]
        elif verb == "if":
            actors[index] += [("get", chance.choice(CELLS)), ("if", ""), ("put", cell)]
        elif verb != "join" or index > tasks:  # it joins the thread before it
            actors[index] += [(verb, cell)]
    return Program(tuple(map(tuple, actors)), tasks)


class _State(NamedTuple):
    places: tuple[int, ...]
    seen: tuple[tuple[int, ...], ...]
    cells: tuple[int, ...] = (0, 0)
    locked: bool = False
    flag: bool = False
    line: tuple[int, ...] = ()
    running: int | None = None  # the task that has the loop


def by_brute_force(program: Program) -> set[Outcome]:
    start = _State((0,) * len(program.actors), ((),) * len(program.actors))
    outcomes, seen, todo = set[Outcome](), {start}, [start]
    while todo:
        state = todo.pop()
        successors = [each for index in range(len(program.actors)) for each in _step(program, state, index)]
        if not successors:
            ended = all(at >= len(code) for at, code in zip(state.places, program.actors, strict=True))
            outcomes.add((state.seen, state.cells) if ended else DEADLOCK)
        todo += set(successors) - seen
        seen.update(successors)
    return outcomes


def _step(program: Program, state: _State, index: int) -> Iterator[_State]:
    code, at, seen = program.actors[index], state.places[index], state.seen[index]
    if at >= len(code) or (index < program.tasks and state.running not in (None, index)):
        return
    (verb, cell), value, onward = code[at], _value(index, at), at + 1
    match verb:
        case "get":
            seen += (state.cells[CELLS.index(cell)],)
        case "put":
            state = state._replace(cells=_with(state.cells, CELLS.index(cell), value))
        case "if":
            onward += seen[-1] % 2 == 0
        case "try" if state.locked:
            seen, onward = (*seen, -1), at + 3
        case "acquire" | "try" if not state.locked:
            state = state._replace(locked=True)
        case "release":
            state = state._replace(locked=False)
        case "set":
            state = state._replace(flag=True)
        case "peek":
            seen += (int(state.flag),)
        case "send":
            state = state._replace(line=(*state.line, value))
        case "receive" if state.line:
            seen, state = (*seen, state.line[0]), state._replace(line=state.line[1:])
        case "wait" if state.flag:
            pass
        case "join" if state.places[index - 1] >= len(program.actors[index - 1]):
            pass
        case "yield":
            pass
        case _:
            return
    if index < program.tasks:
        state = state._replace(running=None if verb == "yield" or onward >= len(code) else index)
    yield state._replace(places=_with(state.places, index, onward), seen=_with(state.seen, index, seen))


def _value(index: int, at: int) -> int:
    return 100 * at + 10 * index + (at + index + 1) % 2


def _with(items: tuple[Any, ...], index: int, item: Any) -> tuple[Any, ...]:
    return (*items[:index], item, *items[index + 1 :])


class _Live:
    """The program on real threads and tasks."""

    def __init__(self, program: Program) -> None:
        self.program, self.plain = program, dict.fromkeys(CELLS, 0)
        self.cells: MutableMapping[str, int] = shared(self.plain)
        self.lock, self.event, self.line = threading.Lock(), threading.Event(), queue.Queue[int]()
        self.seen: list[list[int]] = [[] for _ in program.actors]
        self.threads = {
            index: threading.Thread(target=list, args=(self.perform(index),))
            for index in range(program.tasks, len(program.actors))
        }

    def outcome(self) -> Outcome:
        for thread in self.threads.values():
            thread.start()
        if self.program.tasks:
            asyncio.run(self.gather())
        for thread in self.threads.values():
            thread.join()
        return tuple(map(tuple, self.seen)), tuple(self.plain.values())

    async def gather(self) -> None:
        async def task(index: int) -> None:
            for _ in self.perform(index):
                await asyncio.sleep(0)

        await asyncio.gather(*map(task, range(self.program.tasks)))

    def perform(self, index: int) -> Iterator[None]:
        code, seen, at = self.program.actors[index], self.seen[index], 0
        while at < len(code):
            (verb, cell), value, at = code[at], _value(index, at), at + 1
            match verb:
                case "get":
                    seen.append(self.cells[cell])
                case "put":
                    self.cells[cell] = value
                case "if":
                    at += seen[-1] % 2 == 0
                case "try" if not self.lock.acquire(blocking=False):
                    seen.append(-1)
                    at += 2
                case "acquire":
                    self.lock.acquire()
                case "release":
                    self.lock.release()
                case "set":
                    self.event.set()
                case "peek":
                    seen.append(int(self.event.is_set()))
                case "wait":
                    self.event.wait()
                case "send":
                    self.line.put(value)
                case "receive":
                    seen.append(self.line.get())
                case "join":
                    self.threads[index - 1].join()
                case "yield":
                    yield


def by_exploring(program: Program) -> list[Outcome]:
    """One for each schedule that is tried."""
    ends: list[Outcome] = []

    def outcome(run: Run) -> Outcome:
        return DEADLOCK if run.deadlock else repr(run.error) if run.error else ends[-1]

    return Explorer(lambda: ends.append(_Live(program).outcome()), lambda _: {}).outcomes(outcome)
