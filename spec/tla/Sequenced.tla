---------------------------------------------- MODULE Sequenced ----------------------------------------------
(* Causal, and a turn that passes from each effect to the next, whatever order they become ready in.
   Refines L3. Beside it in Python: models/protocols/sequenced.py. *)
EXTENDS Causal

VARIABLE tried  \* for each open operation, the last effect to have had its turn

\* The effect is the next in issue order, or a retry of the last one tried.
HasItsTurn(op, effect) == LET last == Get(tried, op, -1) IN effect \in {last, last + 1}

TakeTurn(op, effect) == tried' = op :> effect @@ tried
ForgetTurn(op) == tried' = Only(tried, DOMAIN tried \ {op})

SequencedBegin(op, agent, cells, tool) == TrackingBegin(op, agent, cells, tool) /\ UNCHANGED tried
SequencedLook(op, cells, lists) == SsiLook(op, cells, lists) /\ UNCHANGED tried
SequencedCommit(op, writes) == CausalCommit(op, writes) /\ ForgetTurn(op)
SequencedAbandon(op) == TrackingAbandon(op) /\ ForgetTurn(op)
SequencedRetract(ids) == CausalRetract(ids) /\ UNCHANGED tried
SequencedLand(op, effect) == HasItsTurn(op, effect) /\ TrackingLand(op, effect) /\ TakeTurn(op, effect)

\* The effect fails without reaching the world.
Fail(op, effect) ==
    /\ WasIssued(op, effect) /\ HasItsTurn(op, effect)
    /\ TakeTurn(op, effect) /\ UNCHANGED <<base, stale>>

SequencedNext(b) ==
    \/ Protocol(b, SequencedBegin, SequencedLook, SequencedCommit, SequencedAbandon, SequencedRetract,
                SequencedLand, <<stale, tried>>)
    \/ \E op \in open, effect \in Effects(b) : Fail(op, effect)

SequencedInit == TrackingInit /\ tried = Empty
SequencedSpec == SequencedInit /\ [][SequencedNext(Bounds)]_<<base, stale, tried>>
==============================================================================================================
