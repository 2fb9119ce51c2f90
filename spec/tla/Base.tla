------------------------------------------------ MODULE Base -------------------------------------------------
(* The base machine, which can do everything wrong. Levels and protocols only remove behaviour from it.
   Beside it in Python, under the same names: models/state.py and models/base. *)
EXTENDS Operations

VARIABLES
    clock,     \* the number of commits
    ops,       \* from id to record, for every operation begun
    open,      \* the ids of those that have not finished
    log,       \* the ids of those that are in the history
    memory,    \* from cell to value, for the cells that have a writer; NULL if that deleted it
    writer,    \* whose value each cell holds
    registry,  \* the tools on offer
    applied    \* how far each replica has caught up

base == <<clock, ops, open, log, memory, writer, registry, applied>>

BaseInit ==
    /\ clock = 0 /\ ops = Empty /\ open = {} /\ log = {}
    /\ memory = Empty /\ writer = Empty /\ registry = {} /\ applied = Empty

History == {ops[op] : op \in log}

\* Everything that the operation has seen is what the memory holds now.
IsCurrent(record) ==
    \A cell \in Watched(record) : Get(record.read_values, cell, NULL) = Get(memory, cell, NULL)

\* For each cell, the last surviving operation of `records` that had written it by that time.
WritersAsOf(records, time) ==
    LET standing == {op \in log : ~records[op].aborted /\ records[op].write_time <= time}
        Wrote(cell) == {op \in standing : cell \in WriteSet(records[op])}
        Last(ids) ==
            CHOOSE op \in ids : \A other \in ids : records[other].write_time <= records[op].write_time
    IN  [cell \in UNION {WriteSet(records[op]) : op \in standing} |-> Last(Wrote(cell))]

ValuesOf(writers) == [cell \in DOMAIN writers |-> ops[writers[cell]].write_values[cell]]

--------------------------------------------------------------------------------------------------------------
(* The life of an operation: begin, read, and then commit or be abandoned; perhaps be retracted later. *)

AfterSeeing(record, cells, values, writers) ==
    [record EXCEPT !.read_values = [cell \in cells |-> Get(values, cell, NULL)] @@ @,
                   !.preds = @ \cup {writers[cell] : cell \in cells \cap DOMAIN writers}]

\* All reads of an operation are as of one time. That time moves up to now if nothing seen has changed.
AfterReading(record, cells) ==
    IF record.replica = NULL /\ IsCurrent(record)
    THEN AfterSeeing([record EXCEPT !.read_time = clock], cells, memory, writer)
    ELSE LET reach == IF record.replica = NULL THEN clock ELSE Get(applied, record.replica, 0)
             writers == WritersAsOf(ops, IF reach < record.read_time THEN reach ELSE record.read_time)
         IN  AfterSeeing(record, cells, ValuesOf(writers), writers)

\* The step changes one operation's record, and nothing else.
Becomes(op, record) ==
    /\ ops' = [ops EXCEPT ![op] = record]
    /\ UNCHANGED <<clock, open, log, memory, writer, registry, applied>>

Begin(op, agent, cells, tool, replica) ==
    /\ op \notin DOMAIN ops
    /\ open' = open \cup {op}
    /\ LET record == [Operation(op, agent, clock) EXCEPT
                         !.planned_tool = tool, !.read_registry = registry, !.replica = replica]
       IN  ops' = op :> AfterReading(record, cells) @@ ops
    /\ UNCHANGED <<clock, log, memory, writer, registry, applied>>

Read(op, cells) ==
    /\ op \in open
    /\ cells /= {} /\ cells \cap ReadSet(ops[op]) = {}
    /\ Becomes(op, AfterReading(ops[op], cells))

\* The record that a commit would add to the history.
Committed(op, writes) ==
    [ops[op] EXCEPT !.write_time = clock + 1, !.write_values = writes @@ @, !.write_registry = registry]

Commit(op, writes) ==
    /\ op \in open
    /\ clock' = clock + 1 /\ open' = open \ {op} /\ log' = log \cup {op}
    /\ ops' = [ops EXCEPT ![op] = Committed(op, writes)]
    /\ memory' = ops'[op].write_values @@ memory
    /\ writer' = [cell \in WriteSet(ops'[op]) |-> op] @@ writer
    /\ UNCHANGED <<registry, applied>>

\* Only an attempt that left an effect behind is in the history, with no reads and no writes.
Abandon(op) ==
    /\ op \in open
    /\ open' = open \ {op}
    /\ LET old == ops[op]
           record == [Operation(op, old.agent, old.read_time) EXCEPT
                         !.io = old.io, !.co = old.co, !.compensated = old.compensated,
                         !.effect_keys = old.effect_keys, !.aborted = TRUE]
       IN  IF old.co = <<>> /\ old.effect_keys = {}
           THEN /\ UNCHANGED <<clock, log>>
                /\ ops' = [ops EXCEPT ![op] = record]
           ELSE /\ clock' = clock + 1 /\ log' = log \cup {op}
                /\ ops' = [ops EXCEPT ![op] = [record EXCEPT !.write_time = clock + 1]]
    /\ UNCHANGED <<memory, writer, registry, applied>>

