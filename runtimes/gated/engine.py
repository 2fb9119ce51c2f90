"""What all transactions of one `gated` runtime share, besides what those of any runtime do."""

from collections.abc import Callable
from typing import Any

from latticework.runtimes.core import pins
from latticework.runtimes.engine.engine import Engine
from latticework.runtimes.engine.keying import Refusals
from latticework.runtimes.engine.retrying import require_count
from latticework.runtimes.gated.ledger import Kind
from latticework.runtimes.gated.outbox import Outbox
from latticework.runtimes.gated.tools import Resources, Tool, require_sound, resource_names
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
    ) -> str:
        """Offers a tool, says how its effects are to be handled, and returns its `name@signature`.

        `deduplicates`: the receiver applies a key once, so a call whose outcome is unknown can be repeated.
        `refusals`: the errors which mean that a call did nothing. After any other, it may have.
        """
        touched = resources if callable(resources) else resource_names(resources)
        tool = Tool(name, function, kind, undo, touched, deduplicates, refusals)
        require_sound(tool)
        with self.store.atomic():  # so that no thread sees it on offer and undeclared
            pinned = self.tools.offer(name, function, signature=signature)
            self._declared[pinned] = tool
        return pinned

    def tool(self, pinned: str) -> Tool:
        function = self.tools.function(pinned)
        declared = self._declared.get(pinned)
        return (
            declared if declared and declared.function is function else Tool(pins.name_of(pinned), function)
        )

    def waits_for(self, token: str) -> list[str]:
        ledger = self.outbox.load(token)
        earlier = self.outbox.frontiers.ahead(ledger) if ledger and ledger.phase == "open" else None
        return [*super().waits_for(token), *(earlier[1:] if earlier else ())]
