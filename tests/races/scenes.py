"""Scenarios that several tests use."""

import threading
from concurrent.futures import ThreadPoolExecutor

from latticework import find_races, shared

HISTORY = (
    "A1",
    "lost-update",
    "write-skew",
)  # to ignore, where only the scenario's own assertion is to count


def together(*works):
    threads = [threading.Thread(target=work) for work in works]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def increments(runs, same=True):
    def scenario():
        counts = shared({})

        def increment(run):
            key = "n" if same else run
            counts[key] = counts.get(key, 0) + 1

        with ThreadPoolExecutor(runs) as pool:
            list(pool.map(increment, range(runs)))
        assert same or counts == dict.fromkeys(range(runs), 1)

    return scenario


def outcomes(scenario, **options):
    """All that the scenario returns, under all schedules."""
    found = set()
    report = find_races(lambda: found.add(scenario()), ignore=HISTORY, **options)
    assert report.verdict == "exhausted", str(report)
    return found
