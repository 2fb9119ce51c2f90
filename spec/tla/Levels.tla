------------------------------------------ MODULE Levels -------------------------------------------
(* A level is the base machine with a condition on each of three actions.
   Beside it in Python: models/levels.py. *)
EXTENDS Base, Guards

Always(known, asked) == TRUE

Guarded(b, MayCommit(_, _), MayRetract(_, _), MayLand(_, _)) ==
    \/ \E op \in NextId(b), agent \in b.agents, cells \in SUBSET b.cells :
           \E tool \in Maybe(b.tools), replica \in Maybe(b.replicas) : Begin(op, agent, cells, tool, replica)
    \/ \E op \in open :
           \/ \E writes \in Writes(b) : Commit(op, writes) /\ MayCommit(History, Committed(op, writes))
           \/ \E cells \in SUBSET b.cells : Read(op, cells)
           \/ Abandon(op)
    \/ \E ids \in SUBSET log : Retract(ids) /\ MayRetract(History, ids)
    \/ \E tools \in SUBSET b.tools : Offer(tools)
    \/ \E effect \in Effects(b), op \in DOMAIN ops :
           \/ Issue(op, effect)
           \/ HasRoom(op, b) /\ Land(op, effect) /\ MayLand(ops[op], effect)
           \/ Compensate(op, effect)
    \/ \E replica \in b.replicas : Sync(replica)
    \/ b.drafts /\ \E op \in open, cell \in b.cells :
           \/ \E value \in b.values : Draft(op, cell, value)
           \/ \E source \in open : Peek(op, source, cell)
====================================================================================================
