"""A node that has voted yes tires of waiting and aborts, although the coordinator may yet commit."""

from two_phase_commit import TWO_PHASE_COMMIT, Node, Phase, State, all_or_nothing, is_working

from latticework import Model


def is_unfinished(s: State, node: Node) -> bool:
    """The node has neither committed nor aborted."""
    return s.phase[node] in (Phase.WORKING, Phase.PREPARED)


BROKEN = TWO_PHASE_COMMIT.replacing(is_working, is_unfinished, of="give_up")
MODEL = Model(BROKEN.extended("two-phase-commit-broken"), invariants=[all_or_nothing])
