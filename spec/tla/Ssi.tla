------------------------------------------------- MODULE Ssi -------------------------------------------------
(* Validates the reads at every commit. Refines L1.
   Beside it in Python: models/protocols/validation.py. *)
EXTENDS Tracking

\* A stale operation can never commit, so its next read is refused, which saves the rest of its work.
SsiLook(op, cells, lists) == IsFresh(op) /\ Look(op, cells, lists) /\ UNCHANGED stale
SsiCommit(op, writes) == IsFresh(op) /\ Commit(op, writes) /\ MarkStale
SsiRetract(ids) == RetractOne(ids) /\ MarkStale

SsiNext(b) ==
    Protocol(b, TrackingBegin, SsiLook, SsiCommit, TrackingAbandon, SsiRetract, TrackingLand, stale)

SsiSpec == TrackingInit /\ [][SsiNext(Bounds)]_<<base, stale>>
==============================================================================================================
