"""What each kind of channel promises, that it still does work, and what goes wrong without it."""

from functools import partial

from latticework.models import channels
from latticework.models.channels import Channel, no_old_write_is_accepted, nothing_is_dropped
from latticework.proofs.claims.reachability import Sometimes
from latticework.proofs.model import Model, Mutant
from latticework.proofs.scope import Scope
from latticework.spec.immutable import replace
from latticework.spec.sorts import OpId


def drops_a_contribution(s: Channel) -> bool:
    """A write was accepted, and its item is no longer in the channel."""
    return not nothing_is_dropped(s)


def accepts_an_old_write(s: Channel) -> bool:
    """A write was accepted, though another had been since its writer fetched."""
    return not no_old_write_is_accepted(s)


def keeps_racing_writes(s: Channel) -> bool:
    """Two writers raced, both were accepted, and both items are in the channel."""
    return accepts_an_old_write(s) and nothing_is_dropped(s)


def accepts_current_writes(s: Channel) -> bool:
    """Two writes were accepted, and both items are in the channel."""
    return any(one != other for one in s.accepted for other in s.accepted) and nothing_is_dropped(s)


def _add_to_the_copy(s: Channel, op: OpId) -> Channel:
    return replace(s, items=s.copy[op] | {op})


def _etag_is_not_ahead(s: Channel, op: OpId) -> bool:
    return s.etag[op] <= s.version


def _keep_the_version(s: Channel, before: Channel) -> Channel:
    return replace(s, version=before.version)


_channel = partial(
    Model,
    bounds=Scope({"ops": 3, "steps": 8}, deep={"ops": 6, "steps": 14}),
    engines=("z3-bmc", "z3-induction"),
    small=({"ops": 2}, {"ops": 3}),
)

LAST_WRITE_WINS = _channel(
    channels.LAST_WRITE_WINS,
    about="""
    A channel that keeps whatever was put last. This model is here to show that it drops contributions.

    A channel is a value that several writers add to. A writer fetches it, thinks, and puts back its copy with
    an item added.
    """,
    goals=[Sometimes(drops_a_contribution, kind="lemma"), Sometimes(accepts_an_old_write, kind="lemma")],
)
ADDITIVE = _channel(
    channels.ADDITIVE,
    about="""
    A channel that adds each write to what it holds, and so drops nothing.

    A channel is a value that several writers add to. A writer fetches it, thinks, and puts back its copy with
    an item added.

    Assumed: Nobody removes an item.
    """,
    invariants=[nothing_is_dropped],
    goals=[Sometimes(keeps_racing_writes, kind="lemma")],
    mutants=[
        Mutant(
            "reduces-into-the-copy",
            "the reducer adds to what the writer fetched, not to what the channel holds",
            channels.ADDITIVE.extended("additive", then=[("put", _add_to_the_copy)]),
            caught_by="lemma/additive/nothing-is-dropped/*",
        )
    ],
)
VERSIONED = _channel(
    channels.VERSIONED,
    about="""
    A channel that refuses a write based on an old version.

    A channel is a value that several writers add to. A writer fetches it, thinks, and puts back its copy with
    an item added. With the copy it gets the version, its ETag, and must show that to write.

    Assumed: A version is never used twice.
    """,
    invariants=[no_old_write_is_accepted, nothing_is_dropped],
    goals=[Sometimes(accepts_current_writes, kind="lemma")],
    mutants=[
        Mutant(
            "accepts-older-etags",
            "the ETag is compared with `<=` for `==`",
            channels.VERSIONED.replacing(channels.etag_matches, _etag_is_not_ahead),
            caught_by="lemma/versioned/no-old-write-is-accepted/*",
        ),
        Mutant(
            "keeps-its-version",
            "a write leaves the version as it was",
            channels.VERSIONED.extended("versioned", then=[("put", _keep_the_version)]),
            caught_by="lemma/versioned/no-old-write-is-accepted/*",
        ),
    ],
)
