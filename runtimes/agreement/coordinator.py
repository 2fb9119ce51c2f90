"""Agreement through a store that everybody trusts. Each step is one ordinary operation on a `Runtime`."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from latticework.runtimes.agreement.terms import Decision, Terms, TooManyFaults
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.values import NULL, decode, encode, require_name, same
from latticework.spec.errors import UsageError

T = TypeVar("T")

FORMAT = 1  # of the cells
AGENT = "coordinator"


class Coordinator:
    """One topic of agreement. Any number of processes may open it on the same terms, and act on it.

    The first to do so sets the deadline, `timeout` seconds ahead by the runtime's clock.
    """

    def __init__(
        self,
        runtime: Runtime,
        topic: str,
        members: Iterable[str],
        *,
        f: int,
        choices: Sequence[Any] | None = None,
        question: Any = None,
        timeout: float = 60.0,
    ) -> None:
        require_name(topic, "a topic")
        require_timeout(timeout)
        if "/" in topic:
            raise UsageError(
                f"a topic cannot hold a slash, which would mix it up with another: {topic!r:.60}"
            )
        if not runtime.mechanisms.guards_reads:
            raise UsageError(f"agreement needs a runtime of L1 or above, and `{runtime.name}` is L0")
        self._terms, self._runtime = Terms(members, f, choices), runtime
        self._decision = f"agreement/{topic}/decision"
        self._entries = {member: f"agreement/{topic}/entry/{member}" for member in self._terms.members}
        for cell in self._entries.values():
            require_name(cell, "the cell for a member's entry")
        asked = {
            "format": FORMAT,
            "question": decode(encode(question)),
            "members": sorted(self._terms.members),
            "f": f,
            "choices": self._terms.choices,
        }
        self._deadline = self._run(AGENT, lambda tx: self._convene(tx, topic, asked, timeout))

    def propose(self, member: str, value: Any) -> bool:
        """Enters the proposal. False if the member already has an entry, or the topic is decided."""
        return self._enter(member, {"value": self._terms.value(self._terms.rank(value))})

    def forfeit(self, member: str, reason: str) -> bool:
        """Enters, in place of a proposal, why there is none. Then nobody need wait for it."""
        return self._enter(member, {"fault": str(reason)})

    def awaited(self) -> list[str]:
        """The members whose proposals could still count."""
        now = self._runtime.store.look([self._decision, *self._entries.values()])[1]
        if now[self._decision].value != NULL:
            return []
        return [member for member, cell in self._entries.items() if now[cell].value == NULL]

    def decide(self) -> Decision | None:
        """The one decision, or None while entries are missing and the deadline is ahead.

        Raises `TooManyFaults` if that was the end of it, which is as final as a decision.
        """
        stored = self._run(AGENT, self._decide)
        if stored is None:
            return None
        if stored["failed"]:
            raise TooManyFaults(self._terms.f, stored["faulty"])
        return Decision(stored["value"], stored["proposals"], stored["faulty"])

    def _convene(self, tx: Transaction, topic: str, asked: dict[str, Any], timeout: float) -> float:
        cell = f"agreement/{topic}/terms"
        if (stored := tx.read(cell)) is None:
            tx.write(cell, stored := asked | {"deadline": self._runtime.clock() + timeout})
        else:
            tx.abandon()
        for name, value in asked.items():
            if not isinstance(stored, dict) or not same(encode(stored.get(name)), encode(value)):
                raise UsageError(f"the topic {topic!r} exists and differs in `{name}`; use a new topic")
        return float(stored["deadline"])

    def _enter(self, member: str, entry: dict[str, Any]) -> bool:
        self._terms.require_member(member)

        def work(tx: Transaction) -> bool:
            # Reading the decision is what makes an entry conflict with one that is committed meanwhile.
            if any(tx.read_many([self._decision, self._entries[member]]).values()):
                tx.abandon()
                return False
            tx.write(self._entries[member], entry)
            return True

        return self._run(member, work)

    def _decide(self, tx: Transaction) -> Any:
        cells = tx.read_many([self._decision, *self._entries.values()])
        entries = {member: cells[cell] for member, cell in self._entries.items()}
        if cells[self._decision] or (None in entries.values() and self._runtime.clock() < self._deadline):
            tx.abandon()  # or polling would fill the history
            return cells[self._decision]
        entries = {member: entry or {"fault": "missed the deadline"} for member, entry in entries.items()}
        ranks = {
            member: self._terms.rank(each["value"]) for member, each in entries.items() if "value" in each
        }
        faulty = {member: each["fault"] for member, each in entries.items() if "fault" in each}
        try:
            tx.write(self._decision, {"failed": False, **vars(self._terms.decide(ranks, faulty))})
        except TooManyFaults:
            tx.write(self._decision, {"failed": True, "value": None, "faulty": faulty})
        return tx.read(self._decision)

    def _run(self, agent: str, work: Callable[[Transaction], T]) -> T:
        # Each cell is written once, which bounds how often an operation can go stale. The rest is for locks.
        return self._runtime.run(agent, work, attempts=len(self._entries) + 10)


def require_timeout(timeout: float) -> None:
    if not isinstance(timeout, int | float) or not 0 < timeout <= threading.TIMEOUT_MAX:
        raise UsageError(f"`timeout` is a finite number of seconds above 0, not {timeout!r}")
