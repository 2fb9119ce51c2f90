"""Leases with fencing tokens.

A client may pause for longer than its lease, and then write as if it still held it. So each lease comes with
a higher token than the last, and the storage refuses a token lower than one that it has seen.
"""

from typing import NewType

from lease_service import LeaseService, Storage

from latticework import Action, Driver, Machine, Map, Model, Record, replace

Client = NewType("Client", str)
Token = NewType("Token", int)


class State(Record):
    holder: Client | None = None  # whose lease has not run out
    issued: Token = 0  # the last token that was given out
    tokens: Map[Client, Token] = Map()  # what each client believes that it holds
    highest: Token = 0  # the highest token that the storage has seen
    # Only the claim needs these two, and no token goes into them.
    overtaken: frozenset[Client] = frozenset()  # a later holder has written
    clobbered: bool = False  # an overtaken client has just written


def acquire(s: State, client: Client) -> State:
    """{client} takes the lease."""
    token = s.issued + 1
    return replace(
        s, holder=client, issued=token, tokens=s.tokens | {client: token}, overtaken=s.overtaken - {client}
    )


def expire(s: State) -> State:
    """The lease runs out, and its holder is not told."""
    return replace(s, holder=None)


def write(s: State, client: Client) -> State:
    """{client} writes to the storage."""
    others = frozenset(s.tokens) - {client} if s.holder == client else frozenset()
    return replace(
        s, highest=s.tokens[client], overtaken=s.overtaken | others, clobbered=client in s.overtaken
    )


def is_free(s: State) -> bool:
    """Nobody holds the lease."""
    return s.holder is None


def has_a_token(s: State, client: Client) -> bool:
    """The client has had the lease."""
    return client in s.tokens


def is_not_fenced_off(s: State, client: Client) -> bool:
    """The storage has seen no higher token."""
    return s.tokens[client] >= s.highest


def nothing_is_clobbered(s: State) -> bool:
    """Once the holder has written, no client with an older lease writes."""
    return not s.clobbered


def lease_changes_hands(s: State) -> bool:
    """A second client takes the lease and writes."""
    return bool(s.overtaken)


class RealLease(Driver):
    assumed = (has_a_token,)

    def __init__(self) -> None:
        self.now = 0
        self.service, self.storage = LeaseService(seconds=30, clock=lambda: self.now), Storage()
        self.tokens = {}

    def acquire(self, client: Client) -> bool:
        if (token := self.service.acquire(client)) is not None:
            self.tokens[client] = token
        return token is not None

    def expire(self) -> None:
        self.now += 30

    def write(self, client: Client) -> bool:
        return self.storage.write(self.tokens[client], f"from {client}")

    def abstract(self) -> dict:
        return {"holder": self.service.holder(), "tokens": self.tokens, "highest": self.storage.highest}


LEASE = Machine(
    "lease",
    State(),
    [Action(acquire, [is_free]), Action(expire), Action(write, [has_a_token, is_not_fenced_off])],
)
MODEL = Model(
    LEASE,
    invariants=[nothing_is_clobbered],
    goals=[lease_changes_hands],
    driver=RealLease,
    assumes="No client makes up a token, and neither the service nor the storage forgets its highest.",
)
