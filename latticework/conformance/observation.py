"""The history of a run, from what the store was seen to do: the values it returned, and the effects it ran.

What it said is believed only where nothing that was seen bears on it. Where the two differ, that is a fault.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from latticework.conformance.attempts import Attempt, Read, attempts, signatures
from latticework.conformance.execution import OBSERVER, Run
from latticework.conformance.faults import Fault, breakdown
from latticework.spec.immutable import Map, replace
from latticework.spec.operation import Operation
from latticework.spec.values import show


@dataclass(frozen=True)
class Observation:
    run: Run
    history: tuple[Operation, ...]
    faults: tuple[Fault, ...]


def observe(run: Run) -> Observation:
    if fault := breakdown(run):
        return Observation(run, (), (fault,))
    evidence = _Evidence(run)
    return Observation(run, evidence.history(), tuple(evidence.faults))


class _Evidence:
    def __init__(self, run: Run) -> None:
        self.run, self.signatures = run, signatures(run)
        self.attempts = attempts(run)
        self.faults = list(self._invented())
        observer = self.attempts.get(OBSERVER)
        self.final = observer.reads if observer else []
        self.committed = {op for op, each in self.attempts.items() if each.acknowledged} - {OBSERVER}
        self._find_commits_that_were_denied()
        with_effects = {op for kind, op, _ in run.world if kind == "landed"}
        self.log = sorted((self.attempts[op] for op in self.committed | with_effects), key=lambda a: a.ended)
        for each in self._commits(len(self.log)):
            each.writes = {c: v for c, v in each.writes.items() if not self._may_have_been_skipped(each, c)}
        self.standing: set[int] = set()  # a write of theirs was still there at the end
        self.vanished: set[int] = set()  # they went with a retraction
        for read in self.final:
            self._account_for(read)

    def history(self) -> tuple[Operation, ...]:
        records = {each.op: self._record(each) for each in self.log}
        # A dependent whose fate cannot be seen is taken to have gone too, so that A3 blames only what stands.
        for each in self.log:
            record = records[each.op]
            depends = any(pred in records and records[pred].aborted for pred in record.preds)
            if depends and not record.aborted and each.op not in self.standing and self._is_doubtful(each):
                records[each.op] = replace(record, aborted=True, io=(), co=(), compensated=())
        return tuple(records.values())

    def _invented(self) -> Iterator[Fault]:
        for reader in self.attempts.values():
            for read in reader.reads:
                handed = (each.handed.get((read.cell, str(read.value))) for each in self.attempts.values())
                if read.value is not None and not any(at is not None and at < read.moment for at in handed):
                    yield Fault(
                        "reads-what-was-written",
                        f"A read of {read.cell} returned {show(read.value)}, which nobody had written. "
                        "Each adapter must start on an empty store, and return values as they were written.",
                    )

    def _find_commits_that_were_denied(self) -> None:
        """An operation that was refused or gave up has committed, if a write of it outlived its end."""
        for reader in self.attempts.values():
            for read in reader.reads:
                writer = self.attempts.get(self.signatures.get((read.cell, read.value), OBSERVER - 1))
                if writer and not writer.acknowledged and writer.ended < reader.begun:
                    self.committed.add(writer.op)
                    # A tool's error may come out of a commit that has been made.
                    if not any(each[:2] == ("failed", writer.op) for each in self.run.world):
                        self._kept(writer, read, "was refused or gave up")

    def _account_for(self, read: Read) -> None:
        """Goes back through the writers of a cell to the one whose value it holds at the end."""
        writers = [each for each in self._commits(len(self.log)) if read.cell in each.writes]
        holder = next((each for each in reversed(writers) if each.writes[read.cell] == read.value), None)
        if holder and (read.cell, read.value) in self.signatures:
            self.standing.add(holder.op)
            if holder.retracted is not None:
                self._kept(holder, read, "was retracted")
        for each in writers[writers.index(holder) + 1 :] if holder else writers:
            if self._is_doubtful(each):
                self.vanished.add(each.op)
            elif each.acknowledged:
                self.faults.append(
                    Fault(
                        "keeps-commits",
                        f"Operation {each.op} was told that it had committed {read.cell} = "
                        f"{show(each.writes[read.cell])}, but the cell ended as {show(read.value)}.",
                    )
                )

    def _may_have_been_skipped(self, writer: Attempt, cell: str) -> bool:
        """A store may put a blind write before one that overlaps it, as timestamp ordering does.

        So may two commits that waited have been the other way round. Such a write counts only if it was read.
        """
        others = [each for each in self._commits(len(self.log)) if cell in each.writes]
        earlier, later = others[: others.index(writer)], others[others.index(writer) + 1 :]
        is_blind = all(read.cell != cell for read in writer.reads)
        if not any(
            writer.overlaps(each) and (is_blind or (writer.waited and each.waited)) for each in earlier
        ):
            return False
        value = writer.writes[cell]
        until = min((each.ended for each in later if each.writes[cell] == value), default=math.inf)
        reads = (read for each in self.attempts.values() for read in each.reads)
        return not any((read.cell, read.value) == (cell, value) and read.moment < until for read in reads)

    def _kept(self, writer: Attempt, read: Read, fate: str) -> None:
        sentence = (
            f"Operation {writer.op} {fate}, yet {read.cell} still read as its {show(read.value)} afterwards."
        )
        self.faults.append(Fault("drops-aborts", sentence))

    def _is_doubtful(self, attempt: Attempt, moment: float = math.inf) -> bool:
        """By that moment, a retraction may have taken the operation along."""
        seen = {self.signatures.get((read.cell, read.value)) for read in attempt.reads}
        return any(
            each.retracted is not None
            and attempt.ended < each.retracted < moment
            and (each.ended <= attempt.ended or each.op in seen)
            for each in self.log
        )

    def _clock(self, moment: int) -> int:
        return sum(each.ended <= moment for each in self.log)

    def _commits(self, time: int) -> list[Attempt]:
        return [each for each in self.log[:time] if each.op in self.committed]

    def _was_current(self, read: Read, time: int) -> bool:
        for each in reversed(self._commits(time)):
            if read.cell in each.writes:
                if each.writes[read.cell] == read.value:
                    return True
                if not self._is_doubtful(each, read.moment):
                    return False
        return read.value is None

    def _snapshot(self, attempt: Attempt) -> tuple[int, Sequence[Read]]:
        """The latest time at which all that it read was current. The theory gives an operation one such time.

        If there is none, it has read across a commit: the reads that came before that are the ones kept.
        """
        times = list(range(self._clock(attempt.reads[-1].moment if attempt.reads else attempt.begun) + 1))
        kept = []
        for read in attempt.reads:
            is_committed = any(self._was_current(read, time) for time in range(self._clock(read.moment) + 1))
            fitting = [time for time in times if self._was_current(read, time)]
            if not is_committed:  # a draft, which must stay earlier than its commit
                times = [time for time in times if time <= self._clock(read.moment)] or times
            elif fitting:
                times = fitting
            else:
                continue
            kept.append(read)
        # A replica is asked about now, however far behind it is.
        return max(times[-1], self._clock(attempt.begun) if attempt.replica else 0), kept

    def _record(self, attempt: Attempt) -> Operation:
        def effects(kind: str) -> tuple[int, ...]:
            return tuple(effect for what, op, effect in self.run.world if (what, op) == (kind, attempt.op))

        bare = Operation(
            attempt.op,
            attempt.agent,
            self._clock(attempt.begun),
            self._clock(attempt.ended),
            io=tuple(range(attempt.issued)),
            co=effects("landed"),
            compensated=effects("undone"),
            aborted=True,
        )
        if attempt.op not in self.committed:
            return replace(bare, read_time=min(bare.read_time, bare.write_time - 1))
        read_time, reads = self._snapshot(attempt)
        seen = (self.signatures.get((read.cell, read.value)) for read in reads)
        is_gone = attempt.retracted is not None or attempt.op in self.vanished
        return replace(
            bare,
            read_time=read_time,
            read_values=Map({read.cell: read.value for read in reads}),
            write_values=Map(attempt.writes),
            planned_tool=attempt.tool,
            read_registry=attempt.read_registry,
            write_registry=attempt.write_registry,
            aborted=is_gone and attempt.op not in self.standing,
            preds=frozenset(op for op in seen if op is not None),
            replica=attempt.replica,
        )
