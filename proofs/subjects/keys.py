"""What effect keys promise, that effects still happen, and what goes wrong without each part."""

from latticework.models import keys
from latticework.models.machine import Machine
from latticework.models.outbox import keys as gated
from latticework.proofs.claims.code import shallow
from latticework.proofs.lockstep.drivers.keys import GatedKeysDriver, KeysDriver
from latticework.proofs.model import Code, Model, Mutant, in_code
from latticework.proofs.scope import Scope
from latticework.runtimes.core import keys as core
from latticework.runtimes.core.keys import Keyed, Standing
from latticework.runtimes.engine.keys import Keys
from latticework.runtimes.gated import core as gated_core
from latticework.runtimes.gated.ledger import Item, Ledger
from latticework.spec.immutable import replace

SCOPES = ({"keys": 1, "ops": 2}, Scope({"keys": 2, "ops": 3}, deep_only=True))

_standing, _after_failure, _key_record = core.standing, core.after_failure, gated_core.key_record


def _breaks(claim: str, name: str, bug: str, machine: Machine) -> Mutant:
    return Mutant(name, bug, machine, caught_by=f"lemma/{machine.name}/{claim}/explore")


@in_code(core, "standing")
def frees_when_the_lease_ends(record: Keyed | None, now: float) -> Standing:
    """a key whose caller has gone silent is free again"""
    standing = _standing(record, now)
    return "free" if standing == "in doubt" else standing


@in_code(core, "after_failure")
def frees_on_any_error(record: Keyed | None, own: Keyed, error: str, refused: bool) -> Keyed | None:
    """a call that raises is taken not to have happened"""
    return _after_failure(record, own, error, True)


@in_code(core, "after_failure")
def frees_anothers_key(record: Keyed | None, own: Keyed, error: str, refused: bool) -> Keyed | None:
    """a late refusal frees a key that has gone to another caller"""
    return None if refused else _after_failure(record, own, error, refused)


@in_code(Keys, "take")
def records_only_afterwards(keys: Keys, key: str, own: Keyed, lease: float) -> bool:
    """nothing is written until the call has returned"""
    return True


@in_code(core, "refuse_finding")
def resolves_under_a_caller(*_: object) -> None:
    """a finding is taken while the call is under way"""


@in_code(Keys, "_disown")
def logs_an_undone_effect(*_: object) -> None:
    """an effect that was undone keeps its key in the history"""


@in_code(gated_core, "key_record")
def answers_before_the_commit(ledger: Ledger, item: Item) -> Keyed | None:
    """others are given the result of an effect that an abort could still undo"""
    return _key_record(replace(ledger, phase="committed") if ledger.phase == "open" else ledger, item)


@in_code(gated_core, "key_record")
def frees_before_the_undo(ledger: Ledger, item: Item) -> Keyed | None:
    """an abort frees a key while its effect still stands"""
    return None if gated_core.goes_back(ledger) else _key_record(ledger, item)


@in_code(gated_core, "key_record")
def keeps_an_undone_key(ledger: Ledger, item: Item) -> Keyed | None:
    """an effect that was undone keeps its key"""
    return _key_record(ledger, replace(item, status="done") if item.status == "undone" else item)


@in_code(gated_core, "without_pivot")
def shares_a_pivot(ledger: Ledger, key: str) -> Ledger:
    """a pivot that is taken over also stays with the attempt that was lost"""
    return ledger


KEYS = Model(
    keys.KEYS,
    about="""
    An effect with a key happens once, however many callers ask for it, and whichever of them crash.

    A key, such as `refund/17`, names an effect in the user's terms. A caller writes down that a call is
    coming, makes it, and writes down the answer. Whoever asks later is given that answer. A request may
    arrive late or never, and its caller may die at any point. If no answer was written by the time that the
    caller's lease runs out, the key is in doubt, until a person looks and records a finding.
    """,
    bounds=SCOPES,
    invariants=[keys.happens_once, keys.records_are_true, keys.results_are_real],
    goals=[
        keys.a_result_is_reused,
        keys.happens_again_once_undone,
        keys.happens_after_a_failure,
        keys.stands_in_doubt,
    ],
    engines=("explore", "z3-induction"),
    code=Code(KeysDriver, sampled={"keys": 2, "ops": 6}, explored=shallow(SCOPES)),
    assumes="A call that returns has happened, one that raises a refusal has not, and a finding is true.",
    mutants=[
        _breaks(
            "happens-once",
            "calls-regardless",
            "a call is made although its key has a record",
            keys.KEYS.replacing(keys.is_free),
        ),
        _breaks(
            "happens-once",
            "resolves-too-soon",
            "a doubt is resolved while the request can still arrive",
            keys.KEYS.replacing(keys.is_over, of="resolve"),
        ),
        _breaks(
            "results-are-real",
            "reuses-a-doubt",
            "a key that is only taken counts as having happened",
            keys.KEYS.replacing(keys.has_a_result),
        ),
        frees_when_the_lease_ends,
        frees_on_any_error,
        frees_anothers_key,
        records_only_afterwards,
        resolves_under_a_caller,
        logs_an_undone_effect,
    ],
)

GATED_KEYS = Model(
    gated.GATED_KEYS,
    bounds=SCOPES,
    invariants=[
        gated.happens_once,
        gated.keys_are_free_unless_used,
        gated.results_are_final,
        gated.history_is_true,
    ],
    goals=[gated.happens_again_once_undone, gated.a_held_effect_is_sent],
    engines=("explore", "z3-induction"),
    code=Code(GatedKeysDriver, sampled={"keys": 2, "ops": 6}, explored=shallow(SCOPES)),
    mutants=[
        _breaks(
            "happens-once",
            "holds-a-taken-key",
            "a held effect does not look at its key",
            gated.GATED_KEYS.replacing(gated.is_free, of="hold"),
        ),
        _breaks(
            "keys-are-free-unless-used",
            "takes-over-a-live-pivot",
            "a pivot is taken from a transaction that can still commit",
            gated.GATED_KEYS.replacing(gated.was_lost),
        ),
        answers_before_the_commit,
        frees_before_the_undo,
        keeps_an_undone_key,
        shares_a_pivot,
    ],
)
