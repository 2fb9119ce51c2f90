-------------------------------------------- MODULE L0 ---------------------------------------------
(* No guard: the last writer wins. *)
EXTENDS Levels

NextWithin(b) == Guarded(b, Always, Always, Always)

vars == base
Init == BaseInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
