"""Twenty agents want ten seats. Each reads `seats`, thinks, charges a card, takes a seat and sends a mail.

A charge is a point of no return, so no retry repeats one. Run `python examples/seats.py [URL]`.
"""

import asyncio
import random
import sys
from collections import Counter

from latticework import Runtime, Transaction, assert_clean

AGENTS, SEATS = 20, 10


async def book(tx: Transaction) -> str:
    seats = tx.read("seats")
    await asyncio.sleep(random.uniform(0.02, 0.06))  # the model call
    if seats == 0:
        return "sold out"
    await tx.acall("charge", tx.agent)
    tx.write("seats", seats - 1)
    await tx.acall("mail", tx.agent)
    return "booked"


async def main(url: str | None = None) -> None:
    charges, mails = [], []
    with Runtime(url=url) as runtime:
        runtime.tools.offer("charge", lambda agent: charges.append(agent))
        runtime.tools.offer("mail", lambda agent: mails.append(agent))
        await runtime.arun("airline", lambda tx: tx.write("seats", SEATS))
        answers = Counter(await asyncio.gather(*(runtime.arun(f"agent {n}", book) for n in range(AGENTS))))

        print(f"{answers['booked']} bookings, {len(charges)} charges, {len(mails)} mails")
        print(f"{answers['sold out']} agents found it sold out")
        assert answers == {"booked": 10, "sold out": 10}
        assert len(set(charges)) == len(charges) == 10 and mails == charges
        assert runtime.get("seats") == 0
        assert_clean(runtime.history())


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:2]))
