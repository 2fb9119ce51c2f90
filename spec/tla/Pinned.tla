----------------------------------------------- MODULE Pinned ------------------------------------------------
(* Sequenced, and a check at commit of the tool that was planned. Refines L4.
   Beside it in Python: models/protocols/pinned.py. *)
EXTENDS Sequenced

\* The planned tool is still on offer, with the same signature.
PinHolds(op) == ops[op].planned_tool \in Maybe(registry)

PinnedCommit(op, writes) == PinHolds(op) /\ SequencedCommit(op, writes)

PinnedNext(b) ==
    \/ Protocol(b, SequencedBegin, SequencedLook, PinnedCommit, SequencedAbandon, SequencedRetract,
                SequencedLand, <<stale, tried>>)
    \/ \E op \in open, effect \in Effects(b) : Fail(op, effect)

PinnedSpec == SequencedInit /\ [][PinnedNext(Bounds)]_<<base, stale, tried>>
==============================================================================================================
