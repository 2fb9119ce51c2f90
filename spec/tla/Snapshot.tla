---------------------------------------------- MODULE Snapshot -----------------------------------------------
(* Validates the reads, but only of an operation that writes. Refines L0, and admits A1.
   Beside it in Python: models/protocols/validation.py. *)
EXTENDS Tracking

IsFreshOrReadOnly(op, writes) == DOMAIN writes /= {} => IsFresh(op)

SnapshotLook(op, cells, lists) == Look(op, cells, lists) /\ UNCHANGED stale
SnapshotCommit(op, writes) == IsFreshOrReadOnly(op, writes) /\ Commit(op, writes) /\ MarkStale
SnapshotRetract(ids) == RetractOne(ids) /\ MarkStale

SnapshotNext(b) ==
    Protocol(b, TrackingBegin, SnapshotLook, SnapshotCommit, TrackingAbandon, SnapshotRetract,
             TrackingLand, stale)

SnapshotSpec == TrackingInit /\ [][SnapshotNext(Bounds)]_<<base, stale>>
==============================================================================================================
