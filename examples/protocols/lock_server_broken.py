"""The network may deliver a release twice, and the second frees the lock under its next holder."""

from lock_server import LOCK_SERVER, Client, State, has_released, one_holder

from latticework import Action, Model, replace


def reclaim_a_copy(s: State, client: Client) -> State:
    """The server receives a copy of the release of {client}, which stays in flight."""
    return replace(s, free=True)


BROKEN = LOCK_SERVER.extended("lock-server-broken", actions=[Action(reclaim_a_copy, [has_released])])
MODEL = Model(BROKEN, invariants=[one_holder])
