"""Plausible bugs in the real runtimes. Each takes the place of one function while an obligation runs.

The models in proofs/subjects say which of them they must catch.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from latticework.proofs.model import in_code
from latticework.runtimes.core import causality, cells, lines, merging, pins, turns, validation
from latticework.runtimes.core.searches import Searches
from latticework.runtimes.engine import log
from latticework.runtimes.engine.leases import Lease
from latticework.runtimes.engine.transaction import Transaction
from latticework.runtimes.errors import Finished, StaleRead, ToolChanged
from latticework.runtimes.gated import core
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.runtimes.gated.transaction import GatedTransaction
from latticework.runtimes.records import Claim, Entry, Head, Version, Versions
from latticework.runtimes.replicated import Replicated
from latticework.runtimes.stores.base import Store
from latticework.runtimes.stores.sql import SqlStore
from latticework.spec.immutable import replace

_put_cell = SqlStore.put_cell
_refuse_commit, _refuse_pin, _fetch = validation.refuse_commit, pins.refuse, Transaction._fetch
_after_success, _after_failure = core.after_success, core.after_failure


@in_code(validation, "refuse_commit")
def skips_written_cells(
    rules: Any, reads: Versions, writes: Collection[str], now: Versions
) -> StaleRead | None:
    """a cell that is both read and written is not validated"""
    return _refuse_commit(rules, {cell: reads[cell] for cell in reads if cell not in writes}, writes, now)


@in_code(validation, "changed")
def validates_by_value(reads: Versions, current: Versions) -> str | None:
    """validation compares values, so a change from x to y and back passes"""
    return validation.differing(reads, current)


@in_code(validation, "refuse_commit")
def trusts_readers(rules: Any, reads: Versions, writes: Collection[str], now: Versions) -> StaleRead | None:
    """an operation that writes nothing is not validated"""
    return _refuse_commit(rules, reads, writes, now) if writes else None


@in_code(Searches, "seen")
def validates_only_what_it_found(searches: Searches, reads: Versions, current: Iterable[str]) -> Versions:
    """a scan is validated as a read of the cells that it found, so a new cell passes"""
    return reads


@in_code(Searches, "since_listed")
def forgets_the_scan_at_a_read(searches: Searches, versions: Versions) -> Versions:
    """a cell that has appeared since a scan counts as fresh once it is read"""
    return versions


@in_code(Searches, "with_prefix")
def ignores_deletes(searches: Searches, prefix: str, listed: Versions) -> Searches:
    """a scan keeps nothing of the cells that were deleted, so it does not depend on their deleters"""
    return Searches((*searches.prefixes, prefix))


@in_code(Transaction, "_list")
def locks_no_prefix(tx: Transaction, prefix: str) -> None:
    """a scan takes no lock"""
    tx._read_at, listed = tx._see_under(prefix)
    tx._add_listing(prefix, listed)


@in_code(cells, "assigned")
def counts_every_write(old: Version, value: str, writer: int, agent: str, restored: bool) -> Version:
    """writing the value that is already there makes its readers stale"""
    return Version(value, writer, old.changes + 1, agent, restored, old.line)


@in_code(log, "retract")
def restores_nothing(store: Store, taken: list[Entry]) -> None:
    """a retraction flips flags and leaves the values"""
    for entry in taken:
        store.amend(replace(entry, aborted=True))


@in_code(Transaction, "_require_open")
def commits_after_abort(tx: Transaction) -> None:
    """an abandoned transaction can still commit"""
    if tx.status == "committed":
        raise Finished


@in_code(Transaction, "_require_open")
def commits_twice(tx: Transaction) -> None:
    """a committed transaction can commit again"""
    if tx.status == "abandoned":
        raise Finished


@in_code(causality, "cascade")
def cascades_one_level(root: Entry, later: Iterable[Entry]) -> list[Entry]:
    """a retraction takes direct dependents, but not theirs"""
    return [root, *(entry for entry in later if not entry.aborted and root.id in entry.preds)]


@in_code(causality, "refuse_commit")
def ignores_retracted_preds(reads: Versions, current: Versions, entry: Any) -> None:
    """predecessors are not checked, since a retraction usually changes the value anyway"""


@in_code(Transaction, "_fetch")
def unlocks_after_reading(tx: Transaction, unread: Collection[str]) -> None:
    """a lock is released after the read, not at the commit"""
    _fetch(tx, unread)
    if tx._lease:
        tx._lease.release()
        tx._lease = None


@in_code(Lease, "require")
def outlives_its_lease(lease: Lease) -> Claim:
    """a holder whose lease has run out carries on"""
    return Claim(lease.agent, 0, ())


@in_code(turns, "turn")
def releases_when_ready(position: int, tried: int, busy: bool) -> turns.Turn:
    """effects are released as they become ready"""
    return "now"


@in_code(pins, "refuse")
def pins_only_the_name(planned: Sequence[str], registry: Collection[str]) -> ToolChanged | None:
    """the planned tool's name is pinned, but not its signature"""
    return _refuse_pin([pins.name_of(tool) for tool in planned], [pins.name_of(tool) for tool in registry])


