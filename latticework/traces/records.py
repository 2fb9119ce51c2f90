"""The records of one trace. They go into columns as they are read, and their text is set aside.

Objects for all the operations would take several times the memory, and a report needs only a few.
"""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, Any

import numpy as np

from latticework.runtimes.detectors.arrays import Ints, ranks, tied, where
from latticework.runtimes.detectors.columns import Columns
from latticework.runtimes.detectors.table import Table
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.operation import DEFAULTS, KEY, SHAPES, Operation
from latticework.spec.shapes import MapOf, SequenceOf, SetOf
from latticework.spec.sorts import AGENT, CELL, EFFECT, OP, VALUE, OpId
from latticework.spec.values import show
from latticework.traces.decoder import decoded
from latticework.traces.errors import Fault
from latticework.traces.lines import Batch
from latticework.traces.normalise import Column, carried, completed
from latticework.traces.times import Clock

AT_ONCE = 500  # operations that are made together

_NOTHING: frozenset[Any] = frozenset()
_CONTAINERS: dict[type, Callable[[Any], Any]] = {
    MapOf: lambda values: Map(values) if values else EMPTY,
    SetOf: lambda items: frozenset(items) or _NOTHING,
    SequenceOf: tuple,
}


class Records:
    """`add` each batch, and then ask for the `table`. A row is a record, in the order of the file."""

    def __init__(self, texts: IO[bytes]) -> None:
        """`texts` is an empty file of its own."""
        self.met: dict[str, int] = {}  # each key, with the line on which it first stood
        self.carried: set[str] = set()  # the fields that some record has
        self.clock, self.lines = Clock(), array("q")
        self.line_of: dict[OpId, int] = {}  # for the operations that have been made
        self.strays = ""  # a warning of predecessors that are not in the trace, after its line
        self._columns, self._texts, self._starts = Columns(), texts, array("q", [0])
        self._respelt: dict[OpId, OpId] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def add(self, batch: Batch) -> None:
        fields = self._fields(batch, range(len(self), len(self) + len(batch.lines)))
        for name in SHAPES:
            if name in fields:
                self._columns.extend(name, fields[name])
            else:
                self._columns.extend_by_default(name, len(batch.lines))
        self.lines.extend(batch.lines)
        self._starts.extend(accumulate(map(len, batch.texts), initial=self._starts.pop()))
        with _set_aside():
            self._texts.write(b"".join(batch.texts))

    def table(self) -> Table:
        """The order of the file changes nothing in it, and so no witness."""
        columns = self._columns
        for sort in VALUE, EFFECT, KEY:
            del columns.codes[sort]  # no more will come, and they take room
        for name in SHAPES:
            columns[name]  # joins its batches, which would keep that room from going back to the system
        for sort in AGENT, CELL:
            null, *names = columns.meanings(sort)
            columns.recode(sort, {name: code for code, name in enumerate([null, *sorted(names)])})
        ids = columns.meanings(OP)
        self._refuse_duplicates(ids)
        self._match_predecessors(ids)
        del columns.codes[OP]
        table = Table(columns, self._operations)
        return table.rearranged(_by_content(table, ids), untied=False)

    def _fields(self, batch: Batch, rows: Sequence[int]) -> dict[str, Column]:
        keys = decoded(batch, self.met)
        given = carried(keys, self.met)
        self.carried.update(given)
        return completed(given, keys, rows) | self.clock.windows(given, batch.lines)

    def _operations(self, rows: Ints) -> list[Operation]:
        ops: list[Operation] = []
        for start in range(0, len(rows), AT_ONCE):
            some = rows[start : start + AT_ONCE].tolist()
            with _set_aside():
                batch = Batch(list(map(self._text, some)), [self.lines[row] for row in some])
            fields = {name: [default] * len(some) for name, default in DEFAULTS.items()}
            fields |= self._fields(batch, some)
            if self._respelt:
                fields["preds"] = [[self._respelt.get(each, each) for each in ids] for ids in fields["preds"]]
            for name, shape in SHAPES.items():
                if container := _CONTAINERS.get(type(shape)):
                    default = DEFAULTS.get(name)
                    fields[name] = [each if each is default else container(each) for each in fields[name]]
            ops += map(Operation, *map(fields.__getitem__, SHAPES))
            self.line_of.update(zip(fields["id"], batch.lines, strict=True))
        return ops

    def _text(self, row: int) -> bytes:
        self._texts.seek(self._starts[row])
        return self._texts.read(self._starts[row + 1] - self._starts[row])

    def _refuse_duplicates(self, ids: list[OpId]) -> None:
        [codes], rows = self._columns["id"], np.arange(len(self))
        first = np.full(len(ids), len(self))
        np.minimum.at(first, codes, rows)
        for row in where(first[codes] < rows)[:1].tolist():
            earlier = f"the operation on line {self.lines[first[codes[row]]]} has it too"
            raise Fault(self.lines[row], "id", f"{show(ids[codes[row]])} is a duplicate: {earlier}")

    def _match_predecessors(self, ids: list[OpId]) -> None:
        """If no operation is "7", that stands for the operation 7, and the reverse."""
        codes, (sizes, preds) = self._columns.codes[OP], self._columns["preds"]
        known, meant = np.zeros(len(ids), bool), np.arange(len(ids))
        known[self._columns["id"][0]] = True
        for code in np.unique(preds[~known[preds]]).tolist():
            if (other := codes.get(_respelt(ids[code]))) and known[other]:
                meant[code], self._respelt[ids[code]] = other, ids[other]
        preds[:] = meant[preds]
        if len(strays := preds[~known[preds]]):
            rows, others = np.arange(len(self)).repeat(sizes)[~known[preds]], len(np.unique(strays)) - 1
            first = show(min((ids[code] for code in strays[rows == rows[0]]), key=str))
            more = f", nor are {others:,} more" if others else ""
            self.strays = f"{self.lines[rows[0]]}: the predecessor {first} is not in the trace{more}"


def _respelt(name: OpId) -> OpId:
    if isinstance(name, int):
        return str(name)
    return int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", name) else name


def _by_content(table: Table, ids: list[OpId]) -> Ints:
    """The places, with commits that tie put in order by their reads, agents and ids."""
    keys = np.array([table.column("agent"), ranks(table.column("read_time")), table.earlier])
    places = np.lexsort(keys)
    alike = tied((keys[:, places[1:]] == keys[:, places[:-1]]).all(axis=0))
    names: list[Any] = [ids[code] for code in table.column("id")[places[alike]].tolist()]
    if len(set(map(type, names))) > 1:
        names = [(str(each), isinstance(each, str)) for each in names]
    by_id = places[alike][sorted(range(len(names)), key=names.__getitem__)]
    places[alike] = by_id[np.lexsort(keys[:, by_id])]
    return places


@contextmanager
def _set_aside() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot keep its text in a temporary file ({error.strerror}); set TMPDIR"
        raise Fault(None, None, cause) from None
