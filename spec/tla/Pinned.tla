------------------------------------------ MODULE Pinned -------------------------------------------
(* Sequenced, and a check at commit of the tool that was planned. Refines L4.
   Beside it in Python: models/protocols/pinned.py. *)
EXTENDS Store

VARIABLES stale, tried  \* as in Sequenced

S == INSTANCE Sequenced

\* The planned tool is still on offer, with the same signature.
PinHolds(op) == ops[op].planned_tool \in Maybe(registry)

OnCommit(op, writes) == PinHolds(op) /\ S!OnCommit(op, writes)

NextWithin(b) ==
    \/ Protocol(b, S!OnBegin, S!OnRead, OnCommit, S!OnAbandon, S!OnRetract, S!OnLand, <<stale, tried>>)
    \/ \E op \in open, effect \in Effects(b) : S!Fail(op, effect)

vars == S!vars
Init == S!Init
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
