----------------------------------------- MODULE Unguarded -----------------------------------------
(* Nothing is checked: the last writer wins. Refines L0.
   Beside it in Python: models/protocols/unguarded.py. *)
EXTENDS Store

NextWithin(b) == Protocol(b, StoreBegin, Read, Commit, Abandon, RetractOne, Land, <<>>)

vars == base
Init == BaseInit
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
