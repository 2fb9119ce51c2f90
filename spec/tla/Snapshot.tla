---------------------------------------------- MODULE Snapshot -----------------------------------------------
(* Validates the reads, but only of an operation that writes. Refines L0, and admits A1.
   Beside it in Python: models/protocols/validation.py. *)
EXTENDS Tracking

IsFreshOrReadOnly(op, writes) == DOMAIN writes /= {} => IsFresh(op)

SnapshotRead(op, cells) == Read(op, cells) /\ UNCHANGED stale
SnapshotCommit(op, writes) == IsFreshOrReadOnly(op, writes) /\ Commit(op, writes) /\ MarkStale
SnapshotRetract(ids) == RetractOne(ids) /\ MarkStale

SnapshotNext(b) ==
    Protocol(b, TrackingBegin, SnapshotRead, SnapshotCommit, TrackingAbandon, SnapshotRetract,
             TrackingLand, stale)

SnapshotSpec == TrackingInit /\ [][SnapshotNext(Bounds)]_<<base, stale>>
==============================================================================================================
