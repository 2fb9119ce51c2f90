--------------------------------------------- MODULE Coordinator ---------------------------------------------
(* Agreement through a coordinator: entries are written once, a deadline ends the wait, and a rule decides.
   Any agent may be late, and up to F may lie. Beside it in Python: models/agreement/coordinator.py. *)
EXTENDS Integers, FiniteSets, TLC

CONSTANTS N, F, Values  \* positive numbers

VARIABLES
    faulty, rule, proposals, forfeited, expired,
    decided  \* every decision that was ever committed

vars == <<faulty, rule, proposals, forfeited, expired, decided>>

UNSET == 0  NUMBER == 1  CHOICE == 2
NO_AGREEMENT == -1  TOO_MANY_FAULTS == -2

Proposers == DOMAIN proposals
Entered == Proposers \cup forfeited
Waiting == rule /= UNSET /\ decided = {}
Least(numbers) == CHOOSE v \in numbers : \A w \in numbers : v <= w
Backing(v) == Cardinality({a \in Proposers : proposals[a] = v})

Median ==
    Least({v \in Values : 2 * Cardinality({a \in Proposers : proposals[a] <= v}) >= Cardinality(Proposers)})
Plurality == Least({v \in Values : \A w \in Values : Backing(w) <= Backing(v)})

Result ==
    IF Cardinality(Proposers) < N - F THEN TOO_MANY_FAULTS
    ELSE IF rule = NUMBER THEN Median
    ELSE IF Backing(Plurality) >= F + 1 THEN Plurality ELSE NO_AGREEMENT

Init == faulty = {} /\ rule = UNSET /\ proposals = <<>> /\ forfeited = {} /\ expired = FALSE /\ decided = {}

Corrupt(a) ==
    /\ rule = UNSET /\ a \notin faulty /\ Cardinality(faulty) < F
    /\ faulty' = faulty \cup {a} /\ UNCHANGED <<rule, proposals, forfeited, expired, decided>>

Convene ==
    /\ rule = UNSET
    /\ rule' \in {NUMBER, CHOICE} /\ UNCHANGED <<faulty, proposals, forfeited, expired, decided>>

Propose(a, v) ==
    /\ Waiting /\ a \notin Entered
    /\ proposals' = (a :> v) @@ proposals /\ UNCHANGED <<faulty, rule, forfeited, expired, decided>>

Forfeit(a) ==
    /\ Waiting /\ a \notin Entered
    /\ forfeited' = forfeited \cup {a} /\ UNCHANGED <<faulty, rule, proposals, expired, decided>>

Expire ==
    /\ Waiting /\ ~expired
    /\ expired' = TRUE /\ UNCHANGED <<faulty, rule, proposals, forfeited, decided>>

Decide ==
    /\ Waiting /\ (expired \/ Entered = 1..N)
    /\ decided' = decided \cup {Result} /\ UNCHANGED <<faulty, rule, proposals, forfeited, expired>>

Next ==
    \/ Convene \/ Expire \/ Decide
    \/ \E a \in 1..N : Corrupt(a) \/ Forfeit(a) \/ \E v \in Values : Propose(a, v)

\* Time passes and the coordinator acts. No agent has to.
Fairness == WF_vars(Expire) /\ WF_vars(Decide)
Spec == Init /\ [][Next]_vars /\ Fairness

Agreement == Cardinality(decided) <= 1

Validity ==
    LET honest == {proposals[a] : a \in Proposers \ faulty}
    IN  \A d \in decided :
            IF d = TOO_MANY_FAULTS THEN Proposers \cup faulty /= 1..N
            ELSE IF d = NO_AGREEMENT THEN rule = CHOICE /\ Cardinality(honest) > 1
            ELSE IF rule = CHOICE THEN d \in honest
            ELSE \E low, high \in honest : low <= d /\ d <= high

Termination == rule /= UNSET ~> decided /= {}
==============================================================================================================
