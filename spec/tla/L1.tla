-------------------------------------------- MODULE L1 ---------------------------------------------
(* Excludes A1, stale generation: reads are validated at the commit. *)
EXTENDS Levels

NextWithin(b) == Guarded(b, ValidateReads, Always, Always)

vars == base
Init == BaseInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
