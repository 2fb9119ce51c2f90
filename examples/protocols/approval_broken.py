"""A yes goes to the oldest pending request, and so lands on a command that the person never approved."""

from approval import APPROVAL, Request, State, is_its_answer, only_approved_commands_run

from latticework import Model


def is_the_oldest(s: State, request: Request) -> bool:
    """No earlier request is pending."""
    return all(request <= other for other in s.pending)


BROKEN = APPROVAL.replacing(is_its_answer, is_the_oldest).extended("approval-broken")
MODEL = Model(BROKEN, invariants=[only_approved_commands_run])
