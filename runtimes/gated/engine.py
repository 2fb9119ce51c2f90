"""What all transactions of one `gated` runtime share, besides what those of any runtime do."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from latticework.runtimes.core import pins
from latticework.runtimes.engine.draft import Draft
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.keying import Key, Refusals
from latticework.runtimes.engine.retrying import require_count
from latticework.runtimes.gated.ledger import Kind, Ledger
from latticework.runtimes.gated.outbox import Outbox
from latticework.runtimes.gated.tools import Resources, Tool, require_sound
from latticework.runtimes.tokens import is_from_this_process
from latticework.runtimes.values import distinct_names
from latticework.spec.errors import UsageError


class GatedEngine(Engine):
    def __init__(
        self, level: str = "gated", url: str | None = None, *, tries: int = 5, **options: Any
    ) -> None:
        if level != "gated":
            raise UsageError(f"a GatedRuntime is `gated`; for `{level}`, use Runtime")
        require_count("tries", tries)
        super().__init__(level, url, **options)
        self.tries = tries
        self.outbox = Outbox(self.store, self.clock)
        self._declared: dict[str, Tool] = {}
        self.working: set[str] = set()  # the names of the workers that are making calls
        self.ledgered: WeakValueDictionary[str, Draft] = WeakValueDictionary()  # transactions, by token

    def declare(
        self,
        name: str,
        function: Callable[..., Any],
        kind: Kind,
        *,
        undo: Callable[..., Any] | None = None,
        resources: Resources = (),
        deduplicates: bool = False,
        refusals: Refusals = (),
        signature: Any = None,
        key: Key | None = None,
    ) -> str:
        """Offers a tool, says how its effects are to be handled, and returns its `name@signature`.

        `deduplicates`: the receiver applies a key once, so a call whose outcome is unknown can be repeated.
        `refusals`: the errors which mean that a call did nothing. After any other, it may have.
        `key`: such as "refund/{order}". The effect happens once for each key, unless it is undone.
        """
        touched = resources if callable(resources) else distinct_names(resources, "resource")
        tool = Tool(name, function, kind, undo, touched, deduplicates, refusals)
        require_sound(tool)
        with self.store.atomic():  # so that no thread sees it on offer and undeclared
            pinned = self.tools.offer(name, function, signature=signature, key=key)
            self._declared[pinned] = tool
        return pinned

    def tool(self, pinned: str) -> Tool:
        function = self.tools.function(pinned)
        declared = self._declared.get(pinned)
        if declared and declared.function is function:
            return declared
        keying = self.tools.keying(pinned)
        return Tool(pins.name_of(pinned), function, refusals=keying.refusals if keying else ())

    def is_at_work(self, ledger: Ledger) -> bool:
        """Its owner is in this runtime, and may only be slow."""
        if not is_from_this_process(ledger.owner):  # a fork copies both sets
            return False
        tx = self.ledgered.get(ledger.token)
        return ledger.owner in self.working or (ledger.phase == "open" and bool(tx and tx.status == "open"))

    def waits_for(self, token: str) -> list[str]:
        ledger = self.outbox.load(token)
        earlier = self.outbox.frontiers.ahead(ledger) if ledger and ledger.phase == "open" else None
        return [*super().waits_for(token), *(earlier[1:] if earlier else ())]
