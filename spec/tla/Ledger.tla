----------------------------------------------- MODULE Ledger ------------------------------------------------
(* The mechanism of L5: a ledger of the operations whose effects rest on something that has changed since.
   It refuses nothing. Beside it in Python: models/ledger.py. *)
EXTENDS Levels

VARIABLE ledger  \* the ids of the flagged operations

LedgerInit == BaseInit /\ ledger = {}

\* A later commit has left another value in a cell of its basis.
IsSuperseded(record) ==
    \E cell \in record.basis \cap DOMAIN writer :
        ops[writer[cell]].write_time > record.write_time /\ memory[cell] /= record.read_values[cell]

Due == {op.id : op \in {each \in Surviving(History) : IsOut(each) /\ IsSuperseded(each)}}

\* Part of every step, so that the one which supersedes a basis, or releases on a stale one, also flags.
Flag == ledger' = ledger \cup Due'

Flagged(h) == {[op EXCEPT !.flagged = op.id \in ledger] : op \in h}

\* Also excludes A7, the superseded basis.
L5Next(b) == L4Next(b) /\ Flag

L5Spec == LedgerInit /\ [][L5Next([Bounds EXCEPT !.bases = TRUE])]_<<base, ledger>>
==============================================================================================================
