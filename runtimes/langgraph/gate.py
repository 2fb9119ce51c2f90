"""The turn that passes between the calls of one batch, which LangGraph starts all at once."""

import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any
from weakref import WeakValueDictionary

from langgraph.errors import GraphInterrupt

from latticework.runtimes.core import turns
from latticework.runtimes.errors import OutOfTurn
from latticework.runtimes.langgraph.internals import Task
from latticework.runtimes.langgraph.journal import Entry, Recalled
from latticework.runtimes.waiting import NotYet, wait_until
from latticework.runtimes.waiting.modes import Mode, new_signal


def waves(calls: Sequence[tuple[str, bool]]) -> dict[str, int]:
    """For each call, given with whether it only reads, its turn. Neighbours that only read share one."""
    numbers, number, reading = {}, -1, False
    for call, reads in calls:
        number += not (reads and reading)
        numbers[call], reading = number, reads
    return numbers


class Gate:
    """Lasts for one step of one invocation. What must last longer is in the journal."""

    def __init__(self, task: Task, pending: Sequence[tuple[str, bool]]) -> None:
        self._pending = pending
        self.turn_of: dict[str, int] = {}  # once the journal has been read
        self.inherited: dict[str, Any] = {}  # results from before an `update_state`, which take no turn
        self.answered: dict[str, Entry] = {}
        self.marks: Counter[str] = Counter()  # how many the journal has of each call
        self.recalled = False  # the journal has been read
        self._channels = task.channels  # its id is in the gate's key, so no other object may get that id
        self._lock = threading.Lock()
        self._changed = new_signal()
        self._running: set[str] = set()
        self._entered: set[tuple[str, int]] = set()
        self._stops: list[tuple[int, Task, BaseException]] = []

    def enter(self, task: Task, journal: Recalled | None) -> None:
        """Brings a task that is run again to where it had got.

        A call that is answered from the journal is not counted again by LangGraph. The next call must not get
        its numbers, or it would take the other's approval, or the other's subgraph, for its own. Calls that
        share a turn are counted in no fixed order, so they stand or are made again together: they only read.
        """
        with self._lock:
            if journal and not self.recalled:
                self.answered = {entry["call"]: entry for entry in journal.answers}
                self.inherited = {c: r for c, r in journal.before_an_update.items() if c not in self.answered}
                self.turn_of = waves([each for each in self._pending if each[0] not in self.inherited])
                self.marks.update(journal.marks)
                self.recalled = True
            run = (task.info.task_id, task.info.node_attempt)
            if run in self._entered:
                return
            self._entered.add(run)
            unfinished = {turn for call, turn in self.turn_of.items() if call not in self.answered}
            for entry in [each for each in self.answered.values() if each["task"] == task.info.task_id]:
                if self.turn_of[entry["call"]] in unfinished:
                    del self.answered[entry["call"]]
                else:
                    for name, count in entry["counts"].items():
                        task.counter(name).count = max(count, task.counter(name).count)

    async def await_turn(self, mode: Mode, call: str, task: Task, patience: float) -> None:
        """An earlier call that is running is waited for without limit; one that is not, with patience."""
        changed = None

        async def look() -> NotYet | None:
            nonlocal changed
            changed = self._start(call, task, may_wait=changed is None or changed.done())
            return NotYet(patience, changed) if changed else None

        await wait_until(mode, look)

    def _start(self, call: str, task: Task, may_wait: bool) -> Future[None] | None:
        """Takes the call's turn, or returns something that is done when it is worth asking again."""
        with self._lock:
            own = self.turn_of[call]
            self._require_not_stopped(own, task)
            tried = max((self.turn_of[each] for each in (*self.answered, *self._running)), default=-1)
            ahead = [each for each, turn in self.turn_of.items() if turn < own and each not in self.answered]
            turn = turns.turn(own, tried, busy=bool(ahead))
            if turn == "now":
                self._running.add(call)
                return None
            if turn == "passed":
                raise OutOfTurn(f"tool call {call} is too late: one that was issued after it has been made")
            if not may_wait and not self._running:
                raise OutOfTurn(
                    f"tool call {call} was not made: it follows {ahead[0]}, which never reached the "
                    "ToolGuard. Send all calls of a batch through the guard, and make it the first middleware"
                )
            return self._changed

    def finish(self, entry: Entry) -> None:
        with self._lock:
            self.answered[entry["call"]] = entry
            self._running.discard(entry["call"])
            self._wake()

    def stop(self, call: str, task: Task, error: BaseException) -> None:
        """The call raised or paused. Its turn does not pass: those after it leave, to come again with it."""
        with self._lock:
            self._running.discard(call)
            self._stops.append((self.turn_of[call], task, error))
            self._wake()

    def _wake(self) -> None:
        changed, self._changed = self._changed, new_signal()
        changed.set_result(None)

    def _require_not_stopped(self, own: int, task: Task) -> None:
        for turn, stopped, error in self._stops:
            if turn < own and stopped.info.node_attempt >= task.info.node_attempt:
                if isinstance(error, GraphInterrupt) and stopped.info.task_id != task.info.task_id:
                    raise GraphInterrupt  # pauses this task too, and asks nothing of the user
                raise error


_GATES: WeakValueDictionary[tuple[int, str, str], Gate] = WeakValueDictionary()
_OPENING = threading.Lock()


def gate_for(task: Task, batch: str, pending: Sequence[tuple[str, bool]]) -> Gate:
    with _OPENING:
        gate = _GATES.setdefault((id(task.channels), task.info.checkpoint_id, batch), Gate(task, pending))
        task.keep(gate)
        return gate
