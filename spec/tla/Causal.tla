------------------------------------------ MODULE Causal -------------------------------------------
(* Ssi, and a retraction that takes along exactly what depends on it. Refines L2.
   Beside it in Python: models/protocols/causal.py. *)
EXTENDS Tracking

Ssi == INSTANCE Ssi

\* No predecessor has been retracted.
PredsStand(op) == \A pred \in ops[op].preds : ~ops[pred].aborted

\* No surviving dependent is left behind.
TakesAllDependents(ids) == \A op \in log \ ids : ~ops[op].aborted => ops[op].preds \cap ids = {}

\* Besides the operation named, only its dependents are retracted.
TakesOnlyDependents(ids) == Cardinality({op \in ids : ops[op].preds \cap ids = {}}) <= 1

OnCommit(op, writes) == PredsStand(op) /\ Ssi!OnCommit(op, writes)
OnRetract(ids) == TakesAllDependents(ids) /\ TakesOnlyDependents(ids) /\ Retract(ids) /\ MarkStale

NextWithin(b) == Protocol(b, OnBegin, Ssi!OnRead, OnCommit, OnAbandon, OnRetract, OnLand, stale)

vars == <<base, stale>>
Init == TrackingInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
