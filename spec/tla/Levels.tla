----------------------------------------------- MODULE Levels ------------------------------------------------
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
           \/ b.searches /\ ops[op].replica = NULL /\ \E cells \in SUBSET b.cells : Search(op, cells)
           \/ b.bases /\ \E cells \in SUBSET b.cells : Rest(op, cells)
           \/ b.merges /\ \E source \in log : Inherit(op, source)
           \/ \E key \in b.keys : Happen(op, key)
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

--------------------------------------------------------------------------------------------------------------

\* No guard: the last writer wins.
L0Next(b) == Guarded(b, Always, Always, Always)

\* Excludes A1, stale generation.
L1MayCommit(h, op) == ValidateReads(h, op) /\ ValidateSearches(h, op)
L1Next(b) == Guarded(b, L1MayCommit, Always, Always)

\* Also excludes A3, the causal cascade.
L2MayCommit(h, op) == L1MayCommit(h, op) /\ ValidatePreds(h, op)
L2Next(b) == Guarded(b, L2MayCommit, Cascade, Always)

\* Also excludes A6, tool-effect reordering.
L3Next(b) == Guarded(b, L2MayCommit, Cascade, InIssueOrder)

\* Also excludes A2, the phantom tool.
L4MayCommit(h, op) == L2MayCommit(h, op) /\ ValidateTool(h, op)
L4Next(b) == Guarded(b, L4MayCommit, Cascade, InIssueOrder)

L0Spec == BaseInit /\ [][L0Next(Bounds)]_base
L1Spec == BaseInit /\ [][L1Next(Bounds)]_base
L2Spec == BaseInit /\ [][L2Next(Bounds)]_base
L3Spec == BaseInit /\ [][L3Next(Bounds)]_base
L4Spec == BaseInit /\ [][L4Next(Bounds)]_base
==============================================================================================================
