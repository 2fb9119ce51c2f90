"""Which thread or task each open operation needs in order to end, so that none waits for itself."""

import asyncio
import os
import threading
from typing import Any

Owner = tuple[int, object]  # a thread, and its task if it is in one

_OWNERS: dict[str, list[Owner]] = {}  # by token
_TOKENS: dict[Owner, list[str]] = {}  # the same by owner, so that a crowd of tasks is not searched
if hasattr(os, "register_at_fork"):  # a child has its parent's thread ids, but can wait for its parent
    os.register_at_fork(after_in_child=_OWNERS.clear)
    os.register_at_fork(after_in_child=_TOKENS.clear)


def here() -> Owner:
    try:
        return threading.get_ident(), asyncio.current_task()
    except RuntimeError:
        return threading.get_ident(), None


def is_held_up(owner: Owner, waiter: Owner) -> bool:
    """The owner cannot go on while that task waits, or with no task, while that thread does."""
    return owner[0] == waiter[0] and (waiter[1] is None or owner[1] in (None, waiter[1]))


def enter(token: str, owner: Owner) -> None:
    _OWNERS.setdefault(token, []).append(owner)
    _TOKENS.setdefault(owner, []).append(token)


def leave(token: str, owner: Owner) -> None:
    _discard(_OWNERS, token, owner)
    _discard(_TOKENS, owner, token)


def _discard(lists: dict[Any, list[Any]], key: object, item: object) -> None:
    items = lists.get(key, [])
    if item in items:
        items.remove(item)
    if not items:
        lists.pop(key, None)


def holds_up(waiter: Owner, token: str) -> bool:
    return any(is_held_up(owner, waiter) for owner in _OWNERS.get(token, ()))


def holds_up_any(waiter: Owner, but: str) -> bool:
    thread, task = waiter
    held_up = [waiter, (thread, None)] if task else [each for each in list(_TOKENS) if each[0] == thread]
    return any(token != but for owner in held_up for token in _TOKENS.get(owner, ()))
