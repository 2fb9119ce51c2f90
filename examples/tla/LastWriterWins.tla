------------------------------ MODULE LastWriterWins ------------------------------
(* Agents read a shared note, think, and write it back. Nothing stops one from writing over another.
   The log has the field names of a trace, so `latticework tlc` can draw a counterexample. *)
EXTENDS Naturals, Sequences

CONSTANTS Agents, NULL
VARIABLES note, seen, log

Init == note = NULL /\ seen = [agent \in Agents |-> NULL] /\ log = <<>>

Read(agent) ==
    /\ seen[agent] = NULL
    /\ seen' = [seen EXCEPT ![agent] = [value |-> note, time |-> Len(log)]]
    /\ UNCHANGED <<note, log>>

Commit(agent) ==
    /\ seen[agent] /= NULL /\ Len(log) < 3
    /\ note' = Len(log) + 1
    /\ seen' = [seen EXCEPT ![agent] = NULL]
    /\ log' = Append(log, [agent |-> agent,
                           read_time |-> seen[agent].time, read_values |-> [note |-> seen[agent].value],
                           write_time |-> Len(log) + 1, write_values |-> [note |-> note']])

Spec == Init /\ [][\E agent \in Agents : Read(agent) \/ Commit(agent)]_<<note, seen, log>>

\* Each commit read what the one before it wrote.
NothingIsLost == \A k \in 2 .. Len(log) : log[k].read_values = log[k - 1].write_values
===================================================================================
