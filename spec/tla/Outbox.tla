----------------------------------------------- MODULE Outbox ------------------------------------------------
(* The whole protocol of the gated runtime: seals, frontiers, branches, calls that fail, crashes and recovery.
   An operation's id is its epoch. Its co and compensated are the truth, which no worker can see; status is
   what is on record. Beside it in Python, under the same names: models/outbox. *)
EXTENDS Base, Anomalies

VARIABLES
    phase,      \* executing, sealed, committed, aborting, retracting or settled
    kinds,      \* the tool of each effect
    status,     \* of each effect: held, unsure, done, undone or dropped
    resources,
    lined,      \* the operations that hold back the frontiers of their resources
    frontier,   \* the last epoch to have committed on each resource
    race,       \* the first branch of each operation's race
    winners,    \* the operations that have been sealed
    worker,     \* idle, calling, repeating or dead; absent while the operation is parked, and once settled
    flying      \* a request that is not deduplicated is on its way

plan == <<kinds, resources, frontier, race, winners>>
vars == <<base, plan, phase, status, lined, worker, flying>>

Reversible == {"booking", "lock"}
Undoable == Reversible \cup {"file"}      \* a file is bufferable; a mail and a payment are irreversible
Deduplicated == {"booking", "payment"}

Begun == DOMAIN ops
Worker(op) == Get(worker, op, "none")
IsIdle(op) == Worker(op) = "idle"
IsInACall(op) == Worker(op) \in {"calling", "repeating"}
IsAttended(op) == IsIdle(op) \/ IsInACall(op)
IsUndecided(op) == phase[op] \in {"executing", "sealed"}
IsSure(op) == "unsure" \notin Items(status[op])
Stands(op) == op \in log /\ ~ops[op].aborted /\ phase[op] /= "retracting"

\* Without its agent, a transaction that has not committed can only abort.
Stopped(op) == IF IsUndecided(op) THEN "aborting" ELSE phase[op]

\* Forwards, the first effect still to happen; backwards, the last that may stand. Counted from 1; 0 for none.
TurnIn(op, p) ==
    LET back == p \in {"aborting", "retracting"}
        due == {k \in DOMAIN status[op] : status[op][k] \in {"unsure", IF back THEN "done" ELSE "held"}}
    IN  IF due = {} THEN 0 ELSE CHOOSE k \in due : \A other \in due : IF back THEN other <= k ELSE k <= other
Turn(op) == TurnIn(op, phase[op])
StatusInTurn(op) == Get(status[op], Turn(op), "none")
KindInTurn(op) == Get(kinds[op], Turn(op), "none")

Enters(op, p) == phase' = [phase EXCEPT ![op] = p]
Records(op, k, new) == status' = [status EXCEPT ![op][k] = new]
Works(op, activity) == worker' = op :> activity @@ worker
LetsGo(op) == worker' = Only(worker, DOMAIN worker \ {op}) /\ lined' = lined \ {op}

