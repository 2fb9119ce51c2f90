----------------------------------------------- MODULE Causal ------------------------------------------------
(* Ssi, and a retraction that takes along exactly what depends on it. Refines L2.
   Beside it in Python: models/protocols/causal.py. *)
EXTENDS Ssi

\* No predecessor has been retracted.
PredsStand(op) == \A pred \in ops[op].preds : ~ops[pred].aborted

\* No surviving dependent is left behind.
TakesAllDependents(ids) == \A op \in log \ ids : ~ops[op].aborted => ops[op].preds \cap ids = {}

\* Besides the operation named, only its dependents are retracted.
TakesOnlyDependents(ids) == Cardinality({op \in ids : ops[op].preds \cap ids = {}}) <= 1

CausalCommit(op, writes) == PredsStand(op) /\ SsiCommit(op, writes)
CausalRetract(ids) == TakesAllDependents(ids) /\ TakesOnlyDependents(ids) /\ Retract(ids) /\ MarkStale

CausalNext(b) ==
    Protocol(b, TrackingBegin, SsiLook, CausalCommit, TrackingAbandon, CausalRetract, TrackingLand, stale)

CausalSpec == TrackingInit /\ [][CausalNext(Bounds)]_<<base, stale>>
==============================================================================================================
