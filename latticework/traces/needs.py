"""Which fields a trace must carry for an anomaly to be checked."""

from latticework.proofs.symbolic.usage import fields_used
from latticework.spec.anomalies import __name__ as built_in
from latticework.spec.anomaly import Anomaly

# What `proofs.needs` works out with Z3, for the anomalies that ship: declared, so that `check` starts
# without a solver, and tested against it. Each needs all of its fields; `co` defaults to `io`, so
# `co|io` is met by either.
NEEDS = {
    "A1": ("read_values", "write_values"),
    "A2": ("planned_tool", "read_registry", "write_registry"),
    "A3": ("aborted", "preds"),
    "A4": ("read_values", "replica"),
    "A6": ("io", "co"),
    "blind-overwrite": ("write_values",),
    "dirty-read": ("preds",),
    "duplicate-effect": ("co",),
    "leaked-effect": ("co|io", "aborted"),
    "lost-update": ("read_values", "write_values"),
    "partial-batch": ("io", "co"),
    "residue": ("read_values",),
    "write-skew": ("read_values", "write_values"),
}


def fields_to_log(anomaly: Anomaly, missing: frozenset[str]) -> tuple[str, ...]:
    """The missing fields without which the anomaly cannot fire. Empty if it can."""
    if is_declared(anomaly):
        needs = [need.split("|") for need in NEEDS[anomaly.name]]
        return tuple(either[0] for either in needs if missing.issuperset(either))
    from latticework.proofs.needs import lacking

    return lacking(anomaly, missing) if missing & fields_used(anomaly) else ()


def follows_preds(anomaly: Anomaly) -> bool:
    return "preds" in fields_used(anomaly)


def ignores_effects(name: str) -> bool:
    """Known only of the anomalies that ship."""
    return name in NEEDS and not any(need.startswith("co") for need in NEEDS[name])


def is_declared(anomaly: Anomaly) -> bool:
    return anomaly.name in NEEDS and anomaly.definition.__module__.startswith(built_in)
