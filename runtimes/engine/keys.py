"""The shell around effect keys: write that a call is coming, call, write the answer. Others wait for it."""

from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from latticework.runtimes.core import keys as core
from latticework.runtimes.core.keys import Keyed, Origin
from latticework.runtimes.engine.keying import KeyedCall
from latticework.runtimes.engine.leases import CLAIMS, LOST, aborted
from latticework.runtimes.errors import KeyInDoubt, KeyTaken, ResultNotKept, StoreError, note
from latticework.runtimes.records import Claim, Entry
from latticework.runtimes.stores.base import Store
from latticework.runtimes.tokens import is_from_this_process, new_token
from latticework.runtimes.unfinished import Finding, Unfinished, as_json, require_finding, told
from latticework.runtimes.values import decode, encode, require_name
from latticework.runtimes.waiting import NotYet, owners, wait_until
from latticework.runtimes.waiting.modes import Mode, Timed, new_signal
from latticework.spec.errors import UsageError
from latticework.spec.immutable import replace

Told = TypeVar("Told", Claim, Entry)

KEYS = "keys"  # compaction leaves them, or an old effect could happen again
UNANSWERED = "unanswered keys"  # so that listing them does not read all the others

_ANSWERS: dict[str, Future[None]] = {}  # by caller: set when a call in this process has ended
_INSIDE: ContextVar[tuple[str, ...]] = ContextVar("calls", default=())  # the callers that this code runs for


