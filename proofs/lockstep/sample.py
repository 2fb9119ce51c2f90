"""A Hypothesis state machine that drives the real thing through long random runs."""

from collections.abc import Callable
from random import Random

from hypothesis import Phase
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from latticework.proofs.lockstep.pair import Divergence, Pair, diverges
from latticework.proofs.model import Model
from latticework.proofs.sampling import quietly, repeatably
from latticework.spec.sorts import Bounds

NewUrl = Callable[[], str | None]
BURST = 4  # steps to a rule, as Hypothesis takes far longer over a rule than the runtime over a step


def sample(model: Model, bounds: Bounds, runs: int, steps: int, new_url: NewUrl = lambda: None) -> None:
    """Raises a shrunk divergence if one of the runs has any. Each run gets an empty store from `new_url`."""

    class LockStep(RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.pair = Pair(model, new_url())

        @rule(random=st.randoms(use_true_random=True))
        def take_steps(self, random: Random) -> None:
            for _ in range(BURST):
                # An action first, so that one with many arguments does not crowd out the others.
                allowed = random.random() < 0.8
                for action in random.sample(self.pair.machine.actions, len(self.pair.machine.actions)):
                    tries = [step for step, ok in self.pair.candidates(action, bounds) if ok == allowed]
                    if tries:
                        self.pair.take(random.choice(tries))
                        break

        def teardown(self) -> None:
            self.pair.close()

    # Dropping steps finds shorter runs than Hypothesis's own shrinking does.
    chosen = quietly(runs, stateful_step_count=max(1, steps // BURST), phases=[Phase.generate])
    try:
        with repeatably():
            run_state_machine_as_test(LockStep, settings=chosen)
    except Divergence as divergence:
        raise shrunk(model, divergence, new_url) from None


def shrunk(model: Model, divergence: Divergence, new_url: NewUrl) -> Divergence:
    """Drops one step after another for as long as what is left still diverges."""
    steps = divergence.steps
    for index in reversed(range(len(steps))):
        if shorter := diverges(model, steps[:index] + steps[index + 1 :], new_url()):
            return shrunk(model, shorter, new_url)
    return divergence
