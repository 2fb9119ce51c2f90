"""How far a run has come: a bar on a terminal, and a line now and then in a log."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from latticework.console.screen import COLOURS, Screen, scope
from latticework.proofs.obligation import Obligation, Result, Verdict

QUIET = 30  # seconds after which a log gets another line, even if the next tenth is not done


@contextmanager
def progress(
    screen: Screen, total: int, is_listed: Callable[[Obligation], bool]
) -> Iterator[Callable[[Result], None]]:
    """An obligation gets a line of its own as it finishes, if it fails or is listed."""
    on_terminal = screen.console.is_terminal
    verdicts: Counter[Verdict] = Counter()
    started = spoke = time.monotonic()
    # No thread refreshes the bar, because the workers are forked.
    with Progress(
        BarColumn(30), TextColumn("{task.description}"), console=screen.console, transient=True,
        auto_refresh=False, disable=not on_terminal, redirect_stdout=False, redirect_stderr=False,
    ) as bar:  # fmt: skip
        task = bar.add_task(_so_far(verdicts, total, 0), total=total)
        if not on_terminal:
            screen.say(_so_far(verdicts, total, 0))

        def show(result: Result) -> None:
            nonlocal spoke
            verdicts[result.outcome.verdict] += 1
            done, now = verdicts.total(), time.monotonic()
            status = _so_far(verdicts, total, now - started)
            another_tenth = 10 * done // total > 10 * (done - 1) // total
            if is_listed(result.obligation) or not result.outcome.ok:
                _line(screen, result)
                spoke = now
            elif not on_terminal and done < total and (another_tenth or now - spoke >= QUIET):
                screen.say(status)
                spoke = now
            bar.update(task, description=status, completed=done, refresh=True)

        yield show


def _so_far(verdicts: Counter[Verdict], total: int, seconds: float) -> str:
    trouble = "".join(f", {verdicts[each]} {each}" for each in ("refuted", "unknown") if verdicts[each])
    return f"{verdicts.total()} of {total} done after {seconds:.0f} s{trouble}"


def _line(screen: Screen, result: Result) -> None:
    verdict, reach = result.outcome.verdict, scope(result.outcome)
    line, colour = f"{verdict:<9} {result.seconds:5.1f} s  {result.obligation.id}", COLOURS.get(verdict, "")
    if not reach or len(f"{line}  {reach}") <= screen.width:
        screen.say(f"{line}  {reach}".rstrip(), colour)
    else:
        screen.say(line, colour)
        screen.fit(f"    {reach}", "dim")
