"""A primary with an append-only log, and replicas that copy it. The last writer wins."""

from collections.abc import Callable, Collection, Iterable
from typing import Literal

from latticework.runtimes.engine import log
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.records import Head, Versions
from latticework.runtimes.values import require_name
from latticework.spec.errors import UsageError, suggest
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation

SOURCES = ("primary", "secondary")


class ReplicaTransaction(Transaction):
    """All its reads are as of its beginning, or of what its source has, if that is less."""

    def __init__(self, primary: Engine, agent: str, applied: Callable[[], int]) -> None:
        super().__init__(primary, agent)
        self._applied = applied

    def _see(self, unread: Collection[str]) -> tuple[Head, Versions]:
        return self._begun, log.as_of(self._store, unread, min(self._begun.clock, self._applied()))


class Replicated:
    """A memory in this process. With `read_from="secondary"`, a replica answers reads from its own copy."""

    def __init__(
        self, replicas: Iterable[str], *, read_from: Literal["primary", "secondary"] = "primary"
    ) -> None:
        names = [] if isinstance(replicas, str) else list(replicas)
        if not names:
            raise UsageError('`replicas` is a list of names, as in ["east", "west"]')
        for name in names:
            require_name(name, "a replica")
        if read_from not in SOURCES:
            raise UsageError(f"`read_from` cannot be {read_from!r}; {suggest(str(read_from), SOURCES)}")
        self._read_from = read_from
        self._primary = Engine("unguarded")
        self._applied = dict.fromkeys(names, 0)  # a copy is the first so many operations of the log
        self._begun: dict[str, tuple[int, str]] = {}  # by token: the operation's id, and its replica

    def begin(self, agent: str, replica: str) -> ReplicaTransaction:
        """An operation that is sent to the replica."""
        require_name(agent, "an agent")
        self._require_replica(replica)
        with self._primary.store.atomic():
            tx = ReplicaTransaction(self._primary, agent, lambda: self._known_to(replica))
            self._begun[tx.token] = len(self._begun), replica
        return tx

    def sync(self, replica: str) -> None:
        """The replica catches up with the primary."""
        self._require_replica(replica)
        with self._primary.store.atomic():
            self._applied[replica] = self._primary.store.head().clock

    def history(self) -> list[Operation]:
        """Its ids are in the order of beginning."""
        store = self._primary.store
        with store.snapshot():
            begun = {entry.id: self._begun[entry.token] for entry in store.entries()}
            history = list(log.told(store, self._primary.tools, store.entries()))

        def renamed(op: Operation) -> Operation:
            (id, replica), preds = begun[int(op.id)], frozenset(begun[int(pred)][0] for pred in op.preds)
            return replace(op, id=id, preds=preds, replica=replica)

        return [renamed(op) for op in history]

    def _known_to(self, replica: str) -> int:
        return self._primary.store.head().clock if self._read_from == "primary" else self._applied[replica]

    def _require_replica(self, name: str) -> None:
        if name not in self._applied:
            raise UsageError(f"there is no replica `{name}`; {suggest(str(name), self._applied)}")
