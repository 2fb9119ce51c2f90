"""The flight is booked, and then the date moves. No commit could have been refused, so L5 raises a flag.

Run `python examples/moved_date.py [URL]`.
"""

import sys

from latticework import Runtime, Transaction, assert_clean


def book(tx: Transaction) -> None:
    tx.write("ticket", tx.call("book_flight", tx.read("date")))


def main(url: str | None = None) -> None:
    airline: dict[str, str] = {}

    def book_flight(date: str) -> str:
        airline["LW17"] = date
        return "LW17"

    with Runtime("L5", url) as runtime:
        runtime.tools.offer("book_flight", book_flight)
        runtime.tools.offer("change_flight", lambda ticket, date: airline.update({ticket: date}))
        runtime.on_flag(print)

        runtime.run("user", lambda tx: tx.write("date", "June 14"))
        runtime.run("booker", book)
        runtime.run("user", lambda tx: tx.write("date", "June 21"))
        print(f"the trip is on {runtime.get('date')}, and the flight on {airline['LW17']}")

        def rebook(tx: Transaction) -> None:
            tx.call("change_flight", tx.read("ticket"), tx.read("date"))

        for flag in runtime.flagged():
            runtime.run("rebooker", rebook)
            runtime.clear_flag(flag, for_good=True)  # from here on, the change is what rests on the date
        print(f"after a second look, the flight is on {airline['LW17']}")
        assert airline == {"LW17": "June 21"} and runtime.flagged() == []
        assert_clean(runtime.history(), level="L5")


if __name__ == "__main__":
    main(*sys.argv[1:2])
