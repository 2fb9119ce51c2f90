"""For tests of `gated`: a world that tools act on."""

import time

from postgres import shared_server

from latticework import Runtime


class Refused(Exception):
    pass


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


class World:
    """`faults[name]` scripts the next calls of that name: "refuse", "lose" (once applied) or a callable."""

    def __init__(self, url=None, **options):
        self.url, self.clock = url, Clock()
        self.runtime = Runtime("gated", url, **{"backoff": 0, "tries": 3, "clock": self.clock, **options})
        self.log, self.keys, self.faults = [], [], {}
        self.declare_on(self.runtime)

    def declare_on(self, runtime):
        options = {"refusals": Refused, "resources": ["{what}"]}
        runtime.declare("mail", self._tool("mail"), "irreversible", **options)
        runtime.declare("pay", self._tool("pay", True), "irreversible", deduplicates=True, **options)
        runtime.declare("charge", self._tool("charge"), "pivot", **options)
        book, cancel = self._tool("book", True), self._tool("cancel", True)
        runtime.declare("book", book, "reversible", undo=cancel, deduplicates=True, **options)
        runtime.declare("lock", self._tool("lock"), "reversible", undo=self._tool("unlock", True), **options)
        runtime.declare("save", self._tool("save"), "bufferable", undo=self._tool("erase", True), **options)
        return runtime

    def _tool(self, name, deduplicates=False):
        applied = set()

        def tool(what, idempotency_key):
            self.keys.append(idempotency_key)
            fault = self.faults[name].pop(0) if self.faults.get(name) else None
            if fault == "refuse":
                raise Refused(f"no {what}")
            if callable(fault):
                fault()
            if not (deduplicates and idempotency_key in applied):
                applied.add(idempotency_key)
                self.log.append(f"{name} {what}")
            if fault == "lose":
                raise TimeoutError("no answer")
            return f"{what} #1"

        return tool

    def run(self, *calls, then=None, **options):
        """One operation that makes calls such as "book hotel". Returns its transaction."""

        def work(tx):
            for call in calls:
                tx.call(*call.split())
            if then:
                then(tx)
            return tx

        return self.runtime.run("agent", work, **options)

    def begin(self, *calls):
        tx = self.runtime.begin("agent")
        for call in calls:
            tx.call(*call.split())
        return tx

    def unfinished(self):
        return [(effect.name, effect.state) for effect in self.runtime.unfinished_effects()]

    def outlast_leases(self):
        self.clock.now += self.runtime.lease + 1


def give_up(tx):
    raise ValueError("the agent gives up")


def new_url(store, folder):
    if store == "postgresql":
        return shared_server().new_database()
    return f"sqlite:///{folder}/agents.db" if store == "sqlite" else None


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
