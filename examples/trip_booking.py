"""An agent books a flight, a hotel and a car, and confirms by mail. Meanwhile the traveller changes the date.

The commit is refused and the agent runs again. With a plain retry loop both attempts reach the world. Under
`gated` the first one's bookings are cancelled, and its mail never goes.

Run it with `python examples/trip_booking.py`.
"""

import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from trip_booking_services import Refused, Services

from latticework import Conflict, Runtime, Transaction

PARTS = ("flight", "hotel", "car")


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


def plan_trip(tx: Transaction, call: Callable[..., Any]) -> None:
    date = tx.read("date")
    for what in PARTS:
        call("book", what, date)
    call("mail", date)
    tx.write("trip", date)


def at_once(tx: Transaction, tools: Mapping[str, Callable[..., Any]], name: str, *args: Any) -> Any:
    """Stepped by hand, an effect takes no cell first, so the commit can still be refused."""
    return tx.issue(name, partial(tools[name], *args)).perform()


def set_date(runtime: Runtime, date: str) -> None:
    runtime.run("traveller", lambda tx: tx.write("date", date))


def with_plain_retries(services: Services) -> Runtime:
    tools = {
        "book": lambda what, date: services.post("/book", uuid.uuid4().hex, what=what, date=date),
        "mail": lambda date: services.post("/mail", uuid.uuid4().hex, date=date),
    }
    runtime = Runtime()
    set_date(runtime, "June 14")
    while runtime.get("trip") is None:
        tx = runtime.begin("agent")
        plan_trip(tx, partial(at_once, tx, tools))
        set_date(runtime, "June 21")
        try:
            tx.commit()
        except Conflict:
            tx.abandon()
    return runtime


def with_gated(services: Services) -> Runtime:
    def interrupted(tx: Transaction) -> None:
        plan_trip(tx, tx.call)
        if tx.attempt == 1:
            set_date(runtime, "June 21")

    runtime = gated(services)
    set_date(runtime, "June 14")
    runtime.run("agent", interrupted)
    return runtime


if __name__ == "__main__":
    for title, story in (("plain retries", with_plain_retries), ("gated", with_gated)):
        with Services() as services:
            print(f"{title}: the trip is on {story(services).get('trip')}")
            print("  booked:", ", ".join(f"{what} on {date}" for what, date in services.bookings.values()))
            print("  mails: ", ", ".join(services.mails.elements()))
