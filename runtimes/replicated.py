"""A primary with an append-only log, and replicas that copy it. The last writer wins."""

import threading
from bisect import bisect_right
from collections.abc import Iterable
from itertools import count
from typing import Any, Literal

from latticework.runtimes.errors import Finished
from latticework.runtimes.values import decode, encode, require_name
from latticework.spec.errors import UsageError, suggest
from latticework.spec.immutable import replace
from latticework.spec.operation import Operation
from latticework.spec.values import freeze, thaw

SOURCES = ("primary", "secondary")


class Copy:
    """One copy of the memory: the first `applied` operations of the log, indexed by the cells they wrote."""

    def __init__(self) -> None:
        self.applied = 0
        self.writers: dict[str, list[Operation]] = {}

    def apply(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            self.applied += 1
            for cell in operation.write_values:
                self.writers.setdefault(cell, []).append(operation)

    def writer(self, cell: str, time: float) -> Operation | None:
        """The last operation up to that time that this copy knows to have written the cell."""
        writers = self.writers.get(cell, [])
        place = bisect_right(writers, time, key=lambda operation: operation.write_time)
        return writers[place - 1] if place else None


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
        self._log: list[Operation] = []
        self._primary = Copy()
        self._replicas = {name: Copy() for name in names}
        self._ids = count()
        self._lock = threading.Lock()

    def begin(self, agent: str, replica: str) -> "ReplicaTransaction":
        """An operation that is sent to the replica. All its reads are as of now, or of what that copy has."""
        require_name(agent, "an agent")
        source = self._source(replica)
        with self._lock:
            begun = Operation(next(self._ids), agent, len(self._log), 0, replica=replica)
        return ReplicaTransaction(self, source, begun)

    def sync(self, replica: str) -> None:
        """The replica catches up with the primary."""
        copy = self._replica(replica)
        with self._lock:
            copy.apply(self._log[copy.applied :])

    def history(self) -> list[Operation]:
        with self._lock:
            return list(self._log)

    def _replica(self, name: str) -> Copy:
        if name not in self._replicas:
            raise UsageError(f"there is no replica `{name}`; {suggest(str(name), self._replicas)}")
        return self._replicas[name]

    def _source(self, replica: str) -> Copy:
        own = self._replica(replica)
        return self._primary if self._read_from == "primary" else own

    def _append(self, record: Operation) -> None:
        with self._lock:
            self._log.append(replace(record, write_time=len(self._log) + 1))
            self._primary.apply(self._log[-1:])


class ReplicaTransaction:
    """One operation, for one thread. One that is never committed leaves nothing behind."""

    def __init__(self, memory: Replicated, source: Copy, record: Operation) -> None:
        self._memory, self._source, self._record = memory, source, record
        self._is_open = True

    def read(self, cell: str) -> Any:
        """The cell's value, with this operation's own writes; None if it is unwritten."""
        self._require_open()
        require_name(cell, "a cell")
        record = self._record
        if cell in record.write_values:
            return thaw(record.write_values[cell])
        if cell not in record.read_values:
            with self._memory._lock:
                writer = self._source.writer(cell, record.read_time)
            self._record = replace(
                record,
                read_values=record.read_values | {cell: writer.write_values[cell] if writer else None},
                preds=record.preds | {writer.id} if writer else record.preds,
            )
        return thaw(self._record.read_values[cell])

    def write(self, cell: str, value: Any) -> None:
        """Sets the cell at the commit, to a copy of the value as it is now."""
        self._require_open()
        require_name(cell, "a cell")
        written = self._record.write_values | {cell: freeze(decode(encode(value)))}
        self._record = replace(self._record, write_values=written)

    def commit(self) -> None:
        """Appends the operation to the primary's log. Replicas learn of it at their next `sync`."""
        self._require_open()
        self._is_open = False
        self._memory._append(self._record)

    def abandon(self) -> None:
        self._require_open()
        self._is_open = False

    def _require_open(self) -> None:
        if not self._is_open:
            raise Finished(f"this transaction of {self._record.agent} has ended; begin a new one")
