"""Which thread or task each open operation needs in order to end, so that none waits for itself."""

import asyncio
import os
import threading

Owner = tuple[int, object]  # a thread, and its task if it is in one

_OWNERS: dict[str, list[Owner]] = {}  # by token
if hasattr(os, "register_at_fork"):  # a child has its parent's thread ids, but can wait for its parent
    os.register_at_fork(after_in_child=_OWNERS.clear)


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


def leave(token: str, owner: Owner) -> None:
    owners = _OWNERS.get(token, [])
    if owner in owners:
        owners.remove(owner)
    if not owners:
        _OWNERS.pop(token, None)


def holds_up(waiter: Owner, token: str) -> bool:
    return any(is_held_up(owner, waiter) for owner in _OWNERS.get(token, ()))


def holds_up_any(waiter: Owner, but: str) -> bool:
    thread = waiter[0]
    near = (token for token, owners in list(_OWNERS.items()) for owner in owners if owner[0] == thread)
    return any(token != but and holds_up(waiter, token) for token in near)
