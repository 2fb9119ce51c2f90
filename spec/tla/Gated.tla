------------------------------------------------ MODULE Gated ------------------------------------------------
(* Pinned, and effects that follow their operation's outcome. Refines L4. Here an effect lands or is undone in
   one step; Outbox.tla has the calls, crashes and frontiers.
   Beside it in Python: models/protocols/gated.py. *)
EXTENDS Causal

VARIABLES
    undoable,  \* for each operation, the effects that have a compensation
    recalled   \* the operations whose retraction has begun

gate == <<undoable, recalled>>

Undoable(op) == Get(undoable, op, {})
Standing(op) == Items(ops[op].co) \ Items(ops[op].compensated)

\* The operation is not aborted, and has not begun to be.
GoesForward(op) == ~ops[op].aborted /\ ops[op].compensated = <<>> /\ op \notin recalled

GatedCommit(op, writes) ==
    /\ ops[op].planned_tool \in Maybe(registry)
    /\ GoesForward(op) /\ ops[op].preds \cap recalled = {}
    /\ CausalCommit(op, writes) /\ UNCHANGED gate

\* An abort or a retraction goes on record only once every effect has been undone.
GatedAbandon(op) == Standing(op) = {} /\ TrackingAbandon(op) /\ UNCHANGED gate
GatedRetract(ids) ==
    /\ \A op \in ids : Standing(op) = {}
    /\ CausalRetract(ids) /\ recalled' = recalled \ ids /\ UNCHANGED undoable

\* The next effect will be of a reversible tool.
Declare(op, effect) ==
    /\ op \in open /\ effect = Len(ops[op].io) /\ GoesForward(op)
    /\ undoable' = op :> (Undoable(op) \cup {effect}) @@ undoable
    /\ UNCHANGED <<base, stale, recalled>>

GatedIssue(op, effect) == GoesForward(op) /\ Issue(op, effect) /\ UNCHANGED <<stale, gate>>

\* Once, in order, and before the commit only if it and all earlier effects can be undone.
GatedLand(op, effect) ==
    /\ GoesForward(op) /\ \A landed \in Items(ops[op].co) : landed < effect
    /\ op \in log \/ (0 .. effect) \subseteq Undoable(op)
    /\ TrackingLand(op, effect) /\ UNCHANGED gate

\* Last first, and not for an operation that stands.
GatedCompensate(op, effect) ==
    /\ op \in open \cup recalled /\ effect \in Undoable(op)
    /\ \A other \in Standing(op) : other <= effect
    /\ Compensate(op, effect) /\ UNCHANGED <<stale, gate>>

\* A retraction begins, unless one of the operations has released an irreversible effect.
Recall(ids) ==
    /\ ids /= {} /\ TakesAllDependents(ids) /\ TakesOnlyDependents(ids)
    /\ \A op \in ids : ~ops[op].aborted /\ Items(ops[op].co) \subseteq Undoable(op)
    /\ recalled' = recalled \cup ids /\ UNCHANGED <<base, stale, undoable>>

GatedNext(b) ==
    \/ \E op \in NextId(b), agent \in b.agents, cells \in SUBSET b.cells, tool \in Maybe(b.tools) :
           TrackingBegin(op, agent, cells, tool) /\ UNCHANGED gate
    \/ \E op \in open :
           \/ \E writes \in Writes(b) : GatedCommit(op, writes)
           \/ \E cells \in SUBSET b.cells :
                  \E lists \in Ways(b, cells) : SsiLook(op, cells, lists) /\ UNCHANGED gate
           \/ b.merges /\ \E source \in log : Inherit(op, source) /\ UNCHANGED <<stale, gate>>
           \/ StoreRest(b, op) /\ UNCHANGED <<stale, gate>>
           \/ GatedAbandon(op)
           \/ \E key \in b.keys : IsUnused(key) /\ Happen(op, key) /\ UNCHANGED <<stale, gate>>
    \/ \E op \in open \cup log, effect \in Effects(b) :
           \/ Declare(op, effect) \/ GatedIssue(op, effect)
           \/ GatedLand(op, effect) \/ GatedCompensate(op, effect)
    \/ \E ids \in SUBSET log : Recall(ids) \/ GatedRetract(ids)
    \/ \E tools \in SUBSET b.tools : Offer(tools) /\ UNCHANGED <<stale, gate>>

GatedInit == TrackingInit /\ undoable = Empty /\ recalled = {}
GatedSpec == GatedInit /\ [][GatedNext(Bounds)]_<<base, stale, gate>>
==============================================================================================================
