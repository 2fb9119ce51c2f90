---------------------------------------------- MODULE Flagging -----------------------------------------------
(* Pinned, and a commit that flags each operation whose basis it writes another value to. Refines L5.
   Beside it in Python: models/protocols/flagging.py. *)
EXTENDS Pinned, Ledger

Rests(record) == ~record.aborted /\ IsOut(record)
Supersedes(writes, record) ==
    \E cell \in record.basis \cap DOMAIN writes : writes[cell] /= record.read_values[cell]
FlagSuperseded(writes) == ledger' = ledger \cup {op \in log : Rests(ops[op]) /\ Supersedes(writes, ops[op])}

FlaggingBegin(op, agent, cells, tool) == SequencedBegin(op, agent, cells, tool) /\ UNCHANGED ledger
FlaggingLook(op, cells, lists) == SequencedLook(op, cells, lists) /\ UNCHANGED ledger
FlaggingCommit(op, writes) == PinnedCommit(op, writes) /\ FlagSuperseded(writes)
FlaggingAbandon(op) == SequencedAbandon(op) /\ UNCHANGED ledger
FlaggingRetract(ids) == SequencedRetract(ids) /\ UNCHANGED ledger
FlaggingLand(op, effect) == SequencedLand(op, effect) /\ UNCHANGED ledger

FlaggingNext(b) ==
    \/ Protocol(b, FlaggingBegin, FlaggingLook, FlaggingCommit, FlaggingAbandon, FlaggingRetract,
                FlaggingLand, <<stale, tried, ledger>>)
    \/ \E op \in open, effect \in Effects(b) : Fail(op, effect) /\ UNCHANGED ledger

FlaggingInit == SequencedInit /\ ledger = {}
FlaggingSpec ==
    FlaggingInit /\ [][FlaggingNext([Bounds EXCEPT !.bases = TRUE])]_<<base, stale, tried, ledger>>
==============================================================================================================
