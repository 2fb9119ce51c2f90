"""Puts a store through every schedule, and keeps the smallest that shows each anomaly and each fault."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from latticework.conformance import faults
from latticework.conformance.execution import Executor
from latticework.conformance.interleavings import ALONE, interleavings
from latticework.conformance.observation import Observation, observe
from latticework.conformance.schedule import Schedule, flaw, methods_for, owner, programs, smaller
from latticework.conformance.witnesses import witness_of
from latticework.proofs.obligation import Engine
from latticework.proofs.witness import Witness, of_history
from latticework.spec.anomaly import Anomaly

Progress = Callable[[int, int], object]  # told how many schedules are done, and how many there are


@dataclass(frozen=True)
class Sighting:
    engine: Engine  # where the schedule came from
    seen: Observation
    witness: Witness


class Search:
    def __init__(self, executor: Executor, anomalies: Mapping[str, Anomaly]) -> None:
        self.executor, self.anomalies = executor, anomalies
        self.sightings: dict[str, Sighting] = {}  # by the name of the anomaly, or of the duty
        self.schedules: Counter[Engine] = Counter()
        self.worked: set[str] = set()  # the methods that were seen to do their job
        self.begun = self.committed = self.waited = 0

    def start(self) -> bool:
        """Whether the store works when nothing overlaps. Twice, as the second store must be empty too."""
        for _ in range(2):
            seen = observe(self.executor.calibrate(ALONE))
            refused = faults.refusal(seen.run.events)
            if found := (refused,) if refused else seen.faults:
                self._keep(found[0].duty, "explore", replace(seen, faults=found))
                return False
        return True

    def run(self, progress: Progress) -> None:
        schedules = list(self._schedules())
        for done, (engine, schedule) in enumerate(schedules):
            progress(done, len(schedules))
            seen = self._look(schedule, self._news)
            self._count(engine, seen)
            for name in self._news(seen):
                self._keep(name, engine, self._minimised(seen, name))
            if "returns" in self.sightings:  # every further hang would cost the whole time-out
                return

    def _schedules(self) -> Iterator[tuple[Engine, Schedule]]:
        from latticework.conformance.sampling import samples  # Hypothesis is slow to import

        methods = self.executor.methods
        for schedule in map(witness_of, self.anomalies.values()):
            if schedule and methods_for(schedule) <= methods and not flaw(schedule):
                yield "z3-bmc", schedule
        yield from (("explore", each) for each in interleavings(methods))
        yield from (("hypothesis", each) for each in samples(methods))

    def _news(self, seen: Observation) -> list[str]:
        unseen = [each for name, each in self.anomalies.items() if name not in self.sightings]
        duties = [duty for duty in _duties(seen) if duty not in self.sightings]
        return [*duties, *(each.name for each in unseen if each.fires(seen.history))]

    def _look(self, schedule: Schedule, matters: Callable[[Observation], object]) -> Observation:
        """Where steps waited, their order rests on timing. Only a careful second run can accuse a store."""
        seen = observe(self.executor.execute(schedule))
        if seen.run.waited and "returns" not in _duties(seen) and matters(seen):
            return observe(self.executor.execute(schedule, careful=True))
        return seen

    def _minimised(self, seen: Observation, name: str) -> Observation:
        def shows_it(other: Observation) -> bool:
            return name in _duties(other) or (
                name in self.anomalies and self.anomalies[name].fires(other.history)
            )

        for schedule in () if "returns" in (name, *self.sightings) else smaller(seen.run.schedule):
            if shows_it(other := self._look(schedule, shows_it)):
                return self._minimised(other, name)
            if "returns" in _duties(other):
                self._keep("returns", "explore", other)
                break
        return seen

    def _keep(self, name: str, engine: Engine, seen: Observation) -> None:
        if name in self.anomalies:
            witness = of_history(seen.history, self.anomalies[name])
        else:
            witness = Witness(next(each.sentence for each in seen.faults if each.duty == name), seen.history)
        self.sightings[name] = Sighting(engine, seen, witness)

    def _count(self, engine: Engine, seen: Observation) -> None:
        done = [event.step for event in seen.run.events if event.result == "done"]
        committed = {op for op in programs(seen.run.schedule) if any(s[:2] == ("commit", op) for s in done)}
        self.schedules[engine] += 1
        self.begun += len(programs(seen.run.schedule))
        self.committed += len(committed)
        self.waited += seen.run.waited
        self.worked |= {
            step[0] for step in done if owner(step) in (None, *committed) or step[0] == "abort"
        } - {"issue"}
        if any(op.co and op.id in committed for op in seen.history):
            self.worked.add("issue")


def _duties(seen: Observation) -> list[str]:
    return list(dict.fromkeys(fault.duty for fault in seen.faults))
