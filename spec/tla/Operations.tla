--------------------------------------------- MODULE Operations ----------------------------------------------
(* The operation record, and the words in which anomalies and guards speak of it.
   A history is a set of these records: their write_time gives the order.
   Beside it in Python: spec/operation.py and spec/relations.py. *)
EXTENDS Integers, Sequences, FiniteSets, TLC

NULL == "NULL"  \* an unwritten cell, no tool, no replica
Empty == <<>>   \* the function on no keys

\* A map is a function on just the keys that it has. In `new @@ old` the left side wins.
Get(map, key, default) == IF key \in DOMAIN map THEN map[key] ELSE default
Only(map, keys) == [key \in keys |-> map[key]]
Items(sequence) == {sequence[k] : k \in DOMAIN sequence}
Count(sequence, item) == Cardinality({k \in DOMAIN sequence : sequence[k] = item})
Sum(map) ==
    LET total[keys \in SUBSET DOMAIN map] ==
            IF keys = {} THEN 0 ELSE LET key == CHOOSE key \in keys : TRUE IN map[key] + total[keys \ {key}]
    IN  total[DOMAIN map]

Operation(id, agent, time) ==
    [id |-> id, agent |-> agent,
     read_time |-> time, write_time |-> 0,          \* 0 until it is in the history
     read_values |-> Empty, write_values |-> Empty, \* from cell to value
     planned_tool |-> NULL,
     read_registry |-> {}, write_registry |-> {},   \* the tools on offer at the read, and at the commit
     io |-> <<>>, co |-> <<>>,                      \* effects as issued, and as they reached the world
     compensated |-> <<>>,
     aborted |-> FALSE,
     preds |-> {},                                  \* ids of the operations whose writes it saw
     replica |-> NULL,
     searched |-> {},                               \* the cells that it listed, there or not
     effect_keys |-> {},                            \* what it made happen, in the user's terms
     basis |-> {},                                  \* the cells on which its effects rest
     flagged |-> FALSE]

ReadSet(op) == DOMAIN op.read_values
WriteSet(op) == DOMAIN op.write_values
Surviving(h) == {op \in h : ~op.aborted}

\* The cells that it has read, and those that it searched for in vain.
Watched(op) == ReadSet(op) \cup op.searched

\* One of its effects has reached the world, and has not been undone.
IsOut(op) == Items(op.co) \ Items(op.compensated) /= {}

\* j committed after i read, and before i committed.
Inside(j, i) == i.read_time < j.write_time /\ j.write_time < i.write_time

\* The cells that i read and j wrote, with different values.
Missed(i, j) == {cell \in ReadSet(i) \cap WriteSet(j) : i.read_values[cell] /= j.write_values[cell]}
==============================================================================================================