--------------------------------------------------------------------------------------------------------------
(* A transaction's phases. *)

AgentOf(op) == "a" \o ToString(op + 1)

Start(op, resource, leader) ==
    /\ Begin(op, AgentOf(op), {}, NULL, NULL)
    /\ phase' = op :> "executing" @@ phase /\ Works(op, "idle") /\ race' = op :> leader @@ race
    /\ kinds' = op :> <<>> @@ kinds /\ status' = op :> <<>> @@ status
    /\ resources' = op :> {resource} @@ resources /\ lined' = lined \cup {op}
    /\ UNCHANGED <<frontier, winners, flying>>

CanAdd(op) == IsIdle(op) /\ phase[op] = "executing" /\ IsSure(op)

\* Not once a later epoch has committed on the resource.
Reserve(op, resource) ==
    /\ CanAdd(op) /\ resource \notin resources[op] /\ Get(frontier, resource, -1) < op
    /\ resources' = [resources EXCEPT ![op] = @ \cup {resource}]
    /\ UNCHANGED <<base, kinds, frontier, race, winners, phase, status, lined, worker, flying>>

Add(op, effect, kind) ==
    /\ CanAdd(op) /\ Issue(op, effect)
    /\ kinds' = [kinds EXCEPT ![op] = Append(@, kind)] /\ status' = [status EXCEPT ![op] = Append(@, "held")]
    /\ UNCHANGED <<resources, frontier, race, winners, phase, lined, worker, flying>>

\* Of several branches, the first to be sealed wins.
Seal(op) ==
    /\ CanAdd(op) /\ \A other \in winners : race[other] /= race[op]
    /\ Enters(op, "sealed") /\ winners' = winners \cup {op}
    /\ UNCHANGED <<base, kinds, resources, frontier, race, status, lined, worker, flying>>

\* No earlier epoch can still touch any of its resources.
IsAtTheFrontier(op) == \A other \in lined : other < op => resources[other] \cap resources[op] = {}

Decide(op) ==
    /\ IsIdle(op) /\ phase[op] = "sealed" /\ IsAtTheFrontier(op)
    /\ Commit(op, Empty) /\ Enters(op, "committed")
    /\ frontier' = [resource \in resources[op] |-> op] @@ frontier
    /\ UNCHANGED <<kinds, resources, race, winners, status, lined, worker, flying>>

\* It is refused, gives up, or tries to add an effect after its seal.
Abort(op) ==
    /\ IsAttended(op) /\ IsUndecided(op) /\ Enters(op, "aborting")
    /\ UNCHANGED <<base, plan, status, lined, worker, flying>>

\* A retraction begins. That of a settled operation with nothing to undo takes no worker: see Gated.tla.
Recall(op) ==
    /\ Stands(op) /\ IsSure(op)
    /\ \A k \in DOMAIN kinds[op] : status[op][k] = "done" => kinds[op][k] \in Undoable
    /\ phase[op] = "committed" \/ Items(kinds[op]) \cap Undoable /= {}
    /\ Enters(op, "retracting") /\ LetsGo(op) /\ UNCHANGED <<base, plan, status, flying>>

\* Only now does the history say that the operation is aborted.
Settle(op) ==
    /\ IsIdle(op) /\ ~IsUndecided(op) /\ Turn(op) = 0
    /\ CASE phase[op] = "aborting" -> Abandon(op)
         [] phase[op] = "retracting" -> Retract({op})
         [] OTHER -> UNCHANGED base
    /\ status' = [status EXCEPT ![op] = [k \in DOMAIN @ |-> IF @[k] = "held" THEN "dropped" ELSE @[k]]]
    /\ Enters(op, "settled") /\ LetsGo(op) /\ UNCHANGED <<plan, flying>>

--------------------------------------------------------------------------------------------------------------
(* Calls, and all that can become of them. *)

\* The effect in turn is to be undone, has never been sent, or can safely be sent again.
HasACall(op) == StatusInTurn(op) \in {"held", "done"} \/ KindInTurn(op) \in Deduplicated

\* Before the commit only a reversible effect goes, and nothing goes after the seal.
IsLetThrough(op) == phase[op] /= "sealed" /\ (phase[op] = "executing" => KindInTurn(op) \in Reversible)

Call(op) ==
    /\ IsIdle(op) /\ IsLetThrough(op) /\ HasACall(op)
    /\ Works(op, IF StatusInTurn(op) = "held" THEN "calling" ELSE "repeating")
    /\ IF StatusInTurn(op) = "done"
       THEN UNCHANGED <<status, flying>>
       ELSE /\ Records(op, Turn(op), "unsure")
            /\ flying' = IF KindInTurn(op) \in Deduplicated THEN flying ELSE flying \cup {op}
    /\ UNCHANGED <<base, plan, phase, lined>>

\* Assumed: a request arrives once at most, however late; or its receiver applies a key once, for good.
Arrive(op) ==
    \E k \in DOMAIN kinds[op] :
        /\ IF kinds[op][k] \in Deduplicated
           THEN status[op][k] \notin {"held", "dropped"} /\ k - 1 \notin Items(ops[op].co)
           ELSE op \in flying /\ status[op][k] = "unsure"
        /\ Land(op, k - 1) /\ flying' = flying \ {op}
        /\ UNCHANGED <<plan, phase, status, lined, worker>>

\* Assumed: a compensation undoes its effect once, however often it is called, or by whom.
Undo(op) ==
    /\ StatusInTurn(op) = "done" /\ ~IsIdle(op) /\ Compensate(op, Turn(op) - 1)
    /\ UNCHANGED <<plan, phase, status, lined, worker, flying>>

\* Assumed: a call returns only if what it asked for has happened.
Confirm(op) ==
    /\ IsInACall(op) /\ Works(op, "idle")
    /\ IF StatusInTurn(op) = "done"
       THEN Turn(op) - 1 \in Items(ops[op].compensated) /\ Records(op, Turn(op), "undone")
       ELSE Turn(op) - 1 \in Items(ops[op].co) /\ Records(op, Turn(op), "done")
    /\ UNCHANGED <<base, plan, phase, lined, flying>>

\* Assumed: a call that is refused has done nothing. The refusal of a repeat tells no more than Lose.
Refuse(op) ==
    /\ Worker(op) = "calling" /\ Turn(op) - 1 \notin Items(ops[op].co)
    /\ Works(op, "idle") /\ Records(op, Turn(op), "held") /\ flying' = flying \ {op}
    /\ UNCHANGED <<base, plan, phase, lined>>

Lose(op) == IsInACall(op) /\ Works(op, "idle") /\ UNCHANGED <<base, plan, phase, status, lined, flying>>

\* The agent goes on without a reversible effect that was refused.
Drop(op) ==
    /\ IsIdle(op) /\ phase[op] = "executing" /\ IsLetThrough(op) /\ StatusInTurn(op) = "held"
    /\ Records(op, Turn(op), "dropped") /\ UNCHANGED <<base, plan, phase, lined, worker, flying>>

\* The worker gives up or is cancelled.
Park(op) ==
    /\ IsAttended(op) /\ Enters(op, Stopped(op)) /\ LetsGo(op)
    /\ UNCHANGED <<base, plan, status, flying>>

\* The worker dies or falls silent, and its lease runs out.
Crash(op) == IsAttended(op) /\ Works(op, "dead") /\ UNCHANGED <<base, plan, phase, status, lined, flying>>

IsUnattended(op) == phase[op] /= "settled" /\ ~IsAttended(op)

Recover(op) ==
    /\ IsUnattended(op) /\ (Worker(op) = "dead" \/ Turn(op) = 0 \/ HasACall(op))
    /\ Enters(op, Stopped(op)) /\ Works(op, "idle") /\ UNCHANGED <<base, plan, status, lined, flying>>

\* A person records what became of the effect in turn. Assumed: it is true, and no request arrives after it.
Resolve(op) ==
    LET k == TurnIn(op, Stopped(op))
    IN  /\ IsUnattended(op) /\ k /= 0
        /\ CASE status[op][k] = "unsure" ->
                    Records(op, k, IF k - 1 \in Items(ops[op].co) THEN "done" ELSE "held")
             [] status[op][k] = "done" -> k - 1 \in Items(ops[op].compensated) /\ Records(op, k, "undone")
             [] status[op][k] = "held" -> Records(op, k, "dropped")
        /\ Enters(op, Stopped(op)) /\ LetsGo(op) /\ flying' = flying \ {op} /\ UNCHANGED <<base, plan>>

OutboxInit ==
    /\ BaseInit /\ lined = {} /\ winners = {} /\ flying = {}
    /\ phase = Empty /\ kinds = Empty /\ status = Empty /\ resources = Empty
    /\ frontier = Empty /\ race = Empty /\ worker = Empty

\* The bounds b are a record: ops and effects are numbers, kinds and resources sets, and branches a Boolean.
OutboxNext(b) ==
    \/ \E op \in NextId(b), resource \in b.resources :
           \E leader \in {op} \cup {other \in Begun : b.branches /\ race[other] = other} :
               Start(op, resource, leader)
    \/ \E op \in Begun :
           \/ \E resource \in b.resources : Reserve(op, resource)
           \/ \E effect \in Effects(b), kind \in b.kinds : Add(op, effect, kind)
           \/ Seal(op) \/ Decide(op) \/ Abort(op) \/ Recall(op) \/ Settle(op)
           \/ Call(op) \/ Arrive(op) \/ Undo(op) \/ Confirm(op) \/ Refuse(op) \/ Lose(op) \/ Drop(op)
           \/ Park(op) \/ Crash(op) \/ Recover(op) \/ Resolve(op)

--------------------------------------------------------------------------------------------------------------
(* Safety. *)

NoLeakedEffect == ~LeakedEffect(History)
NoDuplicateEffect == ~DuplicateEffect(History)
NoEffectReordering == ~EffectReordering(History)

\* Commits that share a resource follow epoch order, and none comes while an earlier epoch is at work there.
EpochOrder ==
    \A i, j \in Begun :
        i < j /\ Stands(j) /\ resources[i] \cap resources[j] /= {}
            => i \notin lined /\ (Stands(i) => ops[i].write_time < ops[j].write_time)

--------------------------------------------------------------------------------------------------------------
(* Liveness. Faults may be as many as they like, but they end. *)

\* With nothing that it may call, a worker can only park.
IsStuck(op) == IsIdle(op) /\ ~IsUndecided(op) /\ Turn(op) /= 0 /\ ~HasACall(op)

Fault ==
    \E op \in Begun :
        Refuse(op) \/ Lose(op) \/ (~IsStuck(op) /\ Park(op)) \/ (phase[op] /= "executing" /\ Crash(op))

\* An agent that neither seals nor aborts falls silent in the end, and loses its lease.
Expire(op) == phase[op] = "executing" /\ Crash(op)

\* What workers and receivers do of themselves. Whoever waits behind a dead worker takes over from it.
Unaided ==
    \E op \in Begun :
        \/ Decide(op) \/ Settle(op) \/ Call(op) \/ Confirm(op) \/ (IsStuck(op) /\ Park(op))
        \/ IsInACall(op) /\ (Arrive(op) \/ Undo(op))
        \/ Expire(op)
        \/ op \in lined /\ Recover(op)

\* Besides, somebody calls recover, and a person ends each doubt.
Aided == Unaided \/ \E op \in Begun : Recover(op) \/ (~HasACall(op) /\ Resolve(op))

FaultsEnd == <>[][~Fault]_vars

SealedOnesSettle(ids) ==
    FaultsEnd /\ WF_vars(Aided) => \A op \in ids : op \in winners ~> (op \in Begun /\ phase[op] = "settled")

FrontiersMove(ids) == FaultsEnd /\ WF_vars(Unaided) => \A op \in ids : op \in lined ~> op \notin lined
==============================================================================================================