@in_code(lines, "joined")
def jumps_the_queue(line: lines.Line, token: str) -> lines.Line:
    """a newcomer goes right behind the holder, ahead of those who wait"""
    return line if token in line else (*line[:1], token, *line[1:])


@in_code(Transaction, "_to_write")
def reduces_without_the_lock(tx: Transaction) -> list[str]:
    """a contribution goes into a cell that another operation holds"""
    return list(tx._writes)


@in_code(Transaction, "_may_be_stale")
def trusts_its_last_read(tx: Transaction, head: Head) -> bool:
    """a commit is validated only if the store has changed since the last read, not since the beginning"""
    return head != tx._read_at


@in_code(causality, "cascade")
def cascades_by_the_latest_pred(root: Entry, later: Iterable[Entry]) -> list[Entry]:
    """a retraction follows only each operation's latest predecessor"""
    taken = {root.id: root}
    for entry in later:
        if not entry.aborted and max(entry.preds, default=0) in taken:
            taken[entry.id] = entry
    return list(taken.values())


@in_code(pins, "refuse")
def pins_only_the_first(planned: Sequence[str], registry: Collection[str]) -> ToolChanged | None:
    """of several planned tools, only the first is pinned"""
    return _refuse_pin(planned[:1], registry)


@in_code(SqlStore, "put_cell")
def upsert_drops_a_column(store: SqlStore, cell: str, version: Version) -> None:
    """writing a cell that is there already leaves who changed it as it was"""
    _put_cell(store, cell, replace(version, agent=store.look([cell])[1][cell].agent or version.agent))


@in_code(merging, "merged")
def merges_by_overwriting(base: Versions, ours: Mapping[str, str], theirs: Versions, reducers: Any) -> Any:
    """a merge writes the sandbox's values over whatever is there"""
    return ours


@in_code(Replicated, "_known_to")
def answers_locally(memory: Replicated, replica: str) -> int:
    """a replica answers reads that belong to the primary"""
    return memory._applied[replica]


@in_code(GatedTransaction, "_require_unsealed")
def no_seal(tx: GatedTransaction) -> None:
    """an effect can be added after the seal"""


@in_code(core, "earliest_ahead")
def no_frontier(*_: Any) -> None:
    """a commit does not wait for earlier epochs"""


@in_code(core, "may_go")
def release_before_commit(*_: Any) -> bool:
    """an irreversible effect is sent at once"""
    return True


@in_code(core, "after_success")
def forgets_key(ledger: Ledger, item: Item, move: core.Move, result: str | None) -> Ledger:
    """an effect that was undone counts as never sent"""
    if move == "undo":
        return core.changed(ledger, item, status="held")
    return _after_success(ledger, item, move, result)


@in_code(core, "after_failure")
def swallows_undo_error(ledger: Ledger, item: Item, error: str, never_arrived: bool) -> Ledger:
    """a compensation that fails is taken for done"""
    if item.status == "done":
        return core.changed(ledger, item, status="undone")
    return _after_failure(ledger, item, error, never_arrived)


@in_code(core, "may_repeat")
def repeats_in_doubt(item: Item) -> bool:
    """any effect in doubt is sent again"""
    return True
