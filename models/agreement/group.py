"""What the machines of agreement have in common."""

from enum import IntEnum
from typing import Annotated

from latticework.spec.sorts import Sort


class Named(IntEnum):
    """A number to the engines, and a word in a diagram."""

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Name(Named):
    ANN, BOB, CY, DEE, EVE, FAY, GUS, HAL, IVY, JO = range(1, 11)


MEMBER = Sort("Member", lambda bounds: [Name(k + 1) for k in range(bounds["members"])], numeric=True)
Member = Annotated[int, MEMBER]
