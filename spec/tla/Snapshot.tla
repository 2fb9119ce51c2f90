----------------------------------------- MODULE Snapshot ------------------------------------------
(* Validates the reads, but only of an operation that writes. Refines L0, and admits A1.
   Beside it in Python: models/protocols/validation.py. *)
EXTENDS Tracking

IsFreshOrReadOnly(op, writes) == DOMAIN writes /= {} => IsFresh(op)

OnRead(op, cells) == Read(op, cells) /\ UNCHANGED stale
OnCommit(op, writes) == IsFreshOrReadOnly(op, writes) /\ Commit(op, writes) /\ MarkStale
OnRetract(ids) == RetractOne(ids) /\ MarkStale

NextWithin(b) == Protocol(b, OnBegin, OnRead, OnCommit, OnAbandon, OnRetract, OnLand, stale)

vars == <<base, stale>>
Init == TrackingInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
