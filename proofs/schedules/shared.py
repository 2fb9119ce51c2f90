"""`shared`: a mapping whose items are shared state, and the dicts, lists and sets inside it."""

import copy
import operator
from collections.abc import Callable, Hashable, Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any, TypeVar

from latticework.proofs.schedules import callers
from latticework.proofs.schedules.actors import Intent, Strand
from latticework.proofs.schedules.execution import LOCAL, Execution, located, refuse_outsider
from latticework.proofs.schedules.hooks.history import History
from latticework.proofs.schedules.steps import END, Access, Line, Mode, Place, ScenarioError, write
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
    return mapping if isinstance(mapping, _View) else _view(_Spot(mapping, (mapping,), ()))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _Spot:
    """Where a container is: the containers on the way to it, and the keys between them."""

    root: Any
    containers: tuple[Any, ...]
    keys: tuple[Hashable, ...]

    def cell(self, key: Any = _WHOLE) -> str:
        keys = self.keys if key is _WHOLE else (*self.keys, key)
        return "/".join(each if isinstance(each, str) else repr(each) for each in keys)


class _Items:
    """What one run has seen of shared mappings."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._keys: dict[Hashable, int] = {}  # equal keys may print differently
        self._lent: dict[int, tuple[Any, str, str, Line | None]] = {}  # objects that could be changed unseen
        execution.cleanups.append(self.require_unchanged)

    def access(self, spot: _Spot, key: Any, mode: Mode) -> Access:
        keys = spot.keys if key is _WHOLE else (*spot.keys, key)
        path = "".join(f"{self._keys.setdefault(each, len(self._keys))}{END}" for each in keys)
        return Access(Place(self._execution.thing(spot.root), path), mode)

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
                    f"a {type(value).__name__} in the shared item {cell!r}, read{located(line)}, was changed "
                    "in place, which cannot be seen. Assign a changed copy, or keep the state in dicts"
                )


class _View:
    """It holds a copy, for code that looks into a dict or a list without calling its methods."""

    _spot: _Spot

    @property
    def _real(self) -> Any:
        return self._spot.containers[-1]

    def _use(self, key: Any, mode: Mode, do: Callable[[], Any], reads: bool = True) -> Any:
        """One atomic use of an item, or of the whole."""
        strand = LOCAL.strand
        if strand is None or strand.inside:
            refuse_outsider(self._spot.root) if strand is None else None
            result = do()
        else:
            result = _observed(strand, self._spot, key, mode, do, reads)
        _refresh(self)
        return result

    def __deepcopy__(self, memo: Any) -> Any:
        return self._use(_WHOLE, "read", lambda: copy.deepcopy(self._real, memo))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self._use(_WHOLE, "read", lambda: self._real),)

    def __repr__(self) -> str:
        return repr(self._use(_WHOLE, "read", lambda: self._real))


def _observed(strand: Strand, spot: _Spot, key: Any, mode: Mode, do: Callable[[], Any], reads: bool) -> Any:
    execution, real = strand.execution, spot.containers[-1]
    items, history = execution.part(_Items), execution.part(History)
    execution.choose(strand, Intent(f"{mode}s a shared item", [items.access(spot, key, mode)]))
    recording, store = history.recording, id(spot.root)

    def values() -> dict[str, Any]:
        if key is not _WHOLE:
            return {spot.cell(key): real[key] if key in real else None}  # noqa: SIM401  (`get` may be another's)
        return {spot.cell(): real} if spot.keys else {spot.cell(each): real[each] for each in real}

    with strand:
        before, size = values(), len(real)
    history.silent = mode == "write"
    if reads or mode == "read":
        # A container may be on the way to another item, and a listing may use only some of what it holds.
        vague = key is _WHOLE or any(type(each) in _VIEWS for each in before.values())
        (history.glimpsed if vague else recording.saw)(store, before)
    try:
        with strand:
            result = do()
    finally:
        history.silent = False
    if len(real) > size and key is not _WHOLE:
        execution.touch(items.access(spot, key, "write"))  # a `defaultdict` adds an item when it is read
        execution.touch(*[write(ITERATED, spot.cell() + END)] * (ITERATED in execution.hints))
        mode = "write"
    with strand:
        after = dict.fromkeys(before) | values()
        for cell, value in after.items() if mode == "read" else ():
            items.lend(cell, value)
    if mode == "write":
        recording.wrote(store, after)
        history.changed(
            store,
            {
                "/".join(map(_name, spot.keys[:n])): spot.containers[n]
                for n in range(1, len(spot.keys) + (key is not _WHOLE))
            },
        )
    return result


def _name(key: Any) -> str:
    return key if isinstance(key, str) else repr(key)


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

    def _listing(self) -> list[Any]:
        pairs: list[Any] = self._use(_WHOLE, "read", lambda: list(self._real.items()))
        if len(pairs) > 1 and LOCAL.strand and not LOCAL.strand.inside:
            LOCAL.strand.execution.hinted(ITERATED)
        return pairs

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._listing())

    def items(self) -> Any:
        return {key: self._viewed(key, value) for key, value in self._listing()}.items()

    def values(self) -> Any:
        return dict(self.items()).values()

    def copy(self) -> dict[Any, Any]:
        return dict(self.items())

    def __len__(self) -> int:
        return int(self._use(_WHOLE, "read", lambda: len(self._real)))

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


class _Dict(_Mapping, dict[Any, Any]):  # type: ignore[misc]
    pass


class _List(_View, list[Any]):
    pass


class _Set(_View, set[Any]):
    pass


def _atomic(name: str, mode: Mode) -> Any:
    def method(view: _View, *args: Any, **options: Any) -> Any:
        real, given = view._real, [_unwrapped(each) for each in args]
        if name == "__iter__":
            return iter(view._use(_WHOLE, mode, real.copy))
        result = view._use(_WHOLE, mode, lambda: getattr(real, name)(*given, **options))
        return view if result is real else result

    return method


_CHANGING = """append extend insert remove pop clear sort reverse add discard update difference_update
intersection_update symmetric_difference_update __setitem__ __delitem__ __iadd__ __imul__ __ior__ __iand__
__isub__ __ixor__"""
_LOOKING = """__getitem__ __iter__ __len__ __contains__ __eq__ __ne__ __add__ __or__ __and__ __sub__
__le__ __ge__ index count copy union intersection difference issubset issuperset isdisjoint"""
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
