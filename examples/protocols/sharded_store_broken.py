"""A node goes on serving a key that it has sent away, so a put there is lost to the new owner."""

from sharded_store import SHARDED_STORE, State, reads_are_fresh

from latticework import Model, replace


def keep_serving(s: State, before: State) -> State:
    return replace(s, tables=before.tables)


BROKEN = SHARDED_STORE.extended("sharded-store-broken", then=[("hand_over", keep_serving)])
MODEL = Model(BROKEN, invariants=[reads_are_fresh], bounds={"Key": 1})
