"""A lock server whose messages may be in flight for any time."""

from typing import NewType

from latticework import Action, LeadsTo, Machine, Model, Record, replace

Client = NewType("Client", str)


class State(Record):
    requests: frozenset[Client] = frozenset()  # clients whose request is in flight
    grants: frozenset[Client] = frozenset()  # clients whose grant is in flight
    releases: frozenset[Client] = frozenset()  # clients whose release is in flight
    holders: frozenset[Client] = frozenset()  # clients that believe they have the lock
    free: bool = True  # nobody has the lock, as far as the server knows


def request(s: State, client: Client) -> State:
    """{client} asks for the lock."""
    return replace(s, requests=s.requests | {client})


def grant(s: State, client: Client) -> State:
    """The server receives the request of {client}, and sends a grant."""
    return replace(s, requests=s.requests - {client}, grants=s.grants | {client}, free=False)


def enter(s: State, client: Client) -> State:
    """{client} receives its grant."""
    return replace(s, grants=s.grants - {client}, holders=s.holders | {client})


def release(s: State, client: Client) -> State:
    """{client} gives the lock back."""
    return replace(s, holders=s.holders - {client}, releases=s.releases | {client})


def reclaim(s: State, client: Client) -> State:
    """The server receives the release of {client}."""
    return replace(s, releases=s.releases - {client}, free=True)


def can_grant(s: State, client: Client) -> bool:
    """The client has asked, and the lock is free."""
    return client in s.requests and s.free


def is_granted(s: State, client: Client) -> bool:
    """A grant is on its way to the client."""
    return client in s.grants


def holds(s: State, client: Client) -> bool:
    """The client has the lock."""
    return client in s.holders


def has_released(s: State, client: Client) -> bool:
    """The client's release is on its way."""
    return client in s.releases


def one_holder(s: State) -> bool:
    """No two clients hold the lock at once."""
    return all(one == other for one in s.holders for other in s.holders)


def is_free(s: State) -> bool:
    """The server has the lock back."""
    return s.free


LOCK_SERVER = Machine(
    "lock-server",
    State(),
    [
        Action(request),
        Action(grant, [can_grant]),
        Action(enter, [is_granted]),
        Action(release, [holds]),
        Action(reclaim, [has_released]),
    ],
)
MODEL = Model(
    LOCK_SERVER,
    invariants=[one_holder],
    claims=[LeadsTo(is_granted, is_free, fair=[enter, release, reclaim])],
    assumes="No message is lost or delivered twice.",
)
