"""All wrappers of one store share a link, and through it a mirror. So does code that has the bare store."""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from langgraph.store.base import BaseStore
from langgraph.store.base.batch import AsyncBatchedBaseStore

from latticework.runtimes.adapters.guard import RUNNING
from latticework.runtimes.adapters.mirror import Mirror
from latticework.runtimes.errors import StoreError
from latticework.runtimes.langgraph import places
from latticework.runtimes.langgraph.foreign import AT_THE_STORE, Foreign
from latticework.runtimes.langgraph.internals import Task, current_config
from latticework.runtimes.langgraph.jobs import JOB
from latticework.runtimes.recording.recording import Recording
from latticework.runtimes.waiting.modes import Mode
from latticework.spec.errors import UsageError

LEASE = 60.0  # seconds
_QUEUED = ("aget", "asearch", "aput", "adelete", "alist_namespaces")  # these leave the caller's context
_LINKING = threading.RLock()
_ON_SERVERS: WeakValueDictionary[tuple[str, float], Mirror] = WeakValueDictionary()


class Link:
    def __init__(self, inner: BaseStore, wrapper: BaseStore) -> None:
        self.inner, self.wrapper, self.foreign = inner, wrapper, Foreign(inner)
        self.recordings: WeakSet[Recording] = WeakSet()
        self.is_guarded = False
        self.mirror: Mirror | None = None  # until the store is used
        self._is_shared = False  # with other processes
        self._url: str | None = None
        self._lease = LEASE

    def guard(self, url: str | None = None, lease: float | None = None) -> None:
        with _LINKING:
            if self.is_guarded:
                if url not in (None, self._url) or lease not in (None, self._lease):
                    raise UsageError("this store is guarded already, with another `url` or `lease`")
                return
            if url is None and not places.is_known(self.inner):
                raise UsageError(
                    f"other processes may use this {type(self.inner).__name__}, so say where to coordinate: "
                    'GuardedStore(store, url="postgresql://host/db"), or "sqlite:///guard.db" on one machine'
                )
            self._share(url, lease or LEASE)
            self.is_guarded = True

    def record(self, recording: Recording, url: str | None) -> None:
        """Processes that record together must agree on the order of their reads and writes."""
        with _LINKING:
            self.recordings.add(recording)
            if url and not self._is_shared:
                self._share(None if places.is_known(self.inner) else url, LEASE)

    async def open(self, mode: Mode) -> Mirror:
        url = self._url or (await places.url_for(mode, self.inner) if self._is_shared else None)
        with _LINKING:
            if self.mirror is None:
                try:
                    mirror = self._new_mirror(url)
                except StoreError as error:
                    error.add_note("The guard coordinates there, unless GuardedStore is given a `url`.")
                    raise
                mirror.recordings = self.recordings
                self.mirror = mirror
            return self.mirror

    def _new_mirror(self, url: str | None) -> Mirror:
        """An app may open its store anew for each request, far more often than garbage is collected."""
        if url is None or url.startswith("sqlite:"):
            return Mirror(self.foreign, url, self._lease)
        mirror = _ON_SERVERS[url, self._lease] = _ON_SERVERS.get((url, self._lease)) or Mirror(
            None, url, self._lease
        )
        return mirror.beside(self.foreign)

    def _share(self, url: str | None, lease: float) -> None:
        is_in_sql = places.is_sqlite(self.inner) or places.is_postgres(self.inner)
        if (url, lease) != (self._url, self._lease) or (is_in_sql and not self._is_shared):
            self.mirror = None
        self._is_shared, self._url, self._lease = True, url, lease

    def takes_over(self) -> bool:
        """Whether a call of the bare store, from here, goes through the wrapper."""
        if AT_THE_STORE.get():
            return False
        return self.is_guarded or bool(
            self.recordings and (RUNNING.get() or JOB.get() or Task.of(current_config()))
        )


def linked(store: BaseStore) -> Link | None:
    link: Link | None = getattr(type(store), "_latticework", None)
    return link if link and link.inner is store else None


def link_to(inner: BaseStore, wrapper: BaseStore) -> Link:
    """A node often has the bare store by closure. The store gets a class of its own, so that this is seen."""
    with _LINKING:
        if link := linked(inner):
            return link
        kind, link = type(inner), Link(inner, wrapper)
        body = {"__slots__": (), "__module__": kind.__module__, "_latticework": link}
        own: Any = type(kind)(kind.__name__, (kind,), body)  # type: ignore[misc]
        for name in ("batch", "abatch", *(_QUEUED if isinstance(inner, AsyncBatchedBaseStore) else ())):
            setattr(own, name, _rerouted(own, name, link))
        object.__setattr__(inner, "__class__", own)
        return link


def _rerouted(own: Any, name: str, link: Link) -> Callable[..., Any]:
    def method(self: BaseStore, *args: Any, **kwargs: Any) -> Any:
        target = link.wrapper if self is link.inner and link.takes_over() else super(own, self)
        return getattr(target, name)(*args, **kwargs)

    async def amethod(self: BaseStore, *args: Any, **kwargs: Any) -> Any:
        return await method(self, *args, **kwargs)

    original = getattr(own, name)
    return functools.wraps(original)(amethod if inspect.iscoroutinefunction(original) else method)
