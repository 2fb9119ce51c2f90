"""Plausible bugs in the real runtimes. Each takes the place of one function while an obligation runs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from latticework.runtimes import log
from latticework.runtimes.core import causality, cells, lines, merging, pins, turns, validation
from latticework.runtimes.errors import Finished, StaleRead, ToolChanged
from latticework.runtimes.leases import Lease
from latticework.runtimes.records import Claim, Entry, Version, Versions
from latticework.runtimes.stores.base import Store
from latticework.runtimes.transaction import Transaction
from latticework.spec.immutable import replace


@dataclass(frozen=True)
class Mutant:
    name: str
    bug: str
    subject: str  # the machine whose refinement must catch it
    owner: object
    function: str
    replacement: Callable[..., Any]
    first: int  # the search to begin with, which saves time and changes no verdict


MUTANTS: list[Mutant] = []


def _mutant(
    subject: str, owner: object, function: str, first: int = 0
) -> Callable[[Callable[..., Any]], None]:
    def declare(replacement: Callable[..., Any]) -> None:
        name = replacement.__name__.replace("_", "-")
        MUTANTS.append(Mutant(name, replacement.__doc__ or "", subject, owner, function, replacement, first))

    return declare


_refuse_commit, _refuse_pin, _fetch = validation.refuse_commit, pins.refuse, Transaction._fetch


@_mutant("ssi", validation, "refuse_commit")
def skips_written_cells(
    rules: Any, reads: Versions, writes: Collection[str], now: Versions
) -> StaleRead | None:
    """a cell that is both read and written is not validated"""
    return _refuse_commit(rules, {cell: reads[cell] for cell in reads if cell not in writes}, writes, now)


@_mutant("ssi", validation, "changed")
def validates_by_value(reads: Versions, current: Versions) -> str | None:
    """validation compares values, so a change from x to y and back passes"""
    return validation.differing(reads, current)


@_mutant("ssi", validation, "refuse_commit")
def trusts_readers(rules: Any, reads: Versions, writes: Collection[str], now: Versions) -> StaleRead | None:
    """an operation that writes nothing is not validated"""
    return _refuse_commit(rules, reads, writes, now) if writes else None


@_mutant("ssi", cells, "assigned")
def counts_every_write(old: Version, value: str, writer: int, agent: str, restored: bool) -> Version:
    """writing the value that is already there makes its readers stale"""
    return Version(value, writer, old.changes + 1, agent, restored, old.line)


@_mutant("causal", log, "retract")
def restores_nothing(store: Store, taken: list[Entry]) -> None:
    """a retraction flips flags and leaves the values"""
    for entry in taken:
        store.amend(replace(entry, aborted=True))


@_mutant("causal", Transaction, "_require_open")
def commits_after_abort(tx: Transaction) -> None:
    """an abandoned transaction can still commit"""
    if tx.status == "committed":
        raise Finished


@_mutant("causal", Transaction, "_require_open")
def commits_twice(tx: Transaction) -> None:
    """a committed transaction can commit again"""
    if tx.status == "abandoned":
        raise Finished


@_mutant("causal", causality, "cascade", first=1)
def cascades_one_level(root: Entry, later: Iterable[Entry]) -> list[Entry]:
    """a retraction takes direct dependents, but not theirs"""
    return [root, *(entry for entry in later if not entry.aborted and root.id in entry.preds)]


@_mutant("causal", causality, "refuse_commit", first=1)
def ignores_retracted_preds(reads: Versions, current: Versions, entry: Any) -> None:
    """predecessors are not checked, since a retraction usually changes the value anyway"""


@_mutant("locking", Transaction, "_fetch")
def unlocks_after_reading(tx: Transaction, unread: Collection[str]) -> None:
    """a lock is released after the read, not at the commit"""
    _fetch(tx, unread)
    if tx._lease:
        tx._lease.release()
        tx._lease = None


@_mutant("locking", Lease, "require")
def outlives_its_lease(lease: Lease) -> Claim:
    """a holder whose lease has run out carries on"""
    return Claim(lease.agent, 0, ())


@_mutant("sequenced", turns, "turn", first=2)
def releases_when_ready(position: int, tried: int, busy: bool) -> turns.Turn:
    """effects are released as they become ready"""
    return "now"


@_mutant("pinned", pins, "refuse", first=3)
def pins_only_the_name(planned: Sequence[str], registry: Collection[str]) -> ToolChanged | None:
    """the planned tool's name is pinned, but not its signature"""
    return _refuse_pin([pins.name_of(tool) for tool in planned], [pins.name_of(tool) for tool in registry])


@_mutant("queue", lines, "joined")
def jumps_the_queue(line: lines.Line, token: str) -> lines.Line:
    """a newcomer goes right behind the holder, ahead of those who wait"""
    return line if token in line else (*line[:1], token, *line[1:])


@_mutant("sandbox", merging, "merged")
def merges_by_overwriting(base: Versions, ours: Mapping[str, str], theirs: Versions, reducers: Any) -> Any:
    """a merge writes the sandbox's values over whatever is there"""
    return ours
