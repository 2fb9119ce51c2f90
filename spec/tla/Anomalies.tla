---------------------------------------------- MODULE Anomalies ----------------------------------------------
(* Each anomaly as a predicate on a history h. The operation to blame is i.
   These are written apart from the Python definitions in spec/anomalies, and TLC holds the two together.
   The comment above each starts with the anomaly's name, which is how it is found. *)
EXTENDS Operations

\* A1: another agent changed a cell between i's read of it and i's commit.
StaleGeneration(h) ==
    \E i, j \in h : i.agent /= j.agent /\ Inside(j, i) /\ Missed(i, j) /= {}

\* A2: the tool that i planned was on offer at its read, and no longer at its commit.
PhantomTool(h) ==
    \E i \in h : i.planned_tool \in i.read_registry \ i.write_registry

\* A3: i survives, and an operation that it built on does not.
CausalCascade(h) ==
    \E i \in Surviving(h), j \in h : j.aborted /\ j.id \in i.preds

\* A4: two replicas gave two values for one cell at one time.
SplitView(h) ==
    \E i, j \in h :
        /\ NULL \notin {i.replica, j.replica}
        /\ i.replica /= j.replica
        /\ i.read_time = j.read_time
        /\ \E cell \in ReadSet(i) \cap ReadSet(j) : i.read_values[cell] /= j.read_values[cell]

\* A6: i's effects reached the world as a permutation of the order of issue, and not in that order.
EffectReordering(h) ==
    \E i \in h :
        /\ i.co /= i.io
        /\ Len(i.co) = Len(i.io)
        /\ \E from \in Permutations(DOMAIN i.io) : \A k \in DOMAIN i.co : i.co[k] = i.io[from[k]]

\* residue: i read a value that no other operation had written to that cell by then.
Residue(h) ==
    \E i \in h : \E cell \in ReadSet(i) :
        LET earlier == {j \in h \ {i} : j.write_time <= i.read_time /\ cell \in WriteSet(j)}
        IN  i.read_values[cell] \notin {NULL} \cup {j.write_values[cell] : j \in earlier}

\* lost-update: i wrote a cell on which it had missed j's write.
LostUpdate(h) ==
    \E i, j \in Surviving(h) : Inside(j, i) /\ Missed(i, j) \cap WriteSet(i) /= {}

\* blind-overwrite: i replaced what j had just written, in a cell that it never read.
BlindOverwrite(h) ==
    \E i, j \in Surviving(h) :
        /\ Inside(j, i)
        /\ \E cell \in (WriteSet(i) \cap WriteSet(j)) \ ReadSet(i) :
               i.write_values[cell] /= j.write_values[cell]

\* write-skew: i and j overlap, write different cells, and each missed the other's write.
WriteSkew(h) ==
    \E i, j \in Surviving(h) :
        /\ i.read_time < j.write_time /\ j.read_time < i.write_time
        /\ WriteSet(i) \cap WriteSet(j) = {}
        /\ Missed(i, j) /= {} /\ Missed(j, i) /= {}

\* dirty-read: i saw a write of j, which had not committed when i read.
DirtyRead(h) ==
    \E i \in h : \E j \in h \ {i} : j.id \in i.preds /\ j.write_time > i.read_time

\* duplicate-effect: an effect reached the world more than once, and more often than it was issued.
DuplicateEffect(h) ==
    \E i \in h : \E e \in Items(i.co) : Count(i.co, e) > 1 /\ Count(i.co, e) > Count(i.io, e)

\* partial-batch: i survives, and an effect that it issued never reached the world.
PartialBatch(h) ==
    \E i \in Surviving(h) : Items(i.io) \ Items(i.co) /= {}

\* leaked-effect: i is aborted, and an effect that reached the world was never undone.
LeakedEffect(h) ==
    \E i \in h : i.aborted /\ Items(i.co) \ Items(i.compensated) /= {}
==============================================================================================================
