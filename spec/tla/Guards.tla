----------------------------------------------- MODULE Guards ------------------------------------------------
(* The mechanisms of the chain. Each looks only at what a runtime could know: the history so far, and the
   step that is asked for. Beside them in Python, under the same names: models/guards.py. *)
EXTENDS Operations

\* On a commit, against A1: since the read, no commit has put another value in a cell that was read.
ValidateReads(h, op) ==
    \A other \in h : other.write_time > op.read_time => Missed(op, other) = {}

\* On a commit: since the read, no commit has put a value in a cell that was searched for and not found.
ValidateSearches(h, op) ==
    \A other \in h : other.write_time > op.read_time =>
        \A cell \in (op.searched \ ReadSet(op)) \cap WriteSet(other) : other.write_values[cell] = NULL

\* On a commit, against A3: every predecessor has committed and still stands.
ValidatePreds(h, op) ==
    op.preds \subseteq {other.id : other \in Surviving(h)}

\* On a retraction, against A3: whatever depends on a retracted operation is retracted with it.
Cascade(h, ids) ==
    \A op \in Surviving(h) : op.preds \cap ids /= {} => op.id \in ids

\* On a landing, against A6: an effect is never released after one that was issued later.
InIssueOrder(op, effect) ==
    \A landed \in Items(op.co) : landed <= effect

\* On a commit, against A2: the planned tool is still on offer, with the same signature.
ValidateTool(h, op) ==
    op.planned_tool \in {NULL} \cup op.write_registry
==============================================================================================================
