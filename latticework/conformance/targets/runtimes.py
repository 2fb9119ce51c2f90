"""Our own runtimes, driven as anybody's store is: through their public methods, and never believed."""

from collections.abc import Callable, Mapping
from typing import Any

from latticework.conformance.adapter import Effect
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import NotRetractable, OutOfTurn
from latticework.runtimes.replicated import Replicated, ReplicaTransaction
from latticework.runtimes.runtime import Runtime


class _Transactions:
    def read(self, tx: Transaction | ReplicaTransaction, cell: str) -> Any:
        return tx.read(cell)

    def write(self, tx: Transaction | ReplicaTransaction, cell: str, value: str) -> None:
        tx.write(cell, value)

    def commit(self, tx: Transaction | ReplicaTransaction, writes: Mapping[str, str]) -> None:
        for cell, value in writes.items():
            tx.write(cell, value)
        tx.commit()

    def abort(self, tx: Transaction | ReplicaTransaction) -> None:
        tx.abandon()


class RuntimeAdapter(_Transactions):
    refusals = (OutOfTurn, NotRetractable)

    def __init__(self, name: str) -> None:
        self.runtime = Runtime(name)

    def begin(self, agent: str) -> Transaction:
        return self.runtime.begin(agent)

    def retract(self, tx: Transaction) -> None:
        assert tx.id is not None
        self.runtime.retract(tx.id)

    def offer(self, tools: list[str]) -> None:
        self.runtime.tools.replace(tools)

    def plan(self, tx: Transaction, tool: str) -> bool:
        return tool in tx.tools and bool(tx.plan(tool))

    def issue(self, tx: Transaction, effect: Effect) -> Callable[[], Any] | None:
        return tx.issue("send", effect).perform

    def close(self) -> None:
        self.runtime.close()


class ReplicatedAdapter(_Transactions):
    def __init__(self, read_from: Any) -> None:
        self.memory = Replicated(["r0", "r1", "r2"], read_from=read_from)

    def begin(self, agent: str) -> ReplicaTransaction:
        self.memory.sync("r0")
        return self.memory.begin(agent, "r0")

    def begin_on(self, agent: str, replica: str) -> ReplicaTransaction:
        return self.memory.begin(agent, replica)

    def sync(self, replica: str) -> None:
        self.memory.sync(replica)
