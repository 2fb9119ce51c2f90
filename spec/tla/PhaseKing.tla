---------------------------------------------- MODULE PhaseKing ----------------------------------------------
(* Byzantine agreement in synchronous rounds, for N > 3F. Each of F + 1 phases has three rounds. In a round
   the honest agents listen in turn, and the faulty ones tell each of them whatever they like, or nothing.
   Beside it in Python: models/agreement/king.py. *)
EXTENDS Naturals, FiniteSets, TLC

CONSTANTS N, F, Values

VARIABLES
    round, king, turn,
    value,     \* of each honest agent
    backs,     \* the value that an agent backs in this phase, if any
    firm,      \* the agents that will not listen to this phase's king
    unanimous  \* what every honest agent started with, if they were alike

vars == <<round, king, turn, value, backs, firm, unanimous>>

START == 0  VOTE == 1  BACK == 2  KING == 3  DECIDED == 4

Honest == DOMAIN value
Faulty == 1..N \ Honest
Least(agents) == CHOOSE a \in agents : \A b \in agents : a <= b
Said(speakers) == UNION {[some -> Values] : some \in SUBSET speakers}
Often(heard, times) == {v \in Values : Cardinality({a \in DOMAIN heard : heard[a] = v}) >= times}

Init ==
    /\ round = START /\ king = 1 /\ turn = 1
    /\ value = <<>> /\ backs = <<>> /\ firm = {} /\ unanimous = "NULL"

Start(values) ==
    /\ Cardinality(DOMAIN values) >= N - F
    /\ value' = values /\ round' = VOTE /\ turn' = Least(DOMAIN values)
    /\ LET common == Often(values, Cardinality(DOMAIN values))
       IN  unanimous' = IF common = {} THEN "NULL" ELSE CHOOSE v \in common : TRUE
    /\ UNCHANGED <<king, backs, firm>>

\* Back a value that has N - F votes.
HearVotes(lies) ==
    /\ LET strong == Often(value @@ lies, N - F)
       IN  IF strong = {} THEN UNCHANGED backs ELSE \E v \in strong : backs' = (turn :> v) @@ backs
    /\ UNCHANGED <<value, firm>>

\* Adopt a value that an honest agent must have backed, and be firm about one that N - F back.
HearBackers(lies) ==
    /\ LET vouched == Often(backs @@ lies, F + 1)
       IN  IF vouched = {} THEN UNCHANGED <<value, firm>>
           ELSE \E v \in vouched :
                /\ value' = [value EXCEPT ![turn] = v]
                /\ firm' = IF v \in Often(backs @@ lies, N - F) THEN firm \cup {turn} ELSE firm
    /\ UNCHANGED backs

\* Unless firm, adopt what the king says.
HearKing(lies) ==
    /\ LET heard == value @@ lies
       IN  value' = IF turn \notin firm /\ king \in DOMAIN heard
                    THEN [value EXCEPT ![turn] = heard[king]] ELSE value
    /\ backs' = [a \in DOMAIN backs \ {turn} |-> backs[a]] /\ firm' = firm \ {turn}

PassOn ==
    LET later == {a \in Honest : a > turn}
    IN  IF later /= {} THEN turn' = Least(later) /\ UNCHANGED <<round, king>>
        ELSE /\ turn' = Least(Honest)
             /\ IF round = KING /\ king < F + 1 THEN round' = VOTE /\ king' = king + 1
                ELSE round' = round + 1 /\ UNCHANGED king

Hear(speakers) ==
    /\ \/ round = VOTE /\ \E lies \in Said(speakers) : HearVotes(lies)
       \/ round = BACK /\ \E lies \in Said(speakers) : HearBackers(lies)
       \/ round = KING /\ \E lies \in Said(speakers \cap {king}) : HearKing(lies)
    /\ PassOn /\ UNCHANGED unanimous

Next == (round = START /\ \E values \in Said(1..N) : Start(values)) \/ Hear(Faulty)

\* A round ends even if the faulty agents say nothing.
Fairness == WF_vars(Hear({}))
Spec == Init /\ [][Next]_vars /\ Fairness

Agreement == round = DECIDED => \A a, b \in Honest : value[a] = value[b]
Validity == round = DECIDED /\ unanimous /= "NULL" => \A a \in Honest : value[a] = unanimous
Termination == round /= START ~> round = DECIDED
==============================================================================================================
