"""What the manual promises of `run`, whatever the programs and the faults. Each yields how it is broken."""

from asyncio import CancelledError
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from latticework.proofs.shell.play import LEASE, Failure, Play, Run, causes
from latticework.proofs.shell.scenes import CELLS, NESTING, TOOLS, Program, Step
from latticework.runtimes.errors import Conflict, Locked, StaleRead, StoreError, Unrepeatable
from latticework.runtimes.gated import Unsettled
from latticework.runtimes.unfinished import Unfinished
from latticework.spec.errors import UsageError

Broken = Iterator[str]


def no_call_is_repeated(play: Play) -> Broken:
    """No retry repeats a call that stands."""
    if play.most_standing > 1 or min(play.standing.values(), default=0) < 0:
        yield f"by place, these stand in the end: {dict(play.standing)}"


def errors_are_the_manuals(play: Play) -> Broken:
    """A run raises what its work raised, or an error that the manual names."""
    known = Conflict | Unrepeatable | UsageError | StoreError | Failure | TimeoutError | CancelledError
    for run in play.runs:
        for error in causes(run.error):
            if not isinstance(error, known | ExceptionGroup):
                yield f"{run.agent} raised {error!r}"


def the_outcome_is_told(play: Play) -> Broken:
    """A run that returns has committed once, and one that raises has not, or says so."""
    history = play.runtime.history()
    for run in play.runs:
        committed = [op.id for op in history if op.agent == run.agent and not op.aborted]
        if run.error is None:
            if committed != [run.attempts[-1].id]:
                yield f"{run.agent} returned, and has committed {committed}"
        elif committed and not any(_tells_of(error, committed[0]) for error in causes(run.error)):
            yield f"{run.agent} raised {run.error!r}, and has committed {committed}"
        elif isinstance(run.error, Unrepeatable) and not run.program.has(*NESTING):
            if run.error.operation != (committed[0] if committed else None):
                yield f"{run.agent} has committed {committed}, and names {run.error.operation}"


def calls_that_stand_are_told(play: Play) -> Broken:
    """A conflict or a store's failure comes out only if no call stands. Any other error names the calls."""
    for run in play.runs:
        standing = [tool for _, tool, place in run.calls if play.standing[place] > 0]
        if run.error is None or _is_made_again(play, run):
            continue
        if standing and isinstance(run.error, Conflict | StoreError):
            yield f"{run.agent} invites a retry with {run.error!r}, and has called {standing}"
        if play.runtime.name != "gated" and not all(f":{tool}" in run.told for tool in standing):
            yield f"{run.agent} has called {standing}, and says {run.told!r}"
        if not run.calls and not run.program.has(*NESTING) and play.runtime.name != "gated":
            if isinstance(run.error, Unrepeatable) or "already called" in run.told:
                yield f"{run.agent} has called nothing, and says {run.told!r}"


def calls_are_on_record(play: Play) -> Broken:
    """A call that has happened is in the history, from the end of its lease if its agent is silent."""
    if play.runtime.name == "gated":
        return
    for run, called, history in play.during_stalls:
        recorded = Counter(_tool(each) for op in history if op.agent == run.agent for each in op.co)
        if not run.program.has("forget") and Counter(called) - recorded:
            yield f"{run.agent} is silent after {called}, and the history has {list(recorded)}"


