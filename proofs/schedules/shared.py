"""`shared`: a mapping whose items are shared state, and the dicts, lists and sets inside it."""

import copy
import operator
from collections.abc import (
    Callable,
    Hashable,
    ItemsView,
    Iterator,
    KeysView,
    Mapping,
    MutableMapping,
    ValuesView,
)
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.actors import Intent, Strand
from latticework.proofs.schedules.baton import LOCAL
from latticework.proofs.schedules.execution import Execution
from latticework.proofs.schedules.hooks.history import History, tell
from latticework.proofs.schedules.steps import END, Access, Line, Mode, Place, ScenarioError, located, write
from latticework.proofs.schedules.supervisor import refuse_outsider
from latticework.runtimes.recording.values import digest
from latticework.spec.errors import UsageError

K = TypeVar("K")
V = TypeVar("V")

ITERATED = "ite"  # a hint: the scenario can tell in which order keys were added
_HOOKED = ("thread", "threading", "queue", "asyncio", "concurrent")  # their objects are seen as they are
_ABSENT: Any = object()
_WHOLE: Any = object()


def shared(mapping: MutableMapping[K, V]) -> MutableMapping[K, V]:
    """The mapping, with each use of an item visible to `find_races`. Elsewhere it only passes calls on."""
    if not isinstance(mapping, MutableMapping):
        raise UsageError(f"`shared` wraps a dict or another mutable mapping, not {type(mapping).__name__}")
    return mapping if isinstance(mapping, _View) else _view(_Spot(mapping, (mapping,), ()))


@dataclass(frozen=True)
class _Spot:
    """Where a container is: the containers on the way to it, and the keys between them."""

    root: Any
    containers: tuple[Any, ...]
    keys: tuple[Hashable, ...]

    def cell(self, key: Any = _WHOLE) -> str:
        return _cell(self.path(key))

    def path(self, key: Any) -> tuple[Hashable, ...]:
        return self.keys if key is _WHOLE else (*self.keys, key)


def _cell(path: tuple[Hashable, ...]) -> str:
    return "/".join(each if isinstance(each, str) else repr(each) for each in path)


def _item(container: Any, key: Any) -> Any:
    if isinstance(container, list):
        return container[key] if type(key) is int and 0 <= key < len(container) else None
    return container[key] if isinstance(container, Mapping) and key in container else None


