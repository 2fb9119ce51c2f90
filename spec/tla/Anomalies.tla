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

\* A7: i has an effect out and no flag, and a cell of its basis has since been left with another value.
SupersededBasis(h) ==
    \E i \in Surviving(h) : ~i.flagged /\ IsOut(i) /\ \E cell \in i.basis :
        LET later == {j \in Surviving(h) : j.write_time > i.write_time /\ cell \in WriteSet(j)}
            latest == {j \in later : \A k \in later : k.write_time <= j.write_time}
        IN  latest /= {} /\ \A j \in latest : cell \in Missed(i, j)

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
    \E i \in h : i.aborted /\ IsOut(i)

\* stale-read: i read an old value of a cell that j had already changed, and nobody had changed it back.
StaleRead(h) ==
    \E i \in Surviving(h) : \E j \in Surviving(h) \ {i} : \E cell \in Missed(i, j) :
        LET seen == i.read_values[cell]
            wrote == {k \in h \ {i} : cell \in WriteSet(k) /\ k.write_values[cell] = seen}
        IN  /\ j.write_time <= i.read_time
            /\ \/ seen = NULL
               \/ \E k \in h : k.read_time <= j.write_time /\ Get(k.read_values, cell, NULL) = seen
               \/ \E k \in wrote : k.write_time < j.write_time
            /\ \A k \in wrote : k.write_time \notin j.write_time .. i.write_time

\* phantom-read: j put a value in a cell that i had searched for and not found.
PhantomRead(h) ==
    \E i, j \in Surviving(h) :
        Inside(j, i) /\ \E cell \in i.searched \ ReadSet(i) : Get(j.write_values, cell, NULL) /= NULL

\* repeated-effect: two operations made one effect happen.
RepeatedEffect(h) ==
    \E i \in h : \E j \in h \ {i} : i.effect_keys \cap j.effect_keys /= {}

\* unseen-own-write: i missed a blind write of its own agent, which had begun and had not committed.
UnseenOwnWrite(h) ==
    \E i, j \in Surviving(h) :
        /\ i.agent = j.agent
        /\ j.read_time < i.read_time /\ i.read_time < j.write_time
        /\ Missed(i, j) \ ReadSet(j) /= {}

\* released-cascade: an effect of i is out, and an operation that it built on is aborted.
ReleasedCascade(h) ==
    \E i \in h : IsOut(i) /\ \E j \in h \ {i} : j.aborted /\ j.id \in i.preds
==============================================================================================================