def effects_follow_the_outcome(play: Play) -> Broken:
    """Under `gated`, all calls of a run that returns stand, and none of one that fails, unless it says so."""
    if play.runtime.name != "gated":
        return
    left = {each.agent for each in play.runtime.unfinished_effects()}
    left |= {
        each.agent for run in play.runs if isinstance(run.error, Unsettled) for each in run.error.effects
    }
    for run in play.runs:
        standing = {place for _, _, place in run.calls if play.standing[place] > 0}
        steps = enumerate(run.program.steps)
        wanted = {f"{run.place}.{index}" for index, (verb, _) in steps if verb == "call"}
        if (
            run.error is None
            and (run.agent in left or not wanted <= standing)
            and not _is_made_again(play, run)
        ):
            yield f"{run.agent} returned, and only {sorted(standing)} stand"
        has_committed = any(tx.status == "committed" for tx in run.attempts)
        if standing and not has_committed and run.agent not in left and not _is_made_again(play, run):
            yield f"{run.agent} did not commit, and {sorted(standing)} stand unlisted"
        is_told = any(
            isinstance(each, Unrepeatable) or "not settled" in str(getattr(each, "__notes__", ""))
            for each in causes(run.error)
        )
        if run.agent in left and not is_told and not play.scene.outage and run.program.cancelled is None:
            yield f"{run.agent} has effects left on record, and raised {run.error!r}"
    for run, tx, held, place in play.held:
        if run.error is None and tx is run.attempts[-1] and held.result != place:
            yield f"the held call {place} gives {held.result!r}"


def no_update_is_lost(play: Play) -> Broken:
    """Above `unguarded`, each cell counts the increments of the runs that have committed."""
    counts = Counter[str]()
    for run in play.runs:
        if any(tx.status == "committed" for tx in run.attempts):
            counts.update(cell for verb, cell in _until_commit(run.program) if verb in ("bump", "add"))
    if play.runtime.name != "unguarded" and play.runtime.state() != counts:
        yield f"the cells are {play.runtime.state()}, and not {dict(counts)}"


def attempts_are_counted(play: Play) -> Broken:
    """A run gives up only after its attempts, each knows of the conflict before, and `stats` has them all."""
    for run in play.runs:
        if any((tx.attempt == 1) != (tx.conflict is None) for tx in run.attempts):
            yield f"an attempt of {run.agent} is not told why there is another"
    if not play.scene.outage and not any(run.program.has(*NESTING, "commit") for run in play.runs):
        gave_up = [run for run in play.runs if isinstance(run.error, Conflict)]
        if any(vars(run.error).get("attempts") != run.program.attempts for run in gave_up):
            yield "a run gave up early"
        retries = sum(run.attempts[-1].attempt - 1 for run in play.runs if run.attempts)
        stats, is_exact = play.runtime.stats, all(run.program.cancelled is None for run in play.runs)
        if stats.gave_up != len(gave_up) or (is_exact and stats.retries != retries):
            yield f"{stats} after {retries} retries, and {len(gave_up)} that gave up"


def nothing_stays_held(play: Play) -> Broken:
    """Once all runs have ended, another commits at once, unless the store could not be told."""
    if not play.scene.outage:
        tx = play.runtime.begin("last")
        try:
            for cell in CELLS:
                tx.write(cell, tx.read(cell))
            tx.commit()
        except Locked as locked:
            yield str(locked)


def calm_runs_commit(play: Play) -> Broken:
    """With no fault nobody waits out a lease, and a run fails only for a reason that the manual gives."""
    if not play.scene.is_calm:
        return
    nests = any(run.program.has(*NESTING) for run in play.runs)
    late = [run for run in play.runs if _reaches_on(play, run.program)]
    # Under `gated`, one that has queued for a cell holds it while it waits for an epoch.
    holders = [run for run in play.runs if run.program.queue and play.runtime.name == "gated"]
    may_lose_late = len(late) > 1 or (late and holders) or play.runtime.name == "snapshot"
    # Only a lease ends the wait of a task for what its parent has asked to hold, or for its parent's epoch.
    waits_unseen = any(
        run.program.has("start") and (run.program.queue or play.runtime.name in ("locking", "gated"))
        for run in play.runs
    )
    for run in play.runs:
        if run.ended is None or (run.ended > LEASE and not waits_unseen):
            yield f"{run.agent} ended at {run.ended}"
        if run.error is None or _overtakes(play, run.program):
            continue
        if not nests and not (isinstance(run.error, Unrepeatable) and may_lose_late):
            yield f"{run.agent} raised {run.error!r}"
        is_refused = type(run.error) is Unrepeatable and not run.error.__cause__
        if is_refused and not any(_is_made_again(play, each) for each in play.runs):
            yield f"{run.agent} is refused a call that no lost attempt has made"
        gave_up = isinstance(run.error, Locked) and run.error.attempts < run.program.attempts
        if gave_up and not any(each.program.has("call", "run") for each in play.runs):
            yield f"{run.agent} gave up on a wait that would have ended"


