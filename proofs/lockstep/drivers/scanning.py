"""The real lines of prefixes, against the machines in which a prefix is just the cells that it covers."""

from latticework.models.machine import Step
from latticework.models.remedies.irrevocable import Irrevocable
from latticework.models.remedies.queue import Queue
from latticework.proofs.lockstep.drivers.irrevocable import IrrevocableDriver
from latticework.proofs.lockstep.drivers.protocols import cells_of, has_gone_stale, prefix_of
from latticework.proofs.lockstep.drivers.queue import QueueDriver
from latticework.runtimes.core import overlaps
from latticework.runtimes.engine.leases import CLAIMS
from latticework.runtimes.records import Claim
from latticework.spec.immutable import Map, replace
from latticework.spec.sorts import Cell, OpId


class ScanningDriver(IrrevocableDriver):
    def __init__(self, url: str | None) -> None:
        super().__init__(url)
        self.covered: set[Cell] = set()

    def can_try(self, step: Step, guard: str) -> bool:
        return guard == "can_take_them" or super().can_try(step, guard)

    def scan(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.covered |= cells
        self.txs[op].scan(prefix_of(cells))

    def abstract(self) -> Irrevocable:
        state, store = super().abstract(), self.runtime.store
        claims = dict(store.scan(CLAIMS, kind=Claim))
        held = {
            op: frozenset(
                cell for line in claims[self.txs[op].token].cells for cell in cells_of(line, self.covered)
            )
            for op in state.held
        }
        reads = {
            op: state.reads[op] | set(tx._searches.as_listed(self.covered)) for op, tx in self.txs.items()
        }
        stale = frozenset(op for op in state.running if has_gone_stale(self.txs[op], self.covered))
        return replace(state, reads=Map(reads), held=Map(held), stale=stale)


class PrefixQueueDriver(QueueDriver):
    """Two cells are asked for as one prefix. So is one cell, by every other operation."""

    def __init__(self, url: str | None) -> None:
        super().__init__(url)
        self.covered: set[Cell] = set()
        self.runtime.enqueue("agent", [overlaps.line_of("other/")]).release()  # from here on, all get tickets

    def enqueue(self, op: OpId, cells: frozenset[Cell]) -> None:
        self.covered |= cells
        as_prefix = len(cells) > 1 or int(op) % 2
        super().enqueue(op, frozenset({overlaps.line_of(prefix_of(cells))}) if as_prefix else cells)

    def abstract(self) -> Queue:
        state = super().abstract()
        claims = dict(self.runtime.store.scan(CLAIMS, kind=Claim))
        ranks = {
            op: {
                cell: overlaps.rank(claim, line)
                for line in claim.cells
                for cell in cells_of(line, self.covered)
            }
            for op in state.cells
            for claim in [claims[self.places[op].token]]
        }
        ahead = {
            op: frozenset(
                other
                for other, its in ranks.items()
                if any(its[cell] < own[cell] for cell in own.keys() & its)
            )
            for op, own in ranks.items()
        }
        return replace(state, cells=Map({op: frozenset(ranks[op]) for op in ranks}), ahead=Map(ahead))
