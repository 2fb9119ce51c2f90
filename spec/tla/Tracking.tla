---------------------------------------------- MODULE Tracking -----------------------------------------------
(* Optimistic validation: an operation goes stale when a cell that it has read, or searched for, changes.
   Stale is for good, so a change from x to y and back is caught. Each protocol says what it may still do.
   Beside it in Python: TRACKING in models/protocols/validation.py. *)
EXTENDS Store

VARIABLE stale  \* the open operations that have gone stale

IsFresh(op) == op \notin stale

MarkStale ==
    LET Changed(cell) == Get(memory', cell, NULL) /= Get(memory, cell, NULL)
    IN  stale' = {op \in open' : op \in stale \/ \E cell \in Watched(ops[op]) : Changed(cell)}

TrackingBegin(op, agent, cells, tool) == StoreBegin(op, agent, cells, tool) /\ UNCHANGED stale
TrackingAbandon(op) == Abandon(op) /\ MarkStale
TrackingLand(op, effect) == Land(op, effect) /\ UNCHANGED stale

TrackingInit == BaseInit /\ stale = {}
==============================================================================================================
