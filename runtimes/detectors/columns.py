"""Operations as arrays, a few for each field. What those are follows from the field's type.

Detectors only ever compare names and values, so each stands here as a code that only equal things share.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from hashlib import sha256
from itertools import chain, count
from operator import itemgetter
from typing import Any

import numpy as np

from latticework.runtimes.detectors.arrays import NULL, Things, objects
from latticework.spec.operation import DEFAULTS, FIELDS, SHAPES
from latticework.spec.shapes import Flag, MapOf, OptionalOf, SequenceOf, SetOf, Shape
from latticework.spec.sorts import EFFECT, TIME, VALUE
from latticework.spec.values import Json

LONGEST = 64  # characters of a value that is kept as it is


class _ValueCodes(dict[Hashable, int]):
    """A long value, such as a page of model output, is known by its digest."""

    def __missing__(self, value: Hashable) -> int:
        if type(value) is str and len(value) > LONGEST:
            value = _digest(value)
        elif type(value) is Json and len(value.text) > LONGEST:
            value = b"json" + _digest(value.text)
        return self.setdefault(value, len(self))


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()


def _parts(field: str) -> tuple[Shape, ...]:
    """What the field's arrays hold. Before them comes one of sizes, if each operation has several items."""
    match SHAPES[field]:
        case MapOf(key, OptionalOf(value) | value):
            return key, value
        case SetOf(sort) | SequenceOf(sort) if not FIELDS[field].recurs:
            return (sort,)
        case OptionalOf(whole) | whole:
            return (whole,)


PARTS = {field: _parts(field) for field in FIELDS}


class Columns:
    """Filled batch by batch, and then read. A row is an operation, in the order in which they were added."""

    def __init__(self, load: Callable[[str], Sequence[Any]] | None = None) -> None:
        """`load` gives all of a field when it is first read, in place of batches."""
        self._load = load
        self._batches: dict[str, list[tuple[Things, ...]]] = defaultdict(list)
        self.codes: dict[Shape, dict[Hashable, int]] = defaultdict(
            lambda: defaultdict(count(NULL + 1).__next__, {None: NULL}),
            {VALUE: _ValueCodes({None: NULL}), EFFECT: _ValueCodes({None: NULL})},
        )

    def extend(self, field: str, held: Sequence[Any]) -> None:
        """`held` is what each further operation holds in the field."""
        shape, (part, *others) = SHAPES[field], PARTS[field]
        arrays: tuple[Things, ...]
        if part is TIME:
            times = np.array(held)
            arrays = (times if times.dtype == np.int64 else objects(held),)  # any other type could round one
        elif isinstance(part, Flag):
            arrays = (np.fromiter(held, bool),)
        elif isinstance(shape, MapOf | SetOf | SequenceOf) and part is not shape:
            arrays = np.fromiter(map(len, held), np.int32), self.coded(part, chain.from_iterable(held))
            arrays += tuple(self.coded(each, chain.from_iterable(map(dict.values, held))) for each in others)
        else:
            arrays = (self.coded(part, held),)
        self._batches[field].append(arrays)

    def extend_by_default(self, field: str, rows: int) -> None:
        """The same for that many operations that lack the field, in no time."""
        self.extend(field, [DEFAULTS[field]])
        self._batches[field][-1] = tuple(array.repeat(rows) for array in self._batches[field][-1])

    def __getitem__(self, field: str) -> tuple[Things, ...]:
        batches = self._batches[field]
        if self._load and not batches:
            self.extend(field, self._load(field))
        if len(batches) > 1:
            batches[:] = [tuple(map(np.concatenate, zip(*batches, strict=True)))]
        return batches[0]

    def meanings(self, part: Shape) -> list[Any]:
        """By their codes."""
        return list(self.codes[part])

    def recode(self, part: Shape, codes: Mapping[Hashable, int]) -> None:
        """Gives these codes to the things of that sort, wherever they stand."""
        new = np.fromiter(map(codes.__getitem__, self.codes[part]), np.int32)
        for field, parts in PARTS.items():
            if part in parts:
                array = self[field][parts.index(part) - len(parts)]
                array[:] = new[array]
        self.codes[part] = dict(codes)

    def coded(self, part: Shape, things: Iterable[Hashable]) -> Things:
        # Much the quickest way to look up many. With two keys at least, it always gives a tuple.
        return np.fromiter(itemgetter(None, None, *things)(self.codes[part]), np.int32)[2:]
