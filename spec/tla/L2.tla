-------------------------------------------- MODULE L2 ---------------------------------------------
(* Also excludes A3, the causal cascade: predecessors are validated, and dependents are retracted too. *)
EXTENDS Levels

MayCommit(h, op) == ValidateReads(h, op) /\ ValidatePreds(h, op)

NextWithin(b) == Guarded(b, MayCommit, Cascade, Always)

vars == base
Init == BaseInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
