"""The two protocols by hand: the coordinator on each store, and peers against random liars."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from random import Random

import pytest
from postgres import shared_server

from latticework import Coordinator, Peer, Runtime, TooManyFaults, assert_clean
from latticework.models.agreement.coordinator import coordinator
from latticework.models.agreement.king import Round, phase_king
from latticework.models.machine import step
from latticework.proofs.lockstep.drivers import agreement as drivers
from latticework.proofs.lockstep.pair import Pair
from latticework.proofs.model import Code, Model
from latticework.spec.errors import UsageError
from latticework.spec.immutable import Map


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "postgres":
        return shared_server().new_database()
    return None if request.param == "memory" else f"sqlite:///{tmp_path}/agents.db"


def convene(runtime, **options):
    return Coordinator(runtime, "t", list("abcd"), **{"f": 1, "timeout": 10} | options)


def test_entries_are_written_once_and_the_deadline_ends_the_wait(url, tmp_path):
    now = [0]
    with Runtime("L4", url, clock=lambda: now[0]) as runtime:
        board = convene(runtime)
        assert [board.propose(*each) for each in zip("abca", (1, 2, 3, 9), strict=True)] == [True] * 3 + [
            False
        ]
        assert (board.decide(), board.awaited()) == (None, ["d"])
        now[0] = 10
        decision = convene(runtime, timeout=99).decide()  # the first deadline stands
        assert (decision.value, decision.faulty) == (2, {"d": "missed the deadline"})
        assert (board.propose("d", 0), board.awaited(), board.decide()) == (False, [], decision)
        assert [op.agent for op in runtime.history()] == ["coordinator", "a", "b", "c", "coordinator"]
        assert runtime.get("agreement/t/decision")["value"] == 2
        runtime.export(tmp_path / "run.jsonl")
    assert_clean(tmp_path / "run.jsonl", level="L1")


@pytest.mark.parametrize("level", ["locking", "L4"])
def test_racing_callers_get_one_decision(url, level):
    def race(k):
        board = convene(runtime, timeout=1e-9)
        for member in "abcd"[k % 2 :]:
            board.propose(member, 10 * k + ord(member))
        return board.decide()

    with Runtime(level, url) as runtime, ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(race, range(4))
        assert others == [first] * 3
        assert first.proposals == {
            cell[-1]: entry["value"] for cell, entry in runtime.state("agreement/t/entry/").items()
        }


def test_a_decision_that_is_overtaken_gives_way():
    def clock():
        while overtake:
            overtake.pop()()
        return now

    now, overtake = 0, []
    board = convene(Runtime(clock=clock))
    for member, value in zip("abc", (1, 2, 3), strict=True):
        board.propose(member, value)
    now = 10
    overtake.append(lambda: (board.propose("d", 0), board.decide()))  # between its read and its commit
    assert board.decide().value == 1


def test_a_failure_is_final_and_the_terms_are_fixed():
    runtime = Runtime()
    board = convene(runtime, timeout=1e-9)
    for _ in range(2):
        with pytest.raises(TooManyFaults, match="a missed the deadline"):
            board.decide()
        assert not board.propose("a", 1)
    for name, value in (("f", 0), ("choices", [1]), ("question", "Why?")):
        with pytest.raises(UsageError, match=f"differs in `{name}`"):
            convene(runtime, **{name: value})
    for member, value, message in (("z", 1, "not a member"), ("a", "1", "not a finite number")):
        with pytest.raises(UsageError, match=message):
            board.propose(member, value)


@pytest.mark.parametrize("choices", [None, [0, 1, 2, 99]])
@pytest.mark.parametrize(("n", "f", "runs"), [(1, 0, 1), (4, 1, 100), (5, 1, 20), (7, 2, 20), (10, 3, 3)])
def test_honest_peers_decide_alike_whatever_each_is_told(n, f, runs, choices):
    random, members = Random(n), [f"m{k}" for k in range(n)]

    def lie():
        if random.random() < 0.1:
            return random.choice([None, "junk", {"m0": []}])
        return {member: random.choice([0, 99, 99, None]) for member in members if random.random() < 0.9}

    for _ in range(runs):
        faulty = random.choice([members[:f], random.sample(members, f)])
        honest = {name: random.randrange(3) for name in members if name not in faulty}
        peers = [Peer(name, random.sample(members, n), v, f=f, choices=choices) for name, v in honest.items()]
        while not peers[0].finished:
            sent = json.loads(json.dumps({peer.name: peer.message() for peer in peers}))
            for peer in peers:
                peer.receive(sent | {name: lie() for name in faulty})
        first, *others = [peer.decide() for peer in peers]
        assert all(other == first for other in others)
        assert honest.items() <= first.proposals.items()
        if choices:
            assert first.value in honest.values() or (not first.agreed and len(set(honest.values())) > 1)
        else:
            assert min(honest.values()) <= first.value <= max(honest.values())


def test_a_peer_that_hears_nobody_decides_nothing():
    peer = Peer("a", list("abcd"), 1, f=1)
    with pytest.raises(UsageError, match="has not finished"):
        peer.decide()
    while not peer.finished:
        peer.receive({})
    assert peer.round == 7
    with pytest.raises(UsageError, match="has finished"):
        peer.receive({})
    with pytest.raises(TooManyFaults):
        peer.decide()


# With n = 4 and f = 1, different formulas give the same thresholds. These sizes tell them apart.
@pytest.mark.parametrize(("n", "f"), [(7, 2), (9, 2)])
def test_larger_groups_keep_to_their_machines(n, f):
    random = Random(n)
    court = Model(phase_king(n, f), code=Code(partial(drivers.KingDriver, n=n, f=f), {}, ()))
    for _ in range(30):
        faulty = random.sample(range(1, n + 1), f)
        with closing(Pair(court)) as pair:
            pair.take(
                step(
                    "start",
                    values=Map({a: random.choice("xxxy") for a in range(1, n + 1) if a not in faulty}),
                )
            )
            while (s := pair.state).round != Round.DECIDED:
                lies = Map({a: random.choice("xxy") for a in faulty if s.round != Round.KING or a == s.king})
                assert pair.take(step(pair.machine.actions[s.round].name, agent=s.turn, lies=lies))
    board = Model(coordinator(n, f), code=Code(partial(drivers.CoordinatorDriver, n=n, f=f), {}, ()))
    for _ in range(60):
        with closing(Pair(board)) as pair:
            pair.take(step("convene", rule=random.choice([1, 2])))
            for agent in range(1, 1 + random.randint(n - f - 1, n)):
                pair.take(step("propose", agent=agent, value=random.choice([10, 20, 30, 40])))
            assert pair.take(step("expire")) and pair.take(step("decide"))
