---------------------------------------------- MODULE FreeForm -----------------------------------------------
(* Agents that are simply told to agree. In each round they vote on stopping, and then revise their values
   as they like. Beside it in Python: models/agreement/free_form.py. *)
EXTENDS Naturals, FiniteSets, TLC

CONSTANTS N, F, Values

VARIABLES
    value,       \* of each honest agent
    voted,       \* in this round
    had_agreed,  \* at the last vote
    stopped      \* their values are their decisions

vars == <<value, voted, had_agreed, stopped>>

Talking == DOMAIN value \ stopped
Liars == N - Cardinality(DOMAIN value)
Agree == \A a, b \in Talking : value[a] = value[b]

Init == value = <<>> /\ voted = FALSE /\ had_agreed = FALSE /\ stopped = {}

Start ==
    /\ DOMAIN value = {}
    /\ \E honest \in SUBSET (1..N) : Cardinality(honest) >= N - F /\ value' \in [honest -> Values]
    /\ UNCHANGED <<voted, had_agreed, stopped>>

\* An agent stops when it hears more than two thirds vote for that. The faulty tell only some.
Vote(stop, told) ==
    /\ Talking /= {} /\ ~voted /\ (stop /= {} => Agree) /\ (told /= {} => Liars > 0)
    /\ stopped' = stopped \cup
            {a \in Talking : 3 * (Cardinality(stop) + IF a \in told THEN Liars ELSE 0) > 2 * N}
    /\ voted' = TRUE /\ had_agreed' = Agree /\ UNCHANGED value

Revise ==
    /\ Talking /= {} /\ voted
    /\ \E values \in [Talking -> Values] : value' = values @@ value
    /\ voted' = FALSE /\ UNCHANGED <<had_agreed, stopped>>

Next == Start \/ Revise \/ \E stop, told \in SUBSET Talking : Vote(stop, told)
Spec == Init /\ [][Next]_vars /\ WF_vars(Next)

\* The same agents at their most obliging: they vote to stop as soon as they agree, and until then each
\* gives way to a value that another holds. Every run of this is a run of Spec.
GiveWay == Revise /\ \A a \in Talking : value'[a] \in {value[b] : b \in Talking} \ {value[a]}
Oblige == Start \/ GiveWay \/ Vote(IF Agree THEN Talking ELSE {}, {})
Obliging == Init /\ [][Oblige]_vars /\ WF_vars(Oblige)

Termination == <>(stopped /= {})
==============================================================================================================
