"""What each level and runtime is, and what it assumes, for its page."""

from inspect import cleandoc

ASSUMED = """
Assumed: A commit is one step, in which all the writes of an operation reach the memory.

Assumed: Agents may read, write and issue anything, but never go round a mechanism to the memory or a tool.
"""
_OF_RUNTIMES = """
Assumed: There is one store, which loses no commit.
"""

_LEVELS = {
    "L0": """
        Nothing is checked, and the last writer wins.

        This is the base machine, which can do everything wrong. It may read from a replica that lags or from
        a write that is not committed, and its effects may land in any order, twice or never. Every other
        level is this machine with more mechanisms.
    """,
    "L1": "An operation cannot commit if a cell that it read or searched for was changed meanwhile.",
    "L2": """
        As L1, and when an operation is retracted, so is every operation that built on it.

        An operation's predecessors are those whose writes it saw. It cannot commit unless they have committed
        and still stand.
    """,
    "L3": "As L2, and the effects of an operation reach the world in the order in which it issued them.",
    "L4": "As L3, and an operation cannot commit if the tool that it planned to use was removed or changed.",
    "L5": """
        As L4, and an operation is flagged for a second look when a cell that its effects rest on changes
        later.

        Those cells are its basis. L5 refuses nothing more than L4: it keeps a ledger of flags, and what to do
        about one is up to you.

        Assumed: The basis names every cell that the effects rest on.
    """,
}
_RUNTIMES = {
    "unguarded": "Reads committed values from one store, and checks nothing.",
    "snapshot": """
        Refuses a commit if a cell that it read has changed, but only when the operation writes.

        An operation that only reads, and acts on what it read, is never refused. So this is still L0.
    """,
    "locking": """
        Locks a cell from its read to the commit, so that others wait.

        A writer needs the lock too, and a search locks every cell that it covers. Locks are held under a
        lease, which may run out at any moment. The holder can then no longer commit.
    """,
    "ssi": """
        Takes no locks, and refuses any commit if a cell that it read has changed.

        A change from one value to another and back counts. Writing the value that is there does not.
    """,
    "causal": "As `ssi`, and it tracks who built on whom, so that a retraction takes its dependents along.",
    "sequenced": """
        As `causal`, and it releases effects in the order of issue, whatever order they become ready in.
    """,
    "pinned": """
        As `sequenced`, and it checks at the commit that the planned tool is on offer with the same signature.
    """,
    "gated": """
        As `pinned`, and it holds effects back until the commit, or undoes them if there is none.

        Before the commit an effect goes out only if it has a compensation, a call that undoes it. An
        operation that has released any other effect can no longer be retracted.

        Assumed: An effect lands or is undone in one step. The model `outbox` has the failed calls and crashes
        on the way there, and refines this one.

        Assumed: Tools are as declared, so a compensation does undo its effect.

        Assumed: No call is a pivot, one that can be neither held nor undone. The model `irrevocable` has
        those.
    """,
    "flagging": """
        As `pinned`, and a commit flags each earlier operation whose effects rest on a cell that it changes.

        Assumed: An operation's basis names every cell that its effects rest on.
    """,
}


def about(name: str) -> str:
    parts = (_LEVELS[name], ASSUMED) if name in _LEVELS else (_RUNTIMES[name], ASSUMED, _OF_RUNTIMES)
    return "\n\n".join(map(cleandoc, parts))
