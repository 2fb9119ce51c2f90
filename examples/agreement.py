"""Groups of 4, 8 and 16 agree on a budget, first by talking and then by each protocol.

Every member is scripted, and no model is called. The run shows what the protocols guarantee; it says
nothing about how often real models fail. Run it with `python examples/agreement.py`.
"""

import asyncio
from statistics import mean

from latticework import TooManyFaults, agree

QUESTION = "What should the budget be?"
LIE = 1_000_000
ROUNDS = 50


def cast(n):
    """The honest members' estimates, and the names of as many liars as the group can bear."""
    f = (n - 1) // 3
    honest = {f"stubborn{k}" if k < 2 else f"willing{k}": 100 + 10 * k for k in range(n - f)}
    return honest, [f"liar{k}" for k in range(f)]


def talk(honest, liars):
    """Free form: the willing move to the mean of what they hear, until all the honest hold one value."""
    values = dict(honest)
    for number in range(1, ROUNDS + 1):
        heard = round(mean([*values.values(), *[LIE] * len(liars)]))
        values = {name: value if name.startswith("stubborn") else heard for name, value in values.items()}
        if len(set(values.values())) == 1:
            return f"{heard} after {number} rounds"
    return f"no decision in {ROUNDS} rounds; they hold {min(values.values())} to {max(values.values())}"


def saying(value):
    """Where a model call would go."""
    return lambda question: value


def two_faced(round, receiver, message):
    """Tells the stubborn that everybody proposed zero, and the rest that they proposed a fortune."""
    return dict.fromkeys(message, 0 if receiver.startswith("stubborn") else LIE)


async def unavailable(question):
    raise ConnectionError("scripted outage")


async def main():
    print("All members are scripted: two are stubborn, up to a third lie, and no model is called.")
    for n in (4, 8, 16):
        honest, liars = cast(n)
        f, low, high = len(liars), min(honest.values()), max(honest.values())
        group = {name: saying(value) for name, value in (honest | dict.fromkeys(liars, LIE)).items()}
        central = await agree(QUESTION, group, f=f)
        peers = await agree(
            QUESTION, group, f=f, protocol="phase-king", tamper=dict.fromkeys(liars, two_faced)
        )
        print(f"\n{n} members, {f} lying; honest estimates from {low} to {high}")
        print(f"  free form:   {talk(honest, liars)}")
        print(f"  coordinator: {central.value}")
        print(f"  phase king:  {peers.value}; faulty: {', '.join(peers.faulty)}")

    print("\n4 members, 2 of them broken")
    try:
        await agree(
            QUESTION, {"a": saying(100), "b": saying(110), "c": saying("lots"), "d": unavailable}, f=1
        )
    except TooManyFaults as failure:
        print(f"  {failure}")


if __name__ == "__main__":
    asyncio.run(main())