class Keys:
    """All the keys of one store. Each method but `put` is one atomic step."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store, self._clock = store, clock

    def get(self, key: str) -> Keyed | None:
        return self._store.get(KEYS, key, Keyed)  # type: ignore[no-any-return]

    def put(self, key: str, record: Keyed | None) -> None:
        if record:
            self._store.put(KEYS, key, record)
        else:
            self._store.delete(KEYS, key)
        if record and not record.happened and not record.ledger:
            self._store.put(UNANSWERED, key, True)
        else:
            self._store.delete(UNANSWERED, key)

    def take(self, key: str, own: Keyed, lease: float) -> bool:
        with self._store.atomic():
            is_free = core.standing(self.get(key), self._clock()) == "free"
            if is_free:
                self.put(key, replace(own, deadline=self._clock() + lease))
            return is_free

    def succeeded(self, key: str, own: Keyed, result: str | None) -> None:
        with self._store.atomic():
            self.put(key, core.after_success(self.get(key), own, result))
            self._log(key, own)

    def failed(self, key: str, own: Keyed, error: str, refused: bool) -> None:
        with self._store.atomic():
            self.put(key, core.after_failure(self.get(key), own, error, refused))

    def unfinished(self) -> list[Unfinished]:
        """Those that a ledger follows are listed with that."""
        with self._store.snapshot():
            found = [(key, self.get(key)) for key, _ in self._store.scan(UNANSWERED)]
        return [self._unfinished(key, record) for key, record in found if record]

    def resolve(self, key: str, finding: Finding, result: Any) -> None:
        require_name(key, "an effect")
        require_finding(finding)
        with self._store.atomic():
            record = self.get(key)
            if record is None:
                raise UsageError(f"no unfinished effect has the key {key!r}")
            if reason := core.refuse_finding(record, finding, self._clock()):
                raise UsageError(f"effect {key} cannot be resolved as `{finding}`: {reason}")
            if finding == "undone":
                self._disown(key, record)
            elif finding == "happened":
                self._log(key, record)
            self.put(key, core.after_finding(record, finding, encode(result)))

    def _log(self, key: str, record: Keyed) -> None:
        """Puts an effect that has happened in the history, whether its operation is open, over or lost."""
        store, origin = self._store, record.origin
        if origin is None:
            return
        token, label = origin.token, origin.label
        if claim := store.get(CLAIMS, token, Claim):
            store.put(CLAIMS, token, _with_effect(claim, label, key))
        elif logged := [
            each for each in store.entries(origin.read_time) if each.token in (token, LOST + token)
        ]:
            store.amend(_with_effect(logged[0], label, key))
        elif store.head().horizon <= origin.read_time:  # or its entry may have been compacted
            claim = Claim(record.agent, 0, (), read_time=origin.read_time, io=(label,))
            store.append(aborted(token, _with_effect(claim, label, key), store.head().clock + 1))

    def _disown(self, key: str, record: Keyed) -> None:
        """The history names only effects that were not undone."""
        store = self._store
        if record.operation and record.operation > store.head().horizon:
            raise UsageError(f"effect {key} has an `undo`; to run that, retract operation {record.operation}")
        for token, claim in store.scan(CLAIMS, kind=Claim):
            if key in claim.effect_keys:
                if self._clock() < claim.deadline:
                    raise UsageError(f"effect {key} cannot be resolved yet: its operation is still running")
                store.put(CLAIMS, token, replace(claim, effect_keys=_without(key, claim.effect_keys)))
        for entry in [entry for entry in store.entries() if key in entry.effect_keys]:
            store.amend(replace(entry, effect_keys=_without(key, entry.effect_keys)))

    def _unfinished(self, key: str, record: Keyed) -> Unfinished:
        is_live = core.standing(record, self._clock()) == "taken"
        args, kwargs = decode(record.arguments)
        state: Any = "under way" if is_live else "in doubt"
        return Unfinished(key, state, record.name, args, kwargs, record.agent, None, record.error, key)


class Outcome(NamedTuple):
    result: Any
    is_new: bool  # this call made the effect happen


async def once(
    engine: Timed,
    mode: Mode,
    call: KeyedCall,
    agent: str,
    action: Callable[[], Awaitable[Any]],
    before: Callable[[], Awaitable[object]] | None = None,
    waiting: Callable[[], object] | None = None,
    *,
    dump: Callable[[Any], Any] = lambda result: result,
    load: Callable[[Any], Any] = lambda kept: kept,
    origin: Origin | None = None,
    block: bool = True,
) -> Outcome:
    """Awaits the action, unless its key has happened. While another has the key, it waits for the answer.

    `before` comes when the key is seen to be free, and `waiting` now and then in a wait, to renew a lease.
    `dump` and `load` take a result to JSON and back. `origin` is for a call that has a history.
    """
    keys, key = Keys(engine.store, engine.clock), call.key
    own = Keyed(new_token(), call.name, agent, arguments=call.arguments, origin=origin)
    while (record := await _answer(engine, mode, key, waiting, block)) is None:
        if before:
            await before()
        with _calling(own.caller, mode.waiter):
            if await mode.last_step(partial(keys.take, key, own, engine.lease), tuple):
                result = await _make(keys, mode, call, own, action)
                kept = None
                with suppress(Exception):  # the effect has happened all the same
                    kept = as_json(dump(result))
                await mode.last_step(partial(keys.succeeded, key, own, kept), tuple)
                return Outcome(result, True)
    return Outcome(load(result_of(key, record.result)), False)


def result_of(key: str, kept: str | None) -> Any:
    if kept is None:
        raise ResultNotKept(key)
    return decode(kept)


async def _make(keys: Keys, mode: Mode, call: KeyedCall, own: Keyed, action: Callable[[], Any]) -> Any:
    is_made = False
    try:
        await mode.checkpoint()
        is_made = True
        return await action()
    except BaseException as error:
        refused = not is_made or isinstance(error, (NotMade, call.refusals))
        with suppress(StoreError):  # then the end of the lease leaves it in doubt
            await mode.last_step(partial(keys.failed, call.key, own, told(error), refused), tuple)
        if isinstance(error, NotMade):
            raise error.reason from None
        if not refused:
            note(error, f"The effect {call.key!r} may have happened, and is in doubt until it is resolved.")
        raise


class NotMade(Exception):
    """An action raises this if it has stopped short of the call. The key is freed, and the reason raised."""

    def __init__(self, reason: Exception) -> None:
        super().__init__(reason)
        self.reason = reason


@contextmanager
def _calling(caller: str, owner: owners.Owner) -> Iterator[None]:
    outside, _ANSWERS[caller] = _INSIDE.get(), new_signal()
    _INSIDE.set((*outside, caller))
    owners.enter(caller, owner)
    try:
        yield
    finally:
        owners.leave(caller, owner)
        _INSIDE.set(outside)
        _ANSWERS.pop(caller).set_result(None)


async def _answer(
    engine: Timed, mode: Mode, key: str, waiting: Callable[[], object] | None, block: bool
) -> Keyed | None:
    """The record, once the effect has happened, or None once the key is free."""
    keys, inside, record = Keys(engine.store, engine.clock), _INSIDE.get(), None
    renew_at = engine.clock()

    def look() -> NotYet | None:
        nonlocal record, renew_at
        record, now = keys.get(key), engine.clock()
        standing = core.standing(record, now)
        if record is None or standing == "happened":
            return None
        if standing == "in doubt":
            raise KeyInDoubt(key, core.cause_of_doubt(record))
        if not block:
            raise KeyTaken(key, record.agent)
        if record.caller in inside or owners.holds_up(mode.waiter, record.ledger or record.caller):
            raise waits_for_itself(key)
        if waiting and now >= renew_at:
            waiting()
            renew_at = now + engine.lease / 4
        is_near = mode.keeps_real_time and is_from_this_process(record.caller)
        signal = _ANSWERS.get(record.caller) if is_near else None
        return NotYet(min(record.deadline - now, engine.lease / 4), signal)

    await wait_until(mode, partial(mode.step, look))
    return record


def waits_for_itself(key: str) -> UsageError:
    return UsageError(
        f"waiting would never end: the key {key!r} is taken in this same thread or task, or by what "
        "started it. In async code, await the call."
    )


def _with_effect(told: Told, label: str, key: str) -> Told:
    keys = (*_without(key, told.effect_keys), key)
    return replace(told, co=core.with_landed(told.co, label), effect_keys=keys)


def _without(key: str, keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for each in keys if each != key)
