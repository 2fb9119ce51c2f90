"""The protocols that the runtimes implement."""

from functools import partial

from latticework.models.protocol import Protocol
from latticework.models.protocols import causal, gated, locking, pinned, sequenced, unguarded, validation
from latticework.models.state import State
from latticework.proofs.lockstep import mutants as bugs
from latticework.proofs.lockstep.drivers.gated import GatedDriver
from latticework.proofs.lockstep.drivers.protocols import RuntimeDriver
from latticework.proofs.model import Code, Model, Mutant
from latticework.proofs.plan import bounds
from latticework.proofs.scope import Scope
from latticework.spec.sorts import Bounds


def _has_room_to_begin(s: State, bounds: Bounds) -> bool:
    return len(s.open) < bounds["at_once"]


IN_TURN = Scope(
    bounds(ops=3, at_once=1), without=("read", "abandon", "expire"), limits=(("begin", _has_room_to_begin),)
)
EFFECTS, TOOLS = bounds(cells=0, effects=2), bounds(cells=0, tools=2)


def _runtime(protocol: Protocol, *mutants: Mutant) -> Model:
    deep = (bounds(ops=2, cells=2), bounds(ops=3), bounds(cells=0, effects=2, tools=2))
    code = Code(
        partial(RuntimeDriver, protocol),
        sampled=bounds(agents=2, cells=2, values=2, ops=7, tools=2, effects=3),
        explored=(
            bounds(ops=2, values=2),
            IN_TURN,
            EFFECTS,
            TOOLS,
            *(Scope(b, deep_only=True) for b in deep),
        ),
        name=protocol.level,
    )
    return Model(protocol.machine, code=code, mutants=mutants)


UNGUARDED = _runtime(unguarded.UNGUARDED)
SNAPSHOT = _runtime(validation.SNAPSHOT)
LOCKING = _runtime(locking.LOCKING, bugs.unlocks_after_reading, bugs.outlives_its_lease)
SSI = _runtime(
    validation.SSI,
    bugs.skips_written_cells,
    bugs.validates_by_value,
    bugs.trusts_readers,
    bugs.counts_every_write,
)
CAUSAL = _runtime(
    causal.CAUSAL,
    bugs.restores_nothing,
    bugs.commits_after_abort,
    bugs.commits_twice,
    bugs.cascades_one_level.at(IN_TURN),
    bugs.ignores_retracted_preds.at(IN_TURN),
)
SEQUENCED = _runtime(sequenced.SEQUENCED, bugs.releases_when_ready.at(EFFECTS))
PINNED = _runtime(pinned.PINNED, bugs.pins_only_the_name.at(TOOLS))
GATED = Model(
    gated.GATED.machine,
    code=Code(
        GatedDriver,
        sampled=bounds(agents=2, cells=2, values=2, ops=6, tools=2, effects=3),
        explored=(
            EFFECTS,
            Scope(bounds(ops=2), without=("read",)),
            TOOLS,
            Scope(bounds(ops=2, effects=1), deep_only=True),
            Scope(bounds(cells=0, effects=3), deep_only=True),
        ),
        name=gated.GATED.level,
    ),
)
