-------------------------------------------- MODULE L3 ---------------------------------------------
(* Also excludes A6, tool-effect reordering: effects are released in the order of issue. *)
EXTENDS Levels

MayCommit(h, op) == ValidateReads(h, op) /\ ValidatePreds(h, op)

NextWithin(b) == Guarded(b, MayCommit, Cascade, InIssueOrder)

vars == base
Init == BaseInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
