-------------------------------------------- MODULE Ssi --------------------------------------------
(* Validates the reads at every commit. Refines L1.
   Beside it in Python: models/protocols/validation.py. *)
EXTENDS Tracking

\* A stale operation can never commit, so its next read is refused, which saves the rest of its work.
OnRead(op, cells) == IsFresh(op) /\ Read(op, cells) /\ UNCHANGED stale
OnCommit(op, writes) == IsFresh(op) /\ Commit(op, writes) /\ MarkStale
OnRetract(ids) == RetractOne(ids) /\ MarkStale

NextWithin(b) == Protocol(b, OnBegin, OnRead, OnCommit, OnAbandon, OnRetract, OnLand, stale)

vars == <<base, stale>>
Init == TrackingInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