class _Items:
    """What one run has seen of shared mappings."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._keys: dict[Hashable, int] = {}  # equal keys may print differently
        self._lent: dict[int, tuple[Any, str, str, Line | None]] = {}  # objects that could be changed unseen
        self._nested: dict[tuple[int, tuple[Hashable, ...]], None] = {}  # paths that were used, by root
        execution.cleanups.append(self.require_unchanged)

    def access(self, spot: _Spot, key: Any, mode: Mode) -> Access:
        keys = spot.path(_WHOLE if isinstance(spot.containers[-1], list) else key)  # its items may move
        if spot.keys:
            self._nested[id(spot.root), spot.path(key)] = None
        path = "".join(f"{self._keys.setdefault(each, len(self._keys))}{END}" for each in keys)
        return Access(Place(self._execution.thing(spot.root), path), mode)

    def around(self, spot: _Spot, key: Any) -> dict[str, Any]:
        """The cells that change with this one: those that hold it, and those inside it that were used."""
        path = spot.path(key)
        outer = {_cell(path[:depth]): spot.containers[depth] for depth in range(1, len(path))}
        inner = [p for root, p in self._nested if root == id(spot.root) and p[: len(path)] == path != p]
        return outer | {_cell(each): reduce(_item, each, spot.root) for each in inner}

    def lend(self, cell: str, value: Any) -> None:
        if type(value) in (dict, list, set, tuple):
            for each in value.values() if type(value) is dict else value:
                if type(value) is not dict or type(each) not in _VIEWS:
                    self._lend(cell, each)
        else:
            self._lend(cell, value)

    def _lend(self, cell: str, value: Any) -> None:
        plain = value is None or isinstance(value, int | float | str | bytes | _View)
        watched = type(value).__module__.partition(".")[0].lstrip("_") in _HOOKED
        if not (plain or watched or id(value) in self._lent):
            self._lent[id(value)] = (value, digest(value), cell, callers.user_line())

    def require_unchanged(self) -> None:
        for value, before, cell, line in self._lent.values():
            if digest(value) != before:
                raise ScenarioError(
                    f"the {type(value).__name__} in the shared item {cell!r}, used{located(line)}, was "
                    "changed in place, which cannot be seen. Assign a changed copy, or keep the state in "
                    "dicts inside dicts"
                )


class _View:
    """It holds a copy, for code that looks into a dict or a list without calling its methods."""

    _spot: _Spot

    @property
    def _real(self) -> Any:
        return self._spot.containers[-1]

    def _use(self, key: Any, mode: Mode, do: Callable[[], Any], reads: bool = True) -> Any:
        """One atomic use of an item, or of the whole."""
        if strand := _watched():
            result = _observed(strand, self._spot, key, mode, do, reads)
        else:
            refuse_outsider(self._spot.root)
            result = do()
        _refresh(self)
        return result

    def __deepcopy__(self, memo: Any) -> Any:
        return self._use(_WHOLE, "read", lambda: copy.deepcopy(self._real, memo))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self._use(_WHOLE, "read", lambda: self._real),)

    def __repr__(self) -> str:
        return repr(self._use(_WHOLE, "read", lambda: self._real))


def _watched() -> Strand | None:
    return None if LOCAL.strand is None or LOCAL.strand.inside else LOCAL.strand


def _observed(strand: Strand, spot: _Spot, key: Any, mode: Mode, do: Callable[[], Any], reads: bool) -> Any:
    execution, real = strand.execution, spot.containers[-1]
    items, history = execution.part(_Items), execution.part(History)
    execution.choose(strand, Intent(f"{mode}s a shared item", [items.access(spot, key, mode)]))
    recording, store = history.recording, id(spot.root)

    def values() -> dict[str, Any]:
        if key is not _WHOLE:
            return {spot.cell(key): _item(real, key)}
        return {spot.cell(): real} if spot.keys else {spot.cell(each): real[each] for each in real}

    with strand:
        items.require_unchanged()
        before, size = values(), len(real)
    if reads:
        # A container may be on the way to another item, and only some of what it holds may be used.
        vague = key is _WHOLE or any(type(each) in _VIEWS for each in before.values())
        tell(strand, "reads", before if mode == "read" else {})
        with history.silently():
            (history.glimpsed if vague else recording.saw)(store, before)
    with strand:
        result = do()
        after = dict.fromkeys(before) | values()
        for cell, value in after.items():
            items.lend(cell, value)
    if len(real) > size and key is not _WHOLE:
        execution.touch(items.access(spot, key, "write"))  # a `defaultdict` adds an item when it is read
        execution.touch(*[write(ITERATED, spot.cell() + END)] * (ITERATED in execution.hints))
        mode = "write"
    if mode == "write":
        recording.wrote(store, after)
        history.changed(store, items.around(spot, key))
        history.glimpsed(store, after if reads else {})  # as after `setdefault`, it knows what is there now
    return result


def _unwrapped(value: Any) -> Any:
    return value._real if isinstance(value, _View) else value


class _Mapping(_View, MutableMapping[Any, Any]):
    def _viewed(self, key: Any, value: Any) -> Any:
        if type(value) not in _VIEWS or LOCAL.strand is None:
            return value
        spot = self._spot
        return _view(_Spot(spot.root, (*spot.containers, value), (*spot.keys, key)))

    def __getitem__(self, key: Any) -> Any:
        return self._viewed(key, self._use(key, "read", lambda: self._real[key]))

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._use(key, "read", lambda: self._real.get(key, _ABSENT))
        return default if value is _ABSENT else self._viewed(key, value)

    def __contains__(self, key: object) -> bool:
        return bool(self._use(key, "read", lambda: key in self._real))

    def __setitem__(self, key: Any, value: Any) -> None:
        # After `mapping[key] += [...]`, the list is the one that is there, with all that others have added.
        back = isinstance(value, _View) and self._real.get(key) is value._real
        self._use(key, "write", lambda: operator.setitem(self._real, key, _unwrapped(value)), reads=back)

    def __delitem__(self, key: Any) -> None:
        self._use(key, "write", lambda: operator.delitem(self._real, key), reads=False)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        return self._viewed(key, self._use(key, "write", lambda: self._real.setdefault(key, default)))

    def pop(self, key: Any, *default: Any) -> Any:
        return self._use(key, "write", lambda: self._real.pop(key, *default))

    def popitem(self) -> Any:
        self._listing()
        return self._use(_WHOLE, "write", self._real.popitem)

    def clear(self) -> None:
        self._use(_WHOLE, "write", self._real.clear)

    def _listing(self, ordered: bool = True, valued: bool = False) -> dict[Any, Any]:
        """The next write rests on which keys there are, and if `valued`, on their values."""
        spot, pairs = self._spot, self._use(_WHOLE, "read", lambda: dict(self._real.items()))
        if strand := _watched():
            history, prefix = strand.execution.part(History), spot.cell("")
            found = tuple(f"{spot.cell(key)}/" for key in pairs)
            history.searched(
                id(spot.root), prefix, lambda c, _: c.startswith(prefix) and not f"{c}/".startswith(found)
            )
            if valued:
                plain = {spot.cell(key): value for key, value in pairs.items() if type(value) not in _VIEWS}
                with history.silently():
                    history.recording.saw(id(spot.root), plain)
            if ordered and len(pairs) > 1:
                strand.execution.hinted(ITERATED)
        return pairs  # type: ignore[no-any-return]

    def _walk(self, valued: bool) -> Iterator[tuple[Any, Any]]:
        """As with a dict, `list(...)` is atomic, and a `for` loop fails if a key comes or goes meanwhile."""
        pairs, loops = self._listing(valued=valued), callers.is_looping(callers.caller())
        for key, value in pairs.items():
            yield key, self._viewed(key, value)
            if loops and isinstance(self._real, dict):
                if strand := _watched():
                    whole = strand.execution.part(_Items).access(self._spot, _WHOLE, "read")
                    strand.execution.choose(strand, Intent("reads a shared item", [whole]))
                if len(self._real) != len(pairs):
                    raise RuntimeError("dictionary changed size during iteration")

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._walk(valued=False))

    def keys(self) -> Any:
        return _Keys(self)

    def items(self) -> Any:
        return _Pairs(self)

    def values(self) -> Any:
        return _Values(self)

    def copy(self) -> dict[Any, Any]:
        return dict(self._walk(valued=True))

    def __len__(self) -> int:
        return len(self._listing(ordered=False))

    def __eq__(self, other: object) -> bool:
        return bool(self._use(_WHOLE, "read", lambda: self._real == _unwrapped(other)))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __or__(self, other: Any) -> Any:
        return self.copy() | other

    def __ror__(self, other: Any) -> Any:
        return other | self.copy()

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self


class _Keys(KeysView[Any]):
    _mapping: _Mapping

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mapping)


class _Pairs(ItemsView[Any, Any]):
    _mapping: _Mapping

    def __iter__(self) -> Iterator[Any]:
        return self._mapping._walk(valued=True)


class _Values(ValuesView[Any]):
    _mapping: _Mapping

    def __iter__(self) -> Iterator[Any]:
        return (value for _, value in self._mapping._walk(valued=True))


class _Dict(_Mapping, dict[Any, Any]):
    pass


class _List(_View, list[Any]):
    def __radd__(self, other: Any) -> Any:
        return other + self.copy()


class _Set(_View, set[Any]):
    pass


def _atomic(name: str, mode: Mode) -> Any:
    def method(view: _View, *args: Any, **options: Any) -> Any:
        real, given = view._real, [_unwrapped(each) for each in args]
        if name in ("__iter__", "__reversed__"):
            return getattr(view._use(_WHOLE, mode, real.copy), name)()
        indexed = name in ("__getitem__", "__setitem__") and type(args[0]) is int
        key = args[0] + len(real) * (args[0] < 0) if indexed else _WHOLE
        blind = indexed and mode == "write"
        result = view._use(key, mode, lambda: getattr(real, name)(*given, **options), reads=not blind)
        return view if result is real else result

    return method


_CHANGING = """append extend insert remove pop clear sort reverse add discard update difference_update
intersection_update symmetric_difference_update __setitem__ __delitem__ __iadd__ __imul__ __ior__ __iand__
__isub__ __ixor__"""
_LOOKING = """__getitem__ __iter__ __len__ __contains__ __eq__ __ne__ __add__ __or__ __and__ __sub__
__xor__ __ror__ __rand__ __rsub__ __rxor__ __mul__ __rmul__ __reversed__ __le__ __ge__ __lt__ __gt__
index count copy union intersection difference symmetric_difference issubset issuperset isdisjoint"""
_VIEWS: dict[type, type] = {dict: _Dict, list: _List, set: _Set}

for _kind in (list, set):
    for _method in filter(vars(_kind).get, (_CHANGING + " " + _LOOKING).split()):
        setattr(_VIEWS[_kind], _method, _atomic(_method, "write" if _method in _CHANGING.split() else "read"))


def _view(spot: _Spot) -> Any:
    view = _VIEWS.get(type(spot.containers[-1]), _Mapping)()
    view._spot = spot
    _refresh(view)
    return view


def _refresh(view: Any) -> None:
    if (kind := type(view._real)) in _VIEWS:
        kind.clear(view)
        (kind.extend if kind is list else kind.update)(view, view._real)
