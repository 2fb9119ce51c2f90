"""A node goes on serving a key that it has sent away, so a put there is lost to the new owner."""

from sharded_store import SHARDED_STORE, Node, State, reads_are_fresh

from latticework import Model, replace


def is_another(node: Node, to: Node) -> bool:
    """The key goes to another node."""
    return node != to


def keep_serving(s: State, before: State) -> State:
    return replace(s, tables=before.tables)


BROKEN = SHARDED_STORE.extended(
    "sharded-store-broken", guards=[("hand_over", is_another)], then=[("hand_over", keep_serving)]
)
MODEL = Model(BROKEN, invariants=[reads_are_fresh], bounds={"Key": 1})
