"""That a schedule puts an anomaly to the test: on a store with no guard, it shows it.

Z3's witness may rest on what no adapter can be asked to do, such as a delete or a search.
Every store would then pass.
"""

from contextlib import closing
from typing import Any

from latticework.conformance import targets
from latticework.conformance.execution import Executor
from latticework.conformance.observation import observe
from latticework.conformance.schedule import Schedule, flaw, methods_for
from latticework.spec.anomaly import Anomaly

TIMEOUT = 60  # none of these stores waits


class _WritesThrough:
    """Shows a write at once, which our runtimes never do."""

    def __init__(self) -> None:
        self.cells: dict[str, str] = {}

    def begin(self, agent: str) -> dict[str, str | None]:
        return {}

    def read(self, tx: Any, cell: str) -> str | None:
        return self.cells.get(cell)

    def write(self, tx: Any, cell: str, value: str) -> None:
        self.cells[cell] = value

    def commit(self, tx: Any, writes: dict[str, str]) -> None:
        self.cells |= writes

    def abort(self, tx: Any) -> None:
        pass


def is_shown_by(schedule: Schedule, anomaly: Anomaly) -> bool:
    for control in () if flaw(schedule) else ("unguarded", "secondary", _WritesThrough):
        with targets.opened(control, None) as opened, closing(Executor(opened.factory, TIMEOUT)) as executor:
            executor.calibrate(())
            if methods_for(schedule) <= executor.methods:
                if anomaly.fires(observe(executor.execute(schedule)).history):
                    return True
    return False
