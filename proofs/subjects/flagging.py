"""The runtime of L5. proofs/matrix adds what is claimed of it as a row."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from latticework.models.protocols import flagging
from latticework.proofs.lockstep.drivers.flagging import FlaggingDriver
from latticework.proofs.model import Code, Edit, Model, Mutant, in_code
from latticework.proofs.plan import bounds
from latticework.proofs.scope import Scope
from latticework.proofs.subjects.protocols import IN_TURN
from latticework.proofs.subjects.rows import about
from latticework.proofs.tlc.twins import on_base
from latticework.runtimes.core import flagging as core
from latticework.runtimes.engine.flags import Flag, Flags
from latticework.runtimes.records import Entry
from latticework.spec.immutable import replace as changed
from latticework.spec.sorts import Cell, OpId

MACHINE = flagging.FLAGGING.machine
_on_commit = Flags.on_commit


def _only_the_first(op: OpId) -> bool:
    return op == 0


def _only_the_first_reads(op: OpId, cells: frozenset[Cell]) -> bool:
    return bool(cells) == (op == 0)


BOOK_THEN_MOVE = Scope(
    bounds(ops=2, effects=1, bases=1, deletes=1, at_once=1),
    without=("read", "abandon", "fail"),
    limits=(*IN_TURN.limits, ("begin", _only_the_first_reads), ("issue", _only_the_first)),
)


@in_code(core, "superseded")
def flags_every_write(relied_on: Iterable[str], written: str) -> list[str]:
    """writing the value that an effect rests on raises a flag"""
    return list(relied_on)


@in_code(core, "default_basis")
def rests_on_what_it_wrote(reads: Iterable[str], writes: Collection[str]) -> tuple[str, ...]:
    """the default basis has the cells that the operation wrote too"""
    return tuple(reads)


@in_code(Flags, "on_commit")
def watches_without_an_effect(flags: Flags, entry: Entry, *others: Any) -> list[Flag]:
    """an effect that was issued and never landed is flagged"""
    return _on_commit(flags, changed(entry, co=entry.io), *others)


@in_code(Flags, "on_retract")
def watches_the_retracted(flags: Flags, taken: list[Entry]) -> list[Flag]:
    """an operation is still flagged after it has been retracted"""
    return []


@in_code(Flags, "_put_up")
def only_tells(flags: Flags, flag: Flag) -> None:
    """a flag is told to the listeners, and not kept"""


FLAGGING = Model(
    MACHINE,
    about=about("flagging"),
    tla=on_base("Flagging", "FlaggingInit", "FlaggingNext"),
    code=Code(
        FlaggingDriver,
        sampled=bounds(
            agents=2, cells=2, values=2, ops=7, tools=1, effects=1, deletes=1, searches=1, bases=1
        ),
        explored=(BOOK_THEN_MOVE, Scope(bounds(ops=2, effects=1, bases=1), deep_only=True)),
        name="L5",
    ),
    mutants=[
        flags_every_write,
        rests_on_what_it_wrote,
        watches_without_an_effect,
        watches_the_retracted,
        only_tells,
        Mutant(
            "flags-nothing",
            "a commit that supersedes a basis flags nothing",
            replace(
                MACHINE,
                actions=tuple(
                    replace(
                        each, then=tuple(step for step in each.then if step is not flagging.flag_superseded)
                    )
                    for each in MACHINE.actions
                ),
            ),
            "prevents/flagging/A7/z3-bmc",
            bounds(ops=2, effects=1, bases=1, steps=7),
        ),
        Mutant(
            "tla-flags-nothing",
            "a commit in the TLA+ leaves the ledger as it is",
            Edit("Flagging", r"/\ FlagSuperseded(writes)", r"/\ UNCHANGED ledger"),
            "prevents/flagging/A7/tlc",
            deep_only=True,
        ),
    ],
)
