"""The trip of examples/trip_booking.py amid faults: acting at once, retrying, a saga and `gated`.

Each HTTP call fails at the given rate, and at that rate the traveller changes the date during an attempt, so
that its commit is refused. Every figure is counted by the receiver, and is the same on every run.
"""

import argparse
import random
import sys
import uuid
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))

import trip_booking as trip
from trip_booking_services import Refused, Services

from latticework import Conflict, Runtime
from latticework.runtimes.gated import Unsettled

TRIES = 5  # of one call, and of the whole attempt
FAILURES = (Refused, ConnectionError, Conflict)
COLUMNS = ("Clean", "Booked", "Leaked sends", "Duplicated sends", "Stray bookings", "Left on record")


def keep_trying(call, tries):
    for _ in range(tries - 1):
        with suppress(Refused, ConnectionError):
            return call()
    return call()


def baseline(services, tries, compensates):
    """Effects by hand, with one key for all tries of a call. The mail goes last, as a careful saga has it."""
    runtime, cancellations = Runtime("L4"), []

    def book(what, date):
        key = uuid.uuid4().hex
        cancellations.append(partial(services.post, "/cancel", key, what=what))  # also if the call fails
        keep_trying(partial(services.post, "/book", key, what=what, date=date), tries)

    def mail(date):
        keep_trying(partial(services.post, "/mail", uuid.uuid4().hex, date=date), tries)

    def after_failure():
        while compensates and cancellations:
            with suppress(*FAILURES):
                keep_trying(cancellations.pop(), tries)

    return runtime, {"book": book, "mail": mail}, tries, after_failure


STRATEGIES = {
    "at once": partial(baseline, tries=1, compensates=False),
    "retrying": partial(baseline, tries=TRIES, compensates=False),
    "saga": partial(baseline, tries=TRIES, compensates=True),
    "gated": lambda services: (trip.gated(services, tries=TRIES, backoff=0), None, TRIES, lambda: None),
}


@contextmanager
def by_hand(runtime):
    tx = runtime.begin("agent")
    try:
        yield tx
        tx.commit()
    finally:
        if tx.status == "open":
            tx.abandon()


def one_run(services, strategy, seed):
    services.reset(seed)
    runtime, tools, attempts, after_failure = strategy(services)
    on_record = False
    for attempt in range(attempts):
        trip.set_date(runtime, f"day {attempt}")  # so that the receiver can tell the attempts apart
        try:
            with by_hand(runtime) as tx:
                trip.plan_trip(tx, partial(trip.at_once, tx, tools) if tools else tx.call)
                if random.Random(f"{seed} {attempt}").random() < services.faults:
                    trip.set_date(runtime, "another day")
            break
        except FAILURES:
            after_failure()
        except Unsettled:
            on_record = True
            break
    return judged(services, runtime.get("trip"), on_record)


def judged(services, date, on_record):
    """Clean is all of the committed trip, once, and nothing else; or no commit and nothing at all.

    A run that leaves work for a person or a recovery is not clean, whatever the receiver has.
    """
    bookings = Counter(services.bookings.values())
    wanted = Counter((what, date) for what in trip.PARTS if date)
    clean = not on_record and bookings == wanted and services.mails == Counter([date] if date else [])
    leaked = sum(count for day, count in services.mails.items() if day != date)
    duplicated = sum(count - 1 for count in services.mails.values())
    counts = (clean, clean and bool(date), leaked, duplicated, (bookings - wanted).total(), on_record)
    return Counter(dict(zip(COLUMNS, counts, strict=True)))


def measure(strategy, faults, mail_deduplicates, runs):
    with Services(faults, mail_deduplicates) as services:
        return sum((one_run(services, STRATEGIES[strategy], seed) for seed in range(runs)), Counter())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--mail-deduplicates", action="store_true", help="the mail server applies a key once")
    args = parser.parse_args()
    print(f"| Faults | Strategy | {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * len(COLUMNS)}")
    for faults in (0.0, 0.1, 0.3):
        for strategy in STRATEGIES:
            counts = measure(strategy, faults, args.mail_deduplicates, args.runs)
            print(
                f"| {faults:.0%} | {strategy} | {' | '.join(str(counts[name]) for name in COLUMNS)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
