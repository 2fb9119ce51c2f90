"""Agreement with no trusted party: the peers agree on what each of them proposed, and apply the rule.

Phase king alone lets a faulty king choose the value whenever the honest differ. So it runs once for each
member's proposal, all in the same rounds. An honest member tells everybody the same, and a value that all
honest peers start with is the one that they decide.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, cast

from latticework.runtimes.agreement import king
from latticework.runtimes.agreement.terms import Decision, NotAProposal, Terms
from latticework.spec.errors import UsageError

Message = dict[str, Any]  # from members to their proposals, as the sender has them; None if there is none
NOTHING = "nothing"  # to phase king a value like any other, and not silence


class Peer:
    """One member's side, without I/O. Until `finished`: send `message()` to all, then `receive` the round.

    A `proposal` of None takes part without proposing.
    """

    def __init__(
        self,
        name: str,
        members: Iterable[str],
        proposal: Any,
        *,
        f: int,
        choices: Sequence[Any] | None = None,
    ) -> None:
        self._terms = Terms(members, f, choices)
        self._terms.require_member(name)
        self.name, self.round = name, 0
        self._order = sorted(self._terms.members)  # every peer must crown the same kings
        self._stands = {name: king.Stand(NOTHING if proposal is None else self._terms.rank(proposal))}

    @property
    def finished(self) -> bool:
        return self.round > king.rounds(self._terms.f)

    def message(self) -> Message:
        """What to send to every other member in this round, as JSON. Round 0 has only its own proposal."""
        said = {member: king.says(stand, max(self.round - 1, 0)) for member, stand in self._stands.items()}
        return {
            member: None if rank == NOTHING else self._terms.value(cast(float, rank))
            for member, rank in said.items()
            if rank is not None
        }

    def receive(self, messages: Mapping[str, Any]) -> None:
        """Ends the round with what came in time, by sender. What makes no sense is taken as silence."""
        if self.finished:
            raise UsageError("this peer has finished; call `decide()`")
        messages = {**messages, self.name: self.message()}
        read = [self._read(messages.get(sender)) for sender in self._order]
        if self.round == 0:
            told = zip(self._order, read, strict=True)
            self._stands = {member: king.Stand(said.get(member, NOTHING)) for member, said in told}
        else:
            for member, stand in self._stands.items():
                heard = {place: said[member] for place, said in enumerate(read) if member in said}
                self._stands[member] = king.hears(stand, self.round - 1, heard, len(read), self._terms.f)
        self.round += 1

    def decide(self) -> Decision:
        """The same at every honest peer. Raises `TooManyFaults` if more than `f` proposals are missing."""
        if not self.finished:
            raise UsageError(f"this peer has not finished: it is in round {self.round}")
        ranks = {
            name: cast(float, each.value) for name, each in self._stands.items() if each.value != NOTHING
        }
        faulty = dict.fromkeys(self._stands.keys() - ranks, "made no proposal that the group could confirm")
        return self._terms.decide(ranks, faulty)

    def _read(self, message: Any) -> dict[str, Hashable]:
        if not isinstance(message, dict):
            return {}
        said = {member: message[member] for member in self._order if member in message}
        try:
            return {member: NOTHING if v is None else self._terms.rank(v) for member, v in said.items()}
        except NotAProposal:
            return {}
