"""Nobody can go on: who waits for what, and whether a thread outside the scenario would have helped."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence

from latticework.proofs.schedules.actors import Actor, Strand
from latticework.proofs.schedules.steps import OUTSIDER, Note, ScenarioError

LINGER = 0.5  # seconds for which a deadlock is watched, if there are other threads that could end it


def who_waits(
    strands: Sequence[Strand], stopped: Iterable[Actor], name: Callable[[Actor], str]
) -> list[Note]:
    waiting = {*stopped, *(each.actor for each in strands if each.loop is None)}
    told = [each for each in waiting if each.line or (each.by_user and each.waiting)]
    notes = [Note(name(each), _waits(each), each.line) for each in sorted(told, key=lambda each: each.path)]
    notes += [note for strand in strands if strand.loop for note in strand.loop.stuck(waiting)]
    return notes or [Note("the scenario", "waits inside a library", None)]


def _waits(actor: Actor) -> str:
    if actor.intent and actor.intent.polling:
        return "polls for ever"
    if actor.intent and actor.intent.possible():
        return "waits for its event loop, which another task holds up"
    return f"waits for {actor.waiting() if actor.waiting else 'something inside a library'}"


def require_no_outside_help(strands: Sequence[Strand], stopped: Iterable[Actor]) -> None:
    if threading.active_count() > len(strands) + 1:
        waiting = [each.intent for each in stopped if each.intent and not each.intent.possible()]
        time.sleep(LINGER)
        if any(each.possible() for each in waiting) or any(each.ready and each.ready() for each in strands):
            raise ScenarioError(f"the scenario waits for {OUTSIDER}")
