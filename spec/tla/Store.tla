------------------------------------------------ MODULE Store ------------------------------------------------
(* What every protocol does: it reads committed values from one store. There are no replicas, drafts or
   compensations, and an effect lands only while its operation is open.
   Beside it in Python: STORE in models/protocols/unguarded.py. *)
EXTENDS Base

\* Only a tool on offer can be planned.
StoreBegin(op, agent, cells, tool) == tool \in Maybe(registry) /\ Begin(op, agent, cells, tool, NULL)

\* The two ways to look at cells: by name, or by listing what there is among them.
Look(op, cells, lists) == IF lists THEN Search(op, cells) ELSE Read(op, cells)
Ways(b, cells) == {FALSE, b.searches /\ (Cardinality(b.cells) <= 2 \/ Cardinality(cells) = 1)}

\* What was named as a basis stays one.
StoreRest(b, op) == b.bases /\ \E cells \in SUBSET b.cells : ops[op].basis \subseteq cells /\ Rest(op, cells)

\* No operation has made the effect with that key happen.
IsUnused(key) == \A op \in DOMAIN ops : key \notin ops[op].effect_keys

\* Only the operation named is retracted.
RetractOne(ids) == Cardinality(ids) = 1 /\ Retract(ids)

\* The next-state relation of a protocol, given its own version of each action, and its own variables.
Protocol(b, OnBegin(_, _, _, _), OnLook(_, _, _), OnCommit(_, _), OnAbandon(_), OnRetract(_), OnLand(_, _),
         own) ==
    \/ \E op \in NextId(b), agent \in b.agents, cells \in SUBSET b.cells, tool \in Maybe(b.tools) :
           OnBegin(op, agent, cells, tool)
    \/ \E op \in open :
           \/ \E writes \in Writes(b) : OnCommit(op, writes)
           \/ \E cells \in SUBSET b.cells : \E lists \in Ways(b, cells) : OnLook(op, cells, lists)
           \/ StoreRest(b, op) /\ UNCHANGED own
           \/ b.merges /\ \E source \in log : Inherit(op, source) /\ UNCHANGED own
           \/ OnAbandon(op)
           \/ \E key \in b.keys : IsUnused(key) /\ Happen(op, key) /\ UNCHANGED own
           \/ \E effect \in Effects(b) :
                  \/ Issue(op, effect) /\ UNCHANGED own
                  \/ HasRoom(op, b) /\ OnLand(op, effect)
    \/ \E ids \in SUBSET log : OnRetract(ids)
    \/ \E tools \in SUBSET b.tools : Offer(tools) /\ UNCHANGED own
==============================================================================================================
