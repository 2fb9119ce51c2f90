"""All 32 points of the lattice: each mechanism prevents its own anomaly, and no other of the five."""

from itertools import combinations

from latticework.models.levels import guarding
from latticework.proofs.claims.safety import Never
from latticework.proofs.matrix.cells import admits
from latticework.proofs.model import Model
from latticework.proofs.subjects.rows import ASSUMED
from latticework.spec import anomalies
from latticework.spec.anomaly import Anomaly
from latticework.spec.discovery import declared
from latticework.spec.levels import GENERATORS

_SHIPPED = {anomaly.name: anomaly for anomaly in declared(anomalies, Anomaly)}


def _about(guarded: tuple[str, ...]) -> str:
    against = ", ".join(f"{_SHIPPED[name].title} ({name})" for name in guarded)
    has = f"the mechanisms against {against}, and no other" if guarded else "no mechanism at all"
    return (
        f"A point of the lattice: L0 with {has}.\n\n"
        f"The {2 ** len(GENERATORS)} points show that no mechanism does the work of another.\n\n{ASSUMED}"
    )


def _point(guarded: tuple[str, ...]) -> Model:
    return Model(
        guarding(f"guards({'+'.join(guarded)})", guarded),
        invariants=[Never(_SHIPPED[name], engines=["z3-induction"]) for name in guarded],
        # The batch of L0 has the base machine's witnesses.
        goals=[admits(_SHIPPED[name], batch="L0") for name in GENERATORS if name not in guarded],
        engines=["z3-bmc"],
        about=_about(guarded),
    )


POINTS = tuple(_point(each) for size in range(len(GENERATORS) + 1) for each in combinations(GENERATORS, size))
