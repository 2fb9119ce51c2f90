-------------------------------------------- MODULE L4 ---------------------------------------------
(* Also excludes A2, the phantom tool: the planned tool is validated at the commit. *)
EXTENDS Levels

MayCommit(h, op) == ValidateReads(h, op) /\ ValidatePreds(h, op) /\ ValidateTool(h, op)

NextWithin(b) == Guarded(b, MayCommit, Cascade, InIssueOrder)

vars == base
Init == BaseInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
