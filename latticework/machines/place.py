"""Where a user's file is at fault, when no function of theirs is to blame."""

from dataclasses import dataclass
from typing import Any

from latticework.spec.errors import DefinitionError


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def error(self, problem: str, hint: str) -> DefinitionError:
        return DefinitionError(self.file, self.line, problem, hint)

    def require(self, holds: Any, problem: str, hint: str) -> None:
        if not holds:
            raise self.error(problem, hint)
