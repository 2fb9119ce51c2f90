"""The shell around the cores keeps the manual's promises. Each check yields how one is broken."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from random import Random

from latticework.proofs.detectors.ties import ties_are_weighed
from latticework.proofs.obligation import Obligation, Outcome
from latticework.proofs.plan import Plan
from latticework.proofs.shell import adapter, bare_threads, flags, handing_on, keys, lines, stores, upkeep
from latticework.proofs.shell.play import Play
from latticework.proofs.shell.promises import PROMISES
from latticework.proofs.shell.scenes import RARE, Scene, scene
from latticework.runtimes.core.protocols import RUNTIMES
from latticework.runtimes.detectors.blame import TableDetector
from latticework.runtimes.stores import require_postgres
from latticework.runtimes.stores.sessions import CONNECTIONS
from latticework.spec.immutable import EMPTY
from latticework.spec.sorts import Bounds

# The runtimes that differ in how they wait and retry, and how many scenes each gets.
SCENES = {"unguarded": 50, "snapshot": 50, "locking": 100, "pinned": 300, "gated": 300}


def derive(plan: Plan) -> Iterator[Obligation]:
    def sampled(
        subject: str, name: str, claim: str, check: Callable[..., Iterable[str]], runs: int, **sizes: int
    ) -> Obligation:
        scope = plan.scope({"runs": runs}, {"runs": 20 * runs}) | sizes
        discharge = partial(_sample, partial(check, **sizes), scope)
        return Obligation("lemma", subject, name, "hypothesis", claim, discharge, cost=0.5)

    def exhausted(
        subject: str, name: str, claim: str, check: Callable[[], Iterable[str]], scope: Bounds
    ) -> Obligation:
        return Obligation("lemma", subject, name, "explore", claim, partial(_exhaust, check, scope), cost=0.1)

    for name, runs in SCENES.items():
        claim = f"With random programs side by side, and with faults, `arun` on {name} keeps each promise."
        yield sampled(name, "promises", claim, partial(broken_in_a_scene, name), runs, agents=3, steps=4)
    claim = "On each runtime, `arun` keeps each promise in scenes that chance seldom draws."
    yield exhausted("runtimes", "promises", claim, _broken_in_rare_scenes, {"scenes": len(RARE)})
    claim = "On a slow foreign store, every task ends, and no put or effect rests on what has changed."
    yield sampled("mirror", "promises", claim, adapter.nothing_stale_lands, 100, agents=4)
    claim = "A put that rests on what its run saw before a change is refused, or else recorded as stale."
    yield exhausted("mirror", "runs", claim, adapter.a_run_remembers, {"steps": 2})
    claim = "What a guarded step hands on binds the puts and effects of later ones, until it is acted on."
    yield exhausted("mirror", "handed-on", claim, handing_on.what_is_handed_on_binds, {"steps": 3})
    claim = "A retry repeats no effect of a thread that its work has started, and holds up no stranger's."
    yield exhausted("runtimes", "bare-threads", claim, bare_threads.no_effect_is_repeated, {"attempts": 2})
    claim = "A task that is resumed changes an item once, whether or not its put had reached the store."
    yield exhausted("mirror", "resumes", claim, adapter.a_resume_puts_once, {"resumes": 1})
    claim = "Whoever joins and leaves, a line keeps its order, and each in it knows who is ahead."
    yield sampled("queue", "lines", claim, lines.lines_keep_their_order, 10, steps=30)
    claim = "A runtime that is given a `sleep` waits with it."
    yield exhausted("queue", "sleep", claim, lines.waits_use_the_given_sleep, {"agents": 2})
    claim = "A wait for an operation that is open in the same thread is refused, and that one commits."
    yield exhausted("queue", "endless-waits", claim, lines.endless_waits_are_refused, {"agents": 2})
    claim = "A wait is refused just if someone ahead in that line wants a cell that the waiter holds."
    yield exhausted("queue", "deadlocks", claim, lines.only_holders_are_refused, {"agents": 3, "cells": 2})
    claim = "The counts, flags, operations and held calls that a runtime hands out cannot be changed."
    yield exhausted("runtimes", "immutable", claim, upkeep.answers_cannot_be_changed, {"ops": 3})
    claim = "A flag is up just where a cell has left the value that an effect rests on, until it is cleared."
    yield sampled("flagging", "clearing", claim, flags.flags_follow_the_cells, 20, steps=25)
    claim = "A key's template is refused, or gives calls with other values other keys."
    yield exhausted("keys", "templates", claim, partial(keys.templates_keep_calls_apart, 3), {"pieces": 3})
    claim = "A call whose key has happened is no effect, and is answered as it would have been."
    yield exhausted("gated-keys", "answers", claim, partial(keys.answers_are_the_same, 2), {"calls": 2})
    claim = "A pivot that loses its key to a rival is no effect, and an earlier pivot still counts as one."
    yield exhausted(
        "gated-keys", "lost-keys", claim, partial(keys.a_lost_key_is_no_effect, 12), {"calls": 12}
    )
    claim = "The log holds a long value as its changes, now and then whole, and gives back every version."
    yield sampled("runtimes", "long-values", claim, upkeep.long_values_are_logged, 2, steps=60, length=4000)
    claim = "An operation is refused just if what it reads and writes comes to more than the limit."
    sizes = {"cells": 3, "length": 1000}
    yield exhausted("runtimes", "too-large", claim, partial(upkeep.too_much_is_refused, **sizes), sizes)
    for name in ("unguarded", "pinned", "gated"):
        claim = f"Compacting {name} changes no cell, retraction or kept operation, and hides no source."
        yield sampled(name, "compaction", claim, partial(upkeep.compaction_goes_unnoticed, name), 2, steps=50)
    for name, check in (("memory", partial(stores.keeps_what_is_put, None)), ("sqlite", stores.on_sqlite)):
        claim = f"After random sections, some of them undone, the {name} store answers as dictionaries do."
        yield sampled("stores", name, claim, check, 4, sections=40)
    if plan.postgres is not None:
        require_postgres(plan.postgres)
        from latticework.proofs.shell import postgres  # which needs the extra

        claim = "After random sections, some of them undone, the PostgreSQL store answers as dictionaries do."
        check = partial(postgres.on_postgres, plan.postgres)
        yield sampled("stores", "postgres", claim, check, 4, sections=40)
        claim = "The PostgreSQL store leaves nothing on a pooled connection, and none open when it refuses."
        left = partial(postgres.nothing_is_left_behind, plan.postgres)
        yield exhausted("stores", "postgres-connections", claim, left, {"greetings": 2})
        claim = "A PostgreSQL URL is refused, or no letter of its password is read as another part of it."
        apart = partial(postgres.passwords_stay_passwords, 4)
        yield exhausted("stores", "postgres-passwords", claim, apart, {"length": 4})
    claim = "A file or a URL that is no store is refused, and the file is left as it was."
    yield exhausted("stores", "refusals", claim, stores.refuses_what_is_not_ours, {"files": 5, "urls": 4})
    claim = "Whichever statement of a section fails, SQLite's store raises `StoreError` and is unchanged."
    yield exhausted("stores", "failures", claim, stores.failures_are_told, {"sections": 2})
    claim = "Whichever statement fails while SQLite's store is made, its maker is told."
    yield exhausted("stores", "opening", claim, stores.failures_to_open_are_told, {"files": 1})
    claim = "More threads than there are connections can all read from SQLite's store."
    yield sampled(
        "stores", "readers", claim, lambda _, threads: stores.readers_take_turns(threads), 1, threads=8
    )
    claim = "Readers that take every connection they can still leave SQLite's store one to write with."
    sizes = {"readers": CONNECTIONS - 1}
    yield exhausted("stores", "writer", claim, partial(stores.readers_let_a_writer_by, **sizes), sizes)
    rows = [row for row in plan.rows.values() if row.name in RUNTIMES]
    prevents = {row.name: frozenset((*row.prevents, *row.incidental)) for row in rows}
    claim = "A runtime may write to a store only if it prevents all that those who have written there do."
    yield exhausted(
        "stores", "promise", claim, partial(upkeep.no_weaker_runtime_writes, prevents), {"runtimes": 2}
    )
    claim = "A merge has as predecessors the writers of what its sandbox saw, and of what it reads itself."
    yield exhausted(
        "sandbox", "predecessors", claim, partial(upkeep.merges_name_their_sources, "pinned"), {"ops": 3}
    )
    claim = "Each anomaly that ships has a detector, so that none escapes `sound` and `complete`."
    yield exhausted("detectors", "all-there", claim, partial(_without_detectors, plan), EMPTY)
    for name, detector in plan.catalogue.detectors.items():
        if isinstance(detector, TableDetector) and detector.in_some_order:
            claim = (
                f"Where commits tie, the detector for {name} tells what every order gives from what some do."
            )
            yield sampled(name, "ties", claim, partial(ties_are_weighed, detector), 100, ops=4)


def broken_in_a_scene(name: str, random: Random, agents: int, steps: int) -> Iterator[str]:
    """Tells of the smallest scene, among parts of a random one, in which a promise is broken."""
    found = scene(random, agents, steps)
    if _broken(name, found):
        while smaller := next(filter(partial(_broken, name), found.smaller()), None):
            found = smaller
        yield f"{_broken(name, found)}. {found}"


def _broken_in_rare_scenes() -> Iterator[str]:
    return (f"On {name}: {how}. {each}" for name in RUNTIMES for each in RARE if (how := _broken(name, each)))


def _broken(name: str, scene: Scene) -> str | None:
    with closing(Play(name, scene)) as play:
        try:
            play.perform()
        except TimeoutError:
            return "Every run ends. But one has not, after a hundred leases"
        return next((f"{each.__doc__} But {how}" for each in PROMISES for how in each(play)), None)


def _without_detectors(plan: Plan) -> Iterator[str]:
    catalogue = plan.catalogue
    return (
        f"{name} has none"
        for name, each in catalogue.anomalies.items()
        if each.ships and name not in catalogue.detectors
    )


def _exhaust(check: Callable[[], Iterable[str]], scope: Bounds) -> Outcome:
    how = next(iter(check()), None)
    return Outcome("refuted", scope, how) if how else Outcome("exhausted", scope)


def _sample(check: Callable[[Random], Iterable[str]], scope: Bounds) -> Outcome:
    from hypothesis import Phase, given, strategies  # which is slow to load

    from latticework.proofs.sampling import quietly, repeatably

    found: list[str] = []

    @quietly(scope["runs"], phases=[Phase.generate])
    @given(strategies.randoms(use_true_random=True))
    def run(random: Random) -> None:
        if not found:
            found.extend(islice(check(random), 1))

    with repeatably():
        run()
    return Outcome("refuted", scope, found[0]) if found else Outcome("sampled", scope)
