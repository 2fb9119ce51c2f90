"""That a model's TLA+ is the same machine as its Python, and as its real code."""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from latticework.models.machine import Step
from latticework.proofs import explore
from latticework.proofs.lockstep.pair import Pair
from latticework.proofs.model import Claim, Model
from latticework.proofs.obligation import Outcome
from latticework.proofs.tlc import crowds
from latticework.proofs.tlc.batch import Inquiry, fails
from latticework.proofs.tlc.harness import Question, Search, as_record
from latticework.proofs.tlc.questions import Answer, ask
from latticework.proofs.tlc.replay import witness_of
from latticework.proofs.tlc.scopes import counted
from latticework.proofs.tlc.states import encode, state_of
from latticework.proofs.tlc.twins import Twin, twin_of
from latticework.proofs.tlc.values import write
from latticework.proofs.witness import Frame, Witness, of_run, tell
from latticework.spec.immutable import Map

STEPS = 20  # of a run of the real code
_RARITY = {"abandon": 6, "offer": 3, "retract": 2, "expire": 2}  # or little would ever commit


@dataclass(frozen=True, eq=False)
class SameCount(Claim):
    """Follows from a model's `tla`."""

    seconds: float  # to find a state that only one of them reaches

    cost = 2

    def __post_init__(self) -> None:
        sentence = "TLC, on the TLA+ of {machine}, and the explorer, on its Python, reach as many states."
        self.by_default(kind="agrees", sentence=sentence, engines=["tlc"])

    def searches(self, twin: Twin, scopes: Sequence[Map[str, int]]) -> list[Search]:
        return [Search(twin, scope) for scope in scopes]

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        searches = self.searches(twin_of(model), scopes)
        scopes = [search.bounds for search in searches]

        def conclude(answers: Sequence[Answer]) -> Outcome:
            for search, answer in zip(searches, answers, strict=True):
                if answer.states != (expected := sum(1 for _ in _visits(search))):
                    detail = f"TLC reaches {answer.states:,} states, and the explorer {expected:,}."
                    return Outcome("refuted", search.bounds, detail, _difference(search, self.seconds))
            states = counted(scopes, (answer.states for answer in answers))
            return Outcome("exhausted", scopes[0], f"Both reach {states}.")

        return Inquiry([Question(search) for search in searches], conclude)


class SameCountInCrowds(SameCount):
    def __post_init__(self) -> None:
        sentence = (
            "From states with two of everything that a guard ranges over, "
            "TLC and the explorer reach as many states of {machine}."
        )
        self.by_default(name="crowds", sentence=sentence)
        super().__post_init__()

    def searches(self, twin: Twin, scopes: Sequence[Map[str, int]]) -> list[Search]:
        return list(crowds.searches(twin))


def _visits(search: Search) -> Iterator[explore.Visit]:
    """The states of the search, as Python has them."""
    machine, state = search.twin.machine, search.twin.machine.initial
    run: tuple[Step, ...] = ()
    for target in search.path:
        yield state, run
        run += (next(step for step, after in machine.successors(state, search.bounds) if after == target),)
        state = target
    for later, steps in explore.reachable(replace(machine, initial=state), search.bounds):
        yield later, (*run, *steps)


def _difference(search: Search, limit: float) -> Witness | None:
    """A shortest run to a state that only one of the two reaches."""
    machine, scope, record = search.twin.machine, search.bounds, as_record(search.twin)
    (listed,) = ask([Question(search, tally=record)], limit).values()
    if listed.unknown:
        return None
    theirs = dict.fromkeys(state_of(machine, variables) for variables in listed.tally)
    for state, steps in _visits(search):
        if state not in theirs:
            return of_run(machine, steps, "Python reaches the last state of this run, and the TLA+ does not.")
        del theirs[state]
    if not theirs:
        return None
    never = f"{record} /= {write(encode(next(iter(theirs))))}"
    (found,) = ask([Question(search, always=never)], limit).values()
    sentence = "The TLA+ reaches the last state of this run, and Python does not."
    return witness_of(machine, found.trace, scope, sentence) if found.trace else None


@dataclass(frozen=True, eq=False)
class Replays(Claim):
    """TLC's counterexample to `tla`, which is false on purpose, is a run of the Python machine."""

    story: str  # what both do in it

    cost = 0.1

    def __post_init__(self) -> None:
        sentence = "A counterexample of TLC replays on the Python machine of {machine}, state for state."
        self.by_default(kind="agrees", name="counterexample", sentence=sentence)

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        (scope,) = scopes
        found = fails(Search(twin_of(model), scope, label="replay"), self.story, always=self.tla)

        def conclude(answers: Sequence[Answer]) -> Outcome:
            outcome = found.conclude(answers)
            if outcome.witness is None:
                return Outcome("unknown", scope, "Within these bounds TLC has no counterexample to replay.")
            detail = f"In {len(outcome.witness.steps)} steps, both {self.story}."
            return Outcome("sampled", scope, detail) if outcome.ok else outcome

        return Inquiry(found.questions, conclude)


@dataclass(frozen=True, eq=False)
class AcceptsRealRuns(Claim):
    """For a machine that has a history."""

    runs: int

    def __post_init__(self) -> None:
        sentence = "The TLA+ of {machine} accepts histories of the real runtime, and every state on the way."
        self.by_default(kind="agrees", name="runtime", sentence=sentence, engines=["tlc"])

    def by_tlc(self, model: Model, scopes: Sequence[Map[str, int]]) -> Inquiry:
        (scope,), history = scopes, model.machine.history
        assert history is not None
        runs = [tuple(_real_run(model, scope, seed)) for seed in range(self.runs)]

        def conclude(answers: Sequence[Answer]) -> Outcome:
            for run, answer in zip(runs, answers, strict=True):
                if answer.states < len(run):
                    frames = run[: answer.states + 1]
                    sentence = f"The real {model.name} takes the last step of this run, and its TLA+ cannot."
                    witness = Witness(sentence, tuple(history(frames[-1].state)), frames=frames)
                    return Outcome("refuted", scope, sentence, witness)
            steps, logged = (
                sum(len(run) - 1 for run in runs),
                sum(len(history(run[-1].state)) for run in runs),
            )
            detail = f"TLC follows {len(runs)} runs state for state: {steps} steps, and {logged} operations."
            return Outcome("sampled" if logged else "unknown", scope, detail)

        paths = (tuple(frame.state for frame in run[1:]) for run in runs)
        return Inquiry([Question(Search(twin_of(model), scope, path, ends=True)) for path in paths], conclude)


def _real_run(model: Model, scope: Map[str, int], seed: int) -> Iterator[Frame]:
    """Random calls. The real runtime alone decides which succeed, and what state they leave."""
    chance = random.Random(f"{model.name} {seed}")
    with closing(Pair(model)) as pair:
        yield Frame(None, "Nothing has happened yet.", pair.state)
        for _ in range(STEPS):
            if (step := _some_step(pair, scope, chance)) is None:
                continue
            with suppress(*pair.driver.refusals):
                pair.driver.perform(step)
            if (state := pair.driver.abstract()) != pair.state:
                pair.state = state
                yield Frame(step, tell(pair.machine, step), state)


def _some_step(pair: Pair, scope: Map[str, int], chance: random.Random) -> Step | None:
    """Mostly one that should succeed, and now and then one that should not."""
    wanted = chance.random() < 0.85
    for action in sorted(pair.machine.actions, key=lambda each: chance.random() * _RARITY.get(each.name, 1)):
        if tries := [step for step, allowed in pair.candidates(action, scope) if allowed == wanted]:
            return chance.choice(tries)
    return None
