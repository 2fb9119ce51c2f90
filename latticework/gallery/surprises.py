"""Why an entry of the matrix is not what the levels would lead a reader to expect."""

from latticework.drawing.markup import Content, tag, with_code
from latticework.gallery.site import Site

_RUNTIMES = "runtimes"  # stands for all that ship

# The anomaly, the machines, what must have been found of them for the note to be shown, and the note.
_NOTES = (
    ("A1", "snapshot", "admits", "`snapshot` never refuses an operation that writes nothing."),
    (
        "A4", _RUNTIMES, "prevents",
        "A runtime has one store, so even `unguarded` has one view. No level forbids replicas.",
    ),
    ("stale-read", _RUNTIMES, "prevents", "A runtime reads the store itself. A level allows an old copy."),
    ("dirty-read", _RUNTIMES, "prevents", "A runtime shows no write before its commit. A level may."),
    ("residue", _RUNTIMES, "prevents", "A runtime serves only values that were committed."),
    ("repeated-effect", _RUNTIMES, "prevents", "A runtime makes the call for each key only once."),
    (
        "lost-update", "snapshot", "prevents",
        "To lose an update an operation must write, and `snapshot` validates all that do.",
    ),
    (
        "write-skew", "snapshot", "prevents",
        "Both operations write. Unlike a database's snapshot isolation, `snapshot` validates their reads.",
    ),
    ("phantom-read", "snapshot", "admits", "`snapshot` never refuses a search that writes nothing."),
    ("leaked-effect", "gated", "prevents", "`gated` holds an effect until the commit, or undoes it."),
    ("duplicate-effect", "gated", "prevents", "If in doubt, `gated` resends only where repeats are dropped."),
    ("released-cascade", "gated", "prevents", "`gated` retracts nothing whose effects cannot be undone."),
    (
        "partial-batch", "gated", "admits",
        "Even `gated` commits first and then sends, so for a time an effect is owed.",
    ),
    ("blind-overwrite", "L5", "admits", "Validation looks at reads, and this operation never read the cell."),
    ("unseen-own-write", "L5", "admits", "The read comes before the write, so nothing is stale yet."),
    ("A7", "L5", "prevents", "L5 does not stop the later change. It flags the operation that rested on it."),
)  # fmt: skip


def surprises(site: Site, anomaly: str, machine: str) -> list[str]:
    row, found = site.report.plan.rows.get(machine), site.standing(machine, anomaly)
    if row is None or found is None or not row.is_built_in:
        return []
    names = (machine, _RUNTIMES) if row.is_runtime else (machine,)
    fitting = ((on, note) for of, on, status, note in _NOTES if (of, status) == (anomaly, found.status))
    return [note for on, note in fitting if on in names]


def explained(site: Site, anomaly: str, *machines: str) -> Content:
    notes = dict.fromkeys(note for machine in machines for note in surprises(site, anomaly, machine))
    return [tag("p", with_code(note)) for note in notes]