def a_retry_cannot_lose_again(play: Play) -> Broken:
    """With no fault, a retry never loses on a cell that the lost attempt touched, nor a blind write."""
    if play.scene.is_calm and not any(run.program.has(*NESTING) for run in play.runs):
        asked = any(run.program.queue for run in play.runs) or play.runtime.name == "locking"
        for run in play.runs:
            if not (asked or run.program.has("read", "bump", "call")) and len(run.attempts) > 1:
                yield f"{run.agent} reads nothing, and took {len(run.attempts)} attempts"
            if play.runtime.name == "gated" and run.program.has("call"):
                continue  # its place gives way to an earlier epoch
            for lost, after in zip(run.attempts, run.attempts[2:], strict=False):
                if isinstance(after.conflict, StaleRead) and after.conflict.cell in lost.touched():
                    yield f"{run.agent} lost again: {after.conflict}"


def a_person_can_settle_the_rest(play: Play) -> Broken:
    """Under `gated`, true findings are taken in turn, but a drop at any time, and they settle all."""

    def resolve(effect: Unfinished) -> None:
        truth = "happened" if play.standing[effect.args[0]] else "did-not-happen"
        finding = {"in doubt": truth, "not sent": "dropped", "not undone": "undone"}[effect.state]
        play.runtime.resolve_effect(effect.key, finding)
        if finding == "dropped":
            dropped.append((effect, sent(effect)))

    def sent(effect: Unfinished) -> int:
        place, ticket, _ = effect.args
        run, tx = play.makers[ticket]
        return run.calls.count((tx, effect.name, place))

    dropped: list[tuple[Unfinished, int]] = []
    while play.runtime.name == "gated":
        if not (left := play.loop.run_until_complete(play.runtime.arecover(force=True))):
            break
        first, *others = left
        later = [each for each in others if each.agent == first.agent]
        for effect in (each for each in later if each.state != "not sent"):
            with suppress(UsageError):
                resolve(effect)
                yield f"{effect.name} is settled before {first.name}"
        if later and later[-1].state == "not sent":
            resolve(later[-1])
        resolve(first)
    yield from (f"{effect.name} is dropped, and sent" for effect, times in dropped if sent(effect) > times)


# The last two change the store.
PROMISES = (
    errors_are_the_manuals,
    no_call_is_repeated,
    the_outcome_is_told,
    calls_that_stand_are_told,
    calls_are_on_record,
    effects_follow_the_outcome,
    no_update_is_lost,
    attempts_are_counted,
    calm_runs_commit,
    a_retry_cannot_lose_again,
    nothing_stays_held,
    a_person_can_settle_the_rest,
)


def _tells_of(error: BaseException, id: int) -> bool:
    return vars(error).get("operation") == id or f"Operation {id} " in str(getattr(error, "__notes__", ""))


def _is_made_again(play: Play, run: Run) -> bool:
    return sum(other.place == run.place for other in play.runs) > 1


def _tool(label: object) -> str:
    return str(label).partition(":")[2]


def _until_commit(program: Program) -> Iterator[Step]:
    for step in program.steps:
        if step[0] == "commit":
            return
        yield step


def _reaches_on(play: Play, program: Program) -> bool:
    """It may want a further cell, or under `gated` a resource, after its point of no return."""
    is_gated = play.runtime.name == "gated"
    is_final = [verb == "call" and (not is_gated or TOOLS[tool] == "pivot") for verb, tool in program.steps]
    return any(is_final) and (program.has("add") or any(is_final[:-1]))


def _overtakes(play: Play, program: Program) -> bool:
    """Under `gated` a pivot is refused after a held effect."""
    kinds = [TOOLS[tool] for verb, tool in program.steps if verb == "call"]
    after_held = kinds[kinds.index("irreversible") :] if "irreversible" in kinds else []
    return play.runtime.name == "gated" and "pivot" in after_held
