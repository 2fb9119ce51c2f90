"""An agent books a flight, a hotel and a car, and confirms by mail. Meanwhile the traveller changes the date.

The commit is refused and the agent runs again. Under L4 both attempts reach the world. Under `gated` the
first one's bookings are cancelled, and its mail never goes. Run it with `python examples/trip_booking.py`.
"""

import uuid

from trip_booking_services import Refused, Services

from latticework import Runtime, Transaction

PARTS = ("flight", "hotel", "car")


def acting_at_once(services: Services) -> Runtime:
    runtime = Runtime("L4")
    runtime.tools.offer(
        "book", lambda what, date: services.post("/book", uuid.uuid4().hex, what=what, date=date)
    )
    runtime.tools.offer("mail", lambda date: services.post("/mail", uuid.uuid4().hex, date=date))
    return runtime


def gated(services: Services, **options: float) -> Runtime:
    def book(what: str, date: str, idempotency_key: str) -> None:
        services.post("/book", idempotency_key, what=what, date=date)

    def cancel(what: str, idempotency_key: str) -> None:
        services.post("/cancel", idempotency_key, what=what)

    def mail(date: str, idempotency_key: str) -> None:
        services.post("/mail", idempotency_key, date=date)

    runtime = Runtime("gated", **options)
    runtime.declare(
        "book", book, "reversible", undo=cancel, resources=["{what}"], deduplicates=True, refusals=Refused
    )
    runtime.declare("mail", mail, "irreversible", deduplicates=services.mail_deduplicates, refusals=Refused)
    return runtime


def plan_trip(tx: Transaction) -> None:
    date = tx.read("date")
    for what in PARTS:
        tx.call("book", what, date)
    tx.call("mail", date)
    tx.write("trip", date)


def set_date(runtime: Runtime, date: str) -> None:
    runtime.run("traveller", lambda tx: tx.write("date", date))


def show(make_runtime) -> None:
    def interrupted(tx: Transaction) -> None:
        plan_trip(tx)
        if tx.attempt == 1:
            set_date(runtime, "June 21")

    with Services() as services:
        runtime = make_runtime(services)
        set_date(runtime, "June 14")
        runtime.run("agent", interrupted)
        print(f"{make_runtime.__name__.replace('_', ' ')}: the trip is on {runtime.get('trip')}")
        print("  booked:", ", ".join(f"{what} on {date}" for what, date in services.bookings.values()))
        print("  mails: ", ", ".join(services.mails.elements()))


if __name__ == "__main__":
    show(acting_at_once)
    show(gated)
