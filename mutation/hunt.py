"""Finds an obligation that kills each mutant, with far less work than a run of `verify` for each.

A mutant is killed only when an obligation fails with it alone planted, and holds with none.
To loop for ever is to fail. That is judged by CPU time, which a busy machine does not change.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from mutation.sample import Mutant
from mutation.trial import START, TIMEOUT, Answer, Copy

SLICE = 0.7  # seconds of CPU; most failures come early in a search
SLICES = 5  # for a mutant alone
ENDLESS = 10  # times the CPU that an obligation takes with no mutant, and as many seconds more
# The obligations that run the code and compare it with something. The others mostly read it.
TRACED = ("*/hypothesis", "refines/*/explore", "*/detector/explore", "lemma/stores/*", "*/promises/*")


class Unsound(Exception):
    """`verify` does not pass with no mutant planted, so a failure would show nothing."""


class Hunt:
    """What it has found is kept in a file. After an edit, that only says what to try first."""

    def __init__(self, copy: Copy, sample: Sequence[Mutant], file: Path, say: Callable[[str], None]) -> None:
        self.copy, self.sample, self.file, self.say = copy, sample, file, say
        self.ids = copy.obligations()
        kept = json.loads(file.read_text()) if file.exists() else {}
        self.traces: dict[str, dict[str, list[int]]] = kept.get("traces", {})
        self.hints: dict[str, str] = kept.get("hints", {})  # by mutant, what last killed it
        kept = kept if kept.get("digest") == copy.digest else {}
        self.killers: dict[str, str] = kept.get("killers", {})
        self.tried: list[str] = kept.get("tried", [])  # mutants that have had their slices
        self.usual: dict[str, float] = kept.get("usual", {})  # seconds of those that hold with no mutant
        self.passed: dict[str, list[str]] = kept.get("passed", {})  # by obligation, the mutants it misses
        self.traced: list[str] = kept.get("traced", [])

    def save(self) -> None:
        names = ("traces", "hints", "killers", "tried", "usual", "passed", "traced")
        draft = self.file.with_suffix(".new")
        draft.write_text(
            json.dumps({"digest": self.copy.digest} | {name: vars(self)[name] for name in names})
        )
        draft.replace(self.file)

    def trace(self, ids: Sequence[str]) -> None:
        """Notes which lines the first slice of each obligation runs."""
        wanted = [each for each in ids if any(fnmatchcase(each, glob) for glob in TRACED)]
        if wanted := [each for each in wanted if each not in self.traced]:
            self.say(f"Tracing {len(wanted)} obligations.")
            for answer in self.copy.run([], wanted, SLICE, trace=True):
                self.traces[answer.obligation] = answer.lines or {}
            self.traced += wanted
            self.save()

    def alone(self, mutant: Mutant, ids: Sequence[str]) -> None:
        """Tries a slice of each of its likeliest killers."""
        if mutant.id in self.killers or mutant.id in self.tried:
            return
        if (hint := self.hints.get(mutant.id)) in (START, *ids):
            self._try_in_full(mutant, hint)
        if mutant.id not in self.killers:
            self._judge(mutant, self._failure([mutant], self._likeliest(mutant, ids), SLICE))
        self.tried.append(mutant.id)
        self.save()

    def together(self, mutants: Sequence[Mutant], ids: Sequence[str]) -> None:
        """Runs every obligation in full with all of them planted, and takes out each one that is caught."""
        mutants = sorted(mutants, key=lambda each: each.path)  # so that one half has all that are at fault
        while alive := [each for each in mutants if each.id not in self.killers]:
            names = {each.id for each in alive}
            waiting = [each for each in ids if not names <= set(self.passed.get(each, ()))]
            if not waiting:
                return
            self.say(f"{len(alive)} mutants together, {len(waiting)} obligations to go.")
            with closing(self.copy.run(alive, waiting)) as answers:
                for answer in answers:
                    if answer.verdict != "holds":
                        break
                    self.passed[answer.obligation] = sorted(names)
                    if answer.seconds > 1:
                        self.save()
            if answer.verdict != "holds":
                self.say(f"{answer.obligation} does not hold with them.")
                self.save()
                self._sift(alive, answer.obligation)
                if answer.obligation == START and names.isdisjoint(self.killers):
                    raise Unsound("`verify` cannot start with the survivors together; try another --seed")
            self.save()

    def _sift(self, suspects: Sequence[Mutant], obligation: str) -> None:
        """The obligation has not held with these together. Tries each half, and last each mutant alone."""
        ids, cut = [] if obligation == START else [obligation], SLICE + 3 * self._check(obligation)
        if len(suspects) == 1:
            if not self._try_in_full(suspects[0], obligation):
                self.passed.setdefault(obligation, []).append(suspects[0].id)
            return
        for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
            if {each.verdict for each in self.copy.run(half, ids, cut)} == {"holds"}:
                self.passed.setdefault(obligation, []).extend(each.id for each in half)
            else:
                self._sift(half, obligation)

    def _try_in_full(self, mutant: Mutant, obligation: str) -> bool:
        ids, cut = [] if obligation == START else [obligation], ENDLESS * (1 + self._check(obligation))
        *_, answer = self.copy.run([mutant], ids, cut)
        return answer.verdict not in ("holds", "gone") and self._judge(mutant, answer)

    def _failure(self, mutants: Sequence[Mutant], ids: Sequence[str], cut: float = 0) -> Answer | None:
        with closing(self.copy.run(mutants, ids, cut)) as answers:
            return next((each for each in answers if each.verdict in ("fails", "hangs")), None)

    def _judge(self, mutant: Mutant, failure: Answer | None) -> bool:
        if failure is None:
            return False
        if failure.verdict == "hangs":  # unless the machine is only busy
            began = time.monotonic()
            if self._failure([], [failure.obligation]) or time.monotonic() - began > TIMEOUT / 5:
                return False
        self._check(failure.obligation)
        self.killers[mutant.id] = self.hints[mutant.id] = failure.obligation
        how = "fails" if failure.verdict == "fails" else "does not end"
        self.say(f"{mutant.id} {mutant.path}:{mutant.lines[0]}: {failure.obligation} {how}")
        return True

    def _check(self, obligation: str) -> float:
        """Requires that it holds with no mutant, and gives the CPU time that this takes."""
        if obligation not in self.usual:
            *_, answer = self.copy.run([], [] if obligation == START else [obligation])
            if answer.verdict != "holds":
                raise Unsound(f"{answer.obligation} {answer.verdict} with no mutant planted")
            self.usual[obligation] = answer.seconds
        return self.usual[obligation]

    def _likeliest(self, mutant: Mutant, ids: Sequence[str]) -> list[str]:
        """Of those that run its line: what killed its neighbours, then what runs most of its file."""
        near = Counter[str | None]()
        for other in self.sample:
            near[self.hints.get(other.id)] += (other.path == mutant.path) * (
                1 + 2 * (other.function == mutant.function)
            )
        ran = {each: self.traces.get(each, {}).get(mutant.path, []) for each in ids}
        reaching = [each for each in ids if not set(ran[each]).isdisjoint(mutant.lines)]
        # A line that none runs may have run at the import.
        found = reaching or [each for each in ids if ran[each]]
        return sorted(found, key=lambda each: (-near[each], -len(ran[each])))[: SLICES if reaching else 1]
