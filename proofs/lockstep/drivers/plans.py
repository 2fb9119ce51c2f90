"""A real L4 operation that plans several tools, against its machine."""

from latticework.models.machine import Step
from latticework.models.plans import Planning
from latticework.proofs.driver import Driver
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Conflict
from latticework.runtimes.runtime import Runtime
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace
from latticework.spec.sorts import Tool


class PlansDriver(Driver):
    refusals = (Conflict, UsageError)

    def __init__(self, url: str | None) -> None:
        self.runtime = Runtime("L4", url)
        self.tx: Transaction

    def close(self) -> None:
        self.runtime.close()

    def can_try(self, step: Step, guard: str) -> bool:
        return guard in ("has_seen_it", "all_pins_hold")

    def offer(self, tools: frozenset[Tool]) -> None:
        self.runtime.tools.replace(tools)

    def begin(self) -> None:
        self.tx = self.runtime.begin("agent")

    def plan(self, tool: Tool) -> None:
        self.tx.plan(tool)

    def commit(self) -> None:
        self.tx.commit()

    def abstract(self) -> Planning:
        state = Planning(self.runtime.tools.offered())
        if hasattr(self, "tx"):
            state = replace(state, begun=True, seen=self.tx.tools, planned=frozenset(self.tx._planned))
        for operation in self.runtime.history():
            state = replace(state, committed=True, at_commit=operation.write_registry)
        return state
