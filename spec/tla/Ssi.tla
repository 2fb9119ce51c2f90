------------------------------------------------- MODULE Ssi -------------------------------------------------
(* Validates the reads at every commit. Refines L1.
   Beside it in Python: models/protocols/validation.py. *)
EXTENDS Tracking

\* A stale operation can never commit, so its next read is refused, which saves the rest of its work.
SsiRead(op, cells) == IsFresh(op) /\ Read(op, cells) /\ UNCHANGED stale
SsiCommit(op, writes) == IsFresh(op) /\ Commit(op, writes) /\ MarkStale
SsiRetract(ids) == RetractOne(ids) /\ MarkStale

SsiNext(b) ==
    Protocol(b, TrackingBegin, SsiRead, SsiCommit, TrackingAbandon, SsiRetract, TrackingLand, stale)

SsiSpec == TrackingInit /\ [][SsiNext(Bounds)]_<<base, stale>>
==============================================================================================================
