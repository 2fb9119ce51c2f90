"""The threads of one run pass a baton, and only the one that has it runs."""

import _thread
import contextvars
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.actors import Actor, Strand
from latticework.runtimes.engine import threads

_acquire, _release = _thread.LockType.acquire, _thread.LockType.release


class _Local(threading.local):
    strand: Strand | None = None


LOCAL = _Local()


class Abandoned(BaseException):
    """Unwinds a thread of a run that cannot end by itself."""


class Baton(ABC):
    def __init__(self) -> None:
        self.strands: list[Strand] = []
        self.running: Strand | None = None
        self.progress = 0  # how often it has been passed
        self.finished = _thread.allocate_lock()  # released at the end
        self.ending = False  # nothing more counts, and all that is left is to unwind
        self.refusal: BaseException | None = None  # why the run can have no verdict

    @abstractmethod
    def take_step(self) -> None:
        """No thread can go on. Lets one, or ends the run."""

    @abstractmethod
    def resume(self, actor: Actor) -> None:
        """It has the baton again."""

    @abstractmethod
    def fail(self, error: BaseException) -> None:
        """A thread has raised this."""

    def refuse(self, error: BaseException) -> None:
        self.refusal, self.ending = self.refusal or error, True

    def start(self, scenario: Callable[[], object]) -> None:
        self.finished.acquire()
        context = contextvars.copy_context()
        try:
            self.spawn(Actor((), "the scenario"), lambda: context.run(scenario), False, threading.Thread())
        except KeyboardInterrupt as interruption:  # its thread may be waiting for the baton already
            self.refuse(interruption)
            raise
        finally:
            self.hand_over(None)

    def spawn(self, actor: Actor, work: Callable[[], object], daemon: bool, thread: Any) -> Strand:
        """The work begins when its parent has come to a stop. Call it with the hooks off."""
        strand = Strand(self, actor, daemon)
        thread.run = lambda: self._live(strand, thread, work)
        thread._daemonic = True  # so that one that is stuck cannot keep the process from ending
        self.strands.append(strand)
        try:
            threads.start(thread)
        except RuntimeError:  # there is no thread to be had
            self.strands.remove(strand)
            raise
        finally:
            thread._daemonic, strand.ident = daemon, thread.ident or 0
        return strand

    @callers.launcher
    def _live(self, strand: Strand, thread: Any, work: Callable[[], object]) -> None:
        _acquire(strand.baton)
        LOCAL.strand = strand
        del thread.run
        try:
            if not strand.doomed:
                self.resume(strand.actor)
                work()
        except BaseException as error:
            if not isinstance(error, SystemExit) or not strand.owner.path:
                self.fail(error)
        finally:
            LOCAL.strand, strand.owner.done = None, True
            if strand in self.strands:
                self.strands.remove(strand)
                self.hand_over(None)

    def pause(self, strand: Strand, ready: Callable[[], bool]) -> None:
        if strand not in self.strands:  # it was given up for lost
            raise Abandoned
        with strand:
            strand.ready, strand.chosen, strand.hint, strand.entry = ready, False, None, None
            if not self.hand_over(strand):
                _acquire(strand.baton)
        if strand.doomed:
            strand.doomed = False
            raise Abandoned
        self.resume(strand.actor)

    def hand_over(self, giver: Strand | None) -> bool:
        """Passes the baton. True if it stays with the giver."""
        self.progress += 1
        taker = self.running = self._next()
        if taker is None:
            _release(self.finished)
            return False
        taker.ready = None
        if taker is not giver:
            _release(taker.baton)
        return taker is giver

    def _next(self) -> Strand | None:
        while True:
            for strand in self.strands:
                if strand.ready and strand.ready():
                    return strand
            if self.ending:
                # Children first: their parents then go on by themselves.
                for strand in self.strands[-1:]:
                    strand.doomed = True
                    return strand
                return None
            try:
                self.take_step()
            except BaseException as error:
                self.refuse(error)
