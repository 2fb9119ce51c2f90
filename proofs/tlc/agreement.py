"""Holds the TLA+ machines to the Python machines, and to the real runtimes."""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from latticework.models.machine import Refused, Step
from latticework.models.state import history
from latticework.proofs import explore
from latticework.proofs.obligation import Outcome
from latticework.proofs.plan import Plan, Row, bounds
from latticework.proofs.tlc import scopes
from latticework.proofs.tlc.batch import Claim, Inquiry, seconds
from latticework.proofs.tlc.harness import Question, Search, as_record
from latticework.proofs.tlc.machines import Twin
from latticework.proofs.tlc.questions import Answer, ask
from latticework.proofs.tlc.replay import witness_of
from latticework.proofs.tlc.states import encode, state_of, steps_of
from latticework.proofs.tlc.values import write
from latticework.proofs.witness import Frame, Witness, of_run, tell
from latticework.spec.immutable import Map

if TYPE_CHECKING:
    from latticework.proofs.lockstep.pair import Pair

RUNS, RUNS_DEEP, STEPS = 3, 40, 20  # of a real runtime
_RARITY = {"abandon": 6, "offer": 3, "retract": 2, "expire": 2}  # or little would ever commit


def same_count(plan: Plan, row: Row) -> Claim:
    searched = scopes.for_agreement(plan, row)

    def inquire(twin: Twin) -> Inquiry:
        def conclude(answers: Sequence[Answer]) -> Outcome:
            for scope, answer in zip(searched, answers, strict=True):
                if answer.states != (expected := explore.count(row.machine, scope)):
                    detail = f"TLC reaches {answer.states:,} states, and the explorer {expected:,}."
                    return Outcome("refuted", scope, detail, _difference(Search(twin, scope), seconds(plan)))
            counted = scopes.counted(searched, (answer.states for answer in answers))
            return Outcome("exhausted", searched[0], f"Both reach {counted}.")

        return Inquiry([Question(Search(twin, scope)) for scope in searched], conclude)

    sentence = f"TLC, on the TLA+ of {row.name}, and the explorer, on its Python, reach as many states."
    return Claim("agrees", row, row.name, "explorer", sentence, inquire, cost=2)


def _difference(search: Search, limit: float) -> Witness | None:
    """A shortest run to a state that only one of the two reaches."""
    machine, scope, record = search.twin.machine, search.bounds, as_record(search.twin)
    (listed,) = ask([Question(search, tally=record)], limit).values()
    if listed.unknown:
        return None
    theirs = dict.fromkeys(state_of(machine, variables) for variables in listed.tally)
    for state, steps in explore.reachable(machine, scope):
        if state not in theirs:
            return of_run(machine, steps, "Python reaches the last state of this run, and the TLA+ does not.")
        del theirs[state]
    if not theirs:
        return None
    never = f"{record} /= {write(encode(next(iter(theirs))))}"
    (found,) = ask([Question(search, always=never)], limit).values()
    sentence = "The TLA+ reaches the last state of this run, and Python does not."
    return witness_of(machine, found.trace, scope, sentence) if found.trace else None


def replays(plan: Plan, row: Row) -> Claim:
    scope = plan.scope(bounds(ops=2))
    false_claim = r"\A record \in History : record.aborted => record.preds = {} \/ WriteSet(record) = {}"

    def conclude(answers: Sequence[Answer]) -> Outcome:
        (answer,) = answers
        if not answer.trace:
            return Outcome("unknown", scope, "Within these bounds TLC has no counterexample to replay.")
        try:
            steps = steps_of(row.machine, answer.trace, scope)
        except Refused as error:
            return Outcome(
                "refuted", scope, f"{error}.", witness_of(row.machine, answer.trace, scope, f"{error}.")
            )
        detail = f"In {len(steps)} steps, both retract a write over another, and bring the other back."
        return Outcome("sampled", scope, detail)

    def inquire(twin: Twin) -> Inquiry:
        return Inquiry([Question(Search(twin, scope, label="replay"), always=false_claim)], conclude)

    sentence = f"A counterexample of TLC replays on the Python machine of {row.name}, state for state."
    return Claim("agrees", row, row.name, "counterexample", sentence, inquire, cost=0.1)


def accepts_real_runs(plan: Plan, row: Row) -> Claim:
    scope = plan.scope(bounds(agents=2, cells=2, values=2, ops=4, tools=2, effects=2))

    def inquire(twin: Twin) -> Inquiry:
        runs = [tuple(_real_run(row.name, scope, seed)) for seed in range(RUNS_DEEP if plan.deep else RUNS)]

        def conclude(answers: Sequence[Answer]) -> Outcome:
            for run, answer in zip(runs, answers, strict=True):
                if answer.states < len(run):
                    frames = run[: answer.states + 1]
                    sentence = f"The real {row.name} takes the last step of this run, and its TLA+ cannot."
                    witness = Witness(sentence, tuple(history(frames[-1].state)), frames=frames)
                    return Outcome("refuted", scope, sentence, witness)
            steps, logged = sum(len(run) - 1 for run in runs), sum(len(run[-1].state.log) for run in runs)
            detail = f"TLC follows {len(runs)} runs state for state: {steps} steps, and {logged} operations."
            return Outcome("sampled" if logged else "unknown", scope, detail)

        paths = (tuple(frame.state for frame in run[1:]) for run in runs)
        return Inquiry([Question(Search(twin, scope, path, ends=True)) for path in paths], conclude)

    sentence = f"The TLA+ of {row.name} accepts histories of the real runtime, and every state on the way."
    return Claim("agrees", row, row.name, "runtime", sentence, inquire, cost=0.5)


def _real_run(name: str, scope: Map[str, int], seed: int) -> Iterator[Frame]:
    """Random calls. The real runtime alone decides which succeed, and what state they leave."""
    from latticework.proofs.lockstep.pair import Pair, refinements

    chance = random.Random(f"{name} {seed}")
    with closing(Pair(refinements()[name])) as pair:
        yield Frame(None, "Nothing has happened yet.", pair.state)
        for _ in range(STEPS):
            if (step := _some_step(pair, scope, chance)) is None:
                continue
            with suppress(*pair.driver.refusals):
                pair.driver.perform(step)
            if (state := pair.driver.abstract()) != pair.state:
                pair.state = state
                yield Frame(step, tell(pair.machine, step), state)


def _some_step(pair: "Pair", scope: Map[str, int], chance: random.Random) -> Step | None:
    """Mostly one that should succeed, and now and then one that should not."""
    wanted = chance.random() < 0.85
    for action in sorted(pair.machine.actions, key=lambda each: chance.random() * _RARITY.get(each.name, 1)):
        if tries := [step for step, allowed in pair.candidates(action, scope) if allowed == wanted]:
            return chance.choice(tries)
    return None