\* Any set of surviving operations. Cells go back to their latest surviving values.
Retract(ids) ==
    /\ ids /= {} /\ \A op \in ids : op \in log /\ ~ops[op].aborted
    /\ UNCHANGED <<clock, open, log, registry, applied>>
    /\ ops' = [op \in ids |-> [ops[op] EXCEPT !.aborted = TRUE]] @@ ops
    /\ writer' = WritersAsOf(ops', clock)
    /\ memory' = ValuesOf(writer')

--------------------------------------------------------------------------------------------------------------
(* The world outside the memory: tools come and go, and effects land in any order, twice or never. *)

Offer(tools) ==
    /\ tools /= registry
    /\ registry' = tools
    /\ UNCHANGED <<clock, ops, open, log, memory, writer, applied>>

\* Effects are numbered from 0 as they are issued.
Issue(op, effect) ==
    /\ op \in open /\ effect = Len(ops[op].io)
    /\ Becomes(op, [ops[op] EXCEPT !.io = Append(@, effect)])

WasIssued(op, effect) == op \in open \cup log /\ effect \in Items(ops[op].io)

Land(op, effect) ==
    /\ WasIssued(op, effect)
    /\ Becomes(op, [ops[op] EXCEPT !.co = Append(@, effect)])

Compensate(op, effect) ==
    /\ op \in open \cup log
    /\ effect \in Items(ops[op].co) \ Items(ops[op].compensated)
    /\ Becomes(op, [ops[op] EXCEPT !.compensated = Append(@, effect)])

--------------------------------------------------------------------------------------------------------------
(* Two more ways to read the wrong thing: from a replica that lags, and from an uncommitted draft. *)

Sync(replica) ==
    /\ Get(applied, replica, 0) < clock
    /\ applied' = replica :> clock @@ applied
    /\ UNCHANGED <<clock, ops, open, log, memory, writer, registry>>

Draft(op, cell, value) ==
    /\ op \in open /\ cell \notin WriteSet(ops[op])
    /\ Becomes(op, [ops[op] EXCEPT !.write_values = cell :> value @@ @])

Peek(op, source, cell) ==
    /\ op \in open /\ source \in open \ {op}
    /\ ops[op].replica = NULL  \* drafts do not reach replicas
    /\ cell \in WriteSet(ops[source]) \ ReadSet(ops[op])
    /\ Becomes(op, [ops[op] EXCEPT !.read_values = cell :> ops[source].write_values[cell] @@ @,
                                   !.preds = @ \cup {source}])

--------------------------------------------------------------------------------------------------------------
(* What an operation says of its own work: that it lists cells, what its effects rest on, and their keys. *)

\* Only what is there is on record as read, but whoever deleted one of the cells is a predecessor too.
Search(op, cells) ==
    /\ op \in open /\ cells /= {}
    /\ LET seen == AfterReading(ops[op], cells \ Watched(ops[op]))
           kept == {cell \in ReadSet(seen) : cell \in ReadSet(ops[op]) \/ seen.read_values[cell] /= NULL}
       IN  Becomes(op, [seen EXCEPT !.read_values = Only(@, kept), !.searched = @ \cup cells])

\* The merge of a sandbox also depends on an earlier writer of a cell, whose value the sandbox saw.
Inherit(op, source) ==
    /\ op \in open /\ source \in log \ ops[op].preds
    /\ ops[source].write_time <= ops[op].read_time /\ WriteSet(ops[source]) \cap Watched(ops[op]) /= {}
    /\ Becomes(op, [ops[op] EXCEPT !.preds = @ \cup {source}])

Rest(op, cells) ==
    /\ op \in open /\ cells \subseteq ReadSet(ops[op]) /\ cells /= ops[op].basis
    /\ Becomes(op, [ops[op] EXCEPT !.basis = cells])

Happen(op, key) ==
    /\ op \in open
    /\ Becomes(op, [ops[op] EXCEPT !.effect_keys = @ \cup {key}])

--------------------------------------------------------------------------------------------------------------
(* No action above knows of any bound. A machine's Next(b) draws the arguments from bounds b, so that
   one run of TLC can explore it at several. Its Spec takes them from these constants. *)

CONSTANTS
    Agents, Cells, Values, Tools, Replicas,  \* sets of strings; the last two may be empty
    MaxOps, MaxEffects,                      \* how many operations, and effects of each
    Drafts                                   \* whether an uncommitted write can be read

Bounds == [agents |-> Agents, cells |-> Cells, values |-> Values, tools |-> Tools, replicas |-> Replicas,
           ops |-> MaxOps, effects |-> MaxEffects, drafts |-> Drafts, deletes |-> TRUE,
           searches |-> FALSE, bases |-> FALSE, merges |-> FALSE, keys |-> {}]

\* Ids are interchangeable, so they are handed out in order.
NextId(b) == LET begun == Cardinality(DOMAIN ops) IN IF begun < b.ops THEN {begun} ELSE {}
Maybe(choices) == {NULL} \cup choices
Written(b) == IF b.deletes THEN Maybe(b.values) ELSE b.values  \* a write of NULL deletes the cell
Writes(b) == UNION {[cells -> Written(b)] : cells \in SUBSET b.cells}
Effects(b) == 0 .. b.effects - 1

\* An operation is allowed one landing more than it can have effects.
HasRoom(op, b) == Len(ops[op].co) <= b.effects
==============================================================================================================
