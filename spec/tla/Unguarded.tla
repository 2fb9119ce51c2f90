---------------------------------------------- MODULE Unguarded ----------------------------------------------
(* Nothing is checked: the last writer wins. Refines L0.
   Beside it in Python: models/protocols/unguarded.py. *)
EXTENDS Store

UnguardedNext(b) == Protocol(b, StoreBegin, Look, Commit, Abandon, RetractOne, Land, <<>>)

UnguardedSpec == BaseInit /\ [][UnguardedNext(Bounds)]_base
==============================================================================================================
