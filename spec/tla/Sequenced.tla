----------------------------------------- MODULE Sequenced -----------------------------------------
(* Causal, and a turn that passes from each effect to the next, whatever order they become ready in.
   Refines L3. Beside it in Python: models/protocols/sequenced.py. *)
EXTENDS Store

VARIABLES
    stale,  \* as in Tracking
    tried   \* for each open operation, the last effect to have had its turn

Causal == INSTANCE Causal

\* The effect is the next in issue order, or a retry of the last one tried.
HasItsTurn(op, effect) == LET last == Get(tried, op, -1) IN effect \in {last, last + 1}

TakeTurn(op, effect) == tried' = op :> effect @@ tried
ForgetTurn(op) == tried' = Only(tried, DOMAIN tried \ {op})

OnBegin(op, agent, cells, tool) == Causal!OnBegin(op, agent, cells, tool) /\ UNCHANGED tried
OnRead(op, cells) == Causal!Ssi!OnRead(op, cells) /\ UNCHANGED tried
OnCommit(op, writes) == Causal!OnCommit(op, writes) /\ ForgetTurn(op)
OnAbandon(op) == Causal!OnAbandon(op) /\ ForgetTurn(op)
OnRetract(ids) == Causal!OnRetract(ids) /\ UNCHANGED tried
OnLand(op, effect) == HasItsTurn(op, effect) /\ Causal!OnLand(op, effect) /\ TakeTurn(op, effect)

\* The effect fails without reaching the world.
Fail(op, effect) ==
    /\ WasIssued(op, effect) /\ HasItsTurn(op, effect)
    /\ TakeTurn(op, effect) /\ UNCHANGED <<base, stale>>

NextWithin(b) ==
    \/ Protocol(b, OnBegin, OnRead, OnCommit, OnAbandon, OnRetract, OnLand, <<stale, tried>>)
    \/ \E op \in open, effect \in Effects(b) : Fail(op, effect)

vars == <<base, stale, tried>>
Init == Causal!Init /\ tried = Empty
Spec == Init /\ [][NextWithin(Bounds)]_vars
====================================================================================================
