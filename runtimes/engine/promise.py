"""A store remembers the strongest runtime that has written to it, and refuses a weaker one."""

from latticework.runtimes.core.protocols import GATED, RUNTIMES, Mechanisms, keeps_the_promise
from latticework.runtimes.errors import StoreError
from latticework.runtimes.records import EPOCHS, Head
from latticework.runtimes.stores.base import Store
from latticework.spec.immutable import replace

MIRROR = "mirror"  # a table that only an adapter's engine has


def open_with(store: Store, mechanisms: Mechanisms) -> None:
    """A stronger runtime is remembered only once it writes, so that looking at a store stops nobody."""
    if not store.head().runtime:
        with store.atomic():
            if not store.head().runtime:  # it is new, or of version 1, which only an outbox tells about
                remember(store, GATED if store.scan(EPOCHS, limit=1) else mechanisms)
    _require_kept(store.head().runtime, mechanisms)


def write_with(store: Store, head: Head, mechanisms: Mechanisms) -> None:
    """Call it inside the atomic section that writes."""
    if head.runtime != mechanisms.name:
        _require_kept(head.runtime, mechanisms)
        if not keeps_the_promise(RUNTIMES[head.runtime], mechanisms):
            if store.get(MIRROR, "epoch"):
                raise StoreError(
                    "a GuardedStore coordinates at this URL, and keeps no history. Nothing was changed. "
                    "Give the Runtime another database or schema, or give the GuardedStore another `url`."
                )
            remember(store, mechanisms)


def remember(store: Store, mechanisms: Mechanisms) -> None:
    store.put_head(replace(store.head(), runtime=mechanisms.name))


def _require_kept(remembered: str, mechanisms: Mechanisms) -> None:
    if remembered not in RUNTIMES:
        raise StoreError(f"this store is used by `{remembered}`, which this Latticework lacks. Upgrade it.")
    if not keeps_the_promise(mechanisms, RUNTIMES[remembered]):
        theirs, ours = RUNTIMES[remembered].title, mechanisms.title
        raise StoreError(
            f'this store is used at "{theirs}", and "{ours}" would break what that promises. '
            f'Nothing was changed. Open it as Runtime("{theirs}", url). To lower it, stop those that use it '
            f'and call Runtime("{theirs}", url).lower_to("{ours}").'
        )
