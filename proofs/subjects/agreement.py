"""Free-form agreement fails, and two protocols do not."""

from latticework.models.agreement import coordinator, king
from latticework.proofs.lockstep.drivers.agreement import CoordinatorDriver, KingDriver
from latticework.proofs.model import Code, Model
from latticework.proofs.scope import Scope

COORDINATOR = Model(
    coordinator.coordinator(4, 1).machine,
    code=Code(
        CoordinatorDriver,
        sampled={"members": 4, "values": 4},
        explored=(
            Scope({"members": 4, "values": 2}, without=("corrupt", "forfeit")),
            Scope({"members": 4, "values": 4}, without=("corrupt",), deep_only=True),
        ),
    ),
)
KING = Model(
    king.phase_king(4, 1).machine,
    code=Code(
        KingDriver,
        sampled={"members": 4, "values": 2},
        explored=({"members": 4, "values": 2}, Scope({"members": 4, "values": 3}, deep_only=True)),
    ),
)
