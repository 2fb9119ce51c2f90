----------------------------------------------- MODULE Locking -----------------------------------------------
(* Locks with leases: a cell is locked from its read to the commit, and a writer needs the lock too.
   Refines L1. Beside it in Python: models/protocols/locking.py. *)
EXTENDS Store

VARIABLES
    holder,  \* from each locked cell to the operation that holds it
    expired  \* the open operations whose lease has run out

locks == <<holder, expired>>

AreFree(op, cells) == \A cell \in cells \cap DOMAIN holder : holder[cell] = op
HasItsLease(op) == op \notin expired
HoldsALock(op) == \E cell \in DOMAIN holder : holder[cell] = op

Acquire(op, cells) == holder' = [cell \in cells |-> op] @@ holder /\ UNCHANGED expired
Unlock(op) == holder' = Only(holder, {cell \in DOMAIN holder : holder[cell] /= op})
Release(op) == Unlock(op) /\ expired' = expired \ {op}

LockingBegin(op, agent, cells, tool) ==
    /\ AreFree(op, cells)
    /\ StoreBegin(op, agent, cells, tool) /\ Acquire(op, cells)

LockingLook(op, cells, lists) ==
    /\ HasItsLease(op) /\ AreFree(op, cells)
    /\ IsCurrent(ops[op])  \* a retraction takes no locks, so it may have changed what was read
    /\ Look(op, cells, lists) /\ Acquire(op, cells)

LockingCommit(op, writes) ==
    /\ HasItsLease(op) /\ AreFree(op, DOMAIN writes)
    /\ Commit(op, writes) /\ Release(op)

LockingAbandon(op) == Abandon(op) /\ Release(op)
LockingRetract(ids) == RetractOne(ids) /\ UNCHANGED locks
LockingLand(op, effect) == Land(op, effect) /\ UNCHANGED locks

\* The lease runs out, and the operation's locks are free again.
Expire(op) ==
    /\ HoldsALock(op)
    /\ Unlock(op) /\ expired' = expired \cup {op}
    /\ UNCHANGED base

LockingNext(b) ==
    \/ Protocol(b, LockingBegin, LockingLook, LockingCommit, LockingAbandon, LockingRetract, LockingLand,
                locks)
    \/ \E op \in open : Expire(op)

LockingInit == BaseInit /\ holder = Empty /\ expired = {}
LockingSpec == LockingInit /\ [][LockingNext(Bounds)]_<<base, locks>>
==============================================================================================================
