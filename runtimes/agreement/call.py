"""`agree`: asks each participant once, and lets a protocol do the agreeing."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from latticework.runtimes.agreement.asking import Calls, Reply, ask
from latticework.runtimes.agreement.coordinator import Coordinator, require_timeout
from latticework.runtimes.agreement.peer import Message, Peer
from latticework.runtimes.agreement.terms import Decision, NotAProposal, Terms, TooManyFaults
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.tokens import new_token
from latticework.runtimes.values import decode, encode
from latticework.runtimes.waiting.modes import Awaiting
from latticework.spec.errors import UsageError
from latticework.spec.immutable import EMPTY

Participants = Mapping[str, Callable[[Any], Any]]
Tamper = Callable[[int, str, Message], Any]  # round, receiver and honest message to what is sent instead

MOST_PEERS = 32  # in one process, where the work grows with the fourth power of their number


async def agree(
    question: Any,
    participants: Participants,
    *,
    f: int,
    choices: Sequence[Any] | None = None,
    timeout: float = 60.0,
    protocol: Literal["coordinator", "phase-king"] = "coordinator",
    runtime: Runtime | None = None,
    topic: str | None = None,
    tamper: Mapping[str, Tamper] = EMPTY,
) -> Decision:
    """Calls each participant with the question, and decides, although up to `f` of them may say anything.

    The value is a number within the honest answers' range. With `choices` it is one that an honest
    participant gave, or None for no agreement. Raises `TooManyFaults` if more than `f` are seen to fail.
    """
    _require_callables(participants, "participants")
    _require_callables(tamper, "tamper")
    require_timeout(timeout)
    terms, text = Terms(participants, f, choices), encode(question)
    calls = {name: partial(participants[name], decode(text)) for name in terms.members}
    if protocol == "coordinator":
        if tamper:
            raise UsageError(
                '`tamper` needs protocol="phase-king": through a coordinator there are no messages'
            )
        if topic is not None and runtime is None:
            raise UsageError("a `topic` needs the `runtime` that is to keep it")
        topic = new_token() if topic is None else topic
        return await _through_coordinator(terms, calls, timeout, runtime or Runtime(), topic, decode(text))
    if protocol != "phase-king":
        raise UsageError(f'`protocol` is "coordinator" or "phase-king", not {protocol!r}')
    if runtime is not None or topic is not None:
        raise UsageError("phase king uses no store, so it takes no `runtime` or `topic`")
    if len(terms.members) > MOST_PEERS:
        raise UsageError(f"`agree` runs phase king for up to {MOST_PEERS} members; use the coordinator")
    for name in tamper:
        terms.require_member(name)
    return await _among_peers(terms, calls, timeout, tamper)


def _judged(terms: Terms, reply: Reply) -> Reply:
    """The reply with a proposal for its value, or else with a fault."""
    try:
        return reply if reply.fault else Reply(terms.value(terms.rank(reply.value)))
    except NotAProposal as error:
        return Reply(fault=f"returned {error}")


async def _through_coordinator(
    terms: Terms, calls: Calls, timeout: float, runtime: Runtime, topic: str, question: Any
) -> Decision:
    convene = partial(Coordinator, f=terms.f, choices=terms.choices, question=question, timeout=timeout)
    coordinator = await Awaiting(runtime).step(partial(convene, runtime, topic, terms.members))

    async def enter(name: str, reply: Reply) -> None:
        reply = _judged(terms, reply)
        if reply.fault:
            await Awaiting(runtime).step(partial(coordinator.forfeit, name, reply.fault))
        else:
            await Awaiting(runtime).step(partial(coordinator.propose, name, reply.value))

    awaited = await Awaiting(runtime).step(coordinator.awaited)
    await ask({name: calls[name] for name in awaited}, timeout, enter)
    decision = await Awaiting(runtime).step(coordinator.decide)
    assert decision is not None, "every member has an entry"
    return decision


async def _among_peers(terms: Terms, calls: Calls, timeout: float, tamper: Mapping[str, Tamper]) -> Decision:
    members, replies = terms.members, await _all_replies(calls, timeout)
    replies = {name: _judged(terms, replies[name]) for name in members}
    faulty = {name: reply.fault for name, reply in replies.items() if reply.fault}
    peers = [Peer(name, members, replies[name].value, f=terms.f, choices=terms.choices) for name in members]
    silent: set[str] = set()  # their `tamper` has failed, and is not waited for again
    while not peers[0].finished and len(faulty) <= terms.f:
        sent = {
            peer.name: dict.fromkeys(members, peer.message()) for peer in peers if peer.name not in silent
        }
        lies = {
            name: partial(_tampered, tamper[name], peers[0].round, sent[name])
            for name in sent
            if name in tamper
        }
        for name, reply in (await _all_replies(lies, timeout)).items():
            if reply.fault:
                silent.add(name)
            if reply.value != sent[name]:
                faulty.setdefault(name, reply.fault or "altered its messages")
            sent[name] = reply.value or {}
        for peer in peers:
            peer.receive({sender: messages.get(peer.name) for sender, messages in sent.items()})
            await asyncio.sleep(0)
    # The peers do not know who tampered. Only the report does, since `agree` carried the messages.
    faulty = {name: faulty[name] for name in members if name in faulty}
    if len(faulty) > terms.f:
        raise TooManyFaults(terms.f, faulty)
    return replace(next(peer for peer in peers if peer.name not in faulty).decide(), faulty=faulty)


async def _all_replies(calls: Calls, timeout: float) -> dict[str, Reply]:
    replies = {}

    async def keep(name: str, reply: Reply) -> None:
        replies[name] = reply

    await ask(calls, timeout, keep)
    return replies


def _tampered(tamper: Tamper, round: int, honest: Mapping[str, Message]) -> dict[str, Any]:
    """Through JSON both ways, as over a network, so that no object is shared with a liar."""
    return {to: decode(encode(tamper(round, to, decode(encode(message))))) for to, message in honest.items()}


def _require_callables(given: Any, what: str) -> None:
    if not isinstance(given, Mapping):
        raise UsageError(f"`{what}` is a dict from names to callables, not a {type(given).__name__}")
    for name, each in given.items():
        if not callable(each):
            raise UsageError(f"`{what}` has a {type(each).__name__} for {name!r:.60}, which cannot be called")
