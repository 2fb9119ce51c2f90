"""Keys of effects that are held, undone, or made in branches."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from effects_world import Refused, World, give_up

from latticework import Conflict, assert_clean
from latticework.runtimes.errors import KeyInDoubt, KeyTaken
from latticework.runtimes.gated import Held, Unsettled
from latticework.spec.errors import UsageError


class KeyedWorld(World):
    def declare_on(self, runtime, resources=()):
        for name, kind, undo in [
            ("mail", "irreversible", None),
            ("book", "reversible", "cancel"),
            ("charge", "pivot", None),
        ]:
            options = {"key": name + "/{what}", "refusals": Refused, "resources": resources}
            runtime.declare(name, self._tool(name), kind, undo=undo and self._tool(undo), **options)

    def standing(self):
        return sorted(key for op in self.runtime.history() for key in op.effect_keys)


@pytest.fixture
def world():
    return KeyedWorld()


def test_a_held_effect_is_sent_once_and_stays_a_held(url):
    world = KeyedWorld(url)
    with world.runtime as runtime:
        for hotel in ("Ritz", "Ritz", "Ibis"):
            calls = [("mail", "bob"), ("mail", "bob"), ("book", hotel)]
            held = runtime.run("agent", lambda tx, calls=calls: [tx.call(*call) for call in calls])
            assert all(isinstance(each, Held) for each in held)
            assert [each.result for each in held] == ["bob #1", "bob #1", f"{hotel} #1"]
        assert world.log == ["mail bob", "book Ritz", "book Ibis"]
        assert all(op.io == op.co for op in runtime.history())


def test_an_offered_tool_keeps_its_key_and_refusals(world):
    world.runtime.tools.offer("fax", world._tool("fax"), key="fax/{what}", refusals=Refused)
    world.faults = {"fax": ["refuse"]}
    world.run("fax bob"), world.run("fax bob")
    assert world.log == ["fax bob"]


def test_an_abort_frees_what_it_undoes_and_drops(world):
    with pytest.raises(ValueError, match="gives up"):
        world.run("book Ritz", "mail bob", then=give_up)
    world.run("book Ritz", "mail bob")
    assert world.log == ["book Ritz", "cancel Ritz", "book Ritz", "mail bob"]
    assert world.standing() == ["book/Ritz", "mail/bob"]
    assert len(set(world.keys)) == 3  # the receiver must not take the new booking for the old one


def test_a_key_stays_taken_until_its_effect_is_really_undone(world):
    world.faults = {"cancel": ["refuse"] * 6}
    with pytest.raises(Unsettled):
        world.run("book Ritz", then=give_up)
    with pytest.raises(KeyInDoubt, match="not undone"):
        world.run("book Ritz")
    world.run("book Ritz")
    assert world.log == ["book Ritz", "cancel Ritz", "book Ritz"]


def test_no_result_is_given_out_before_its_commit(world):
    first, second = world.begin("book Ritz"), world.begin()
    with pytest.raises(KeyTaken):
        second.call("book", "Ritz")
    first.commit()
    assert second.call("book", "Ritz") == "Ritz #1"
    second.commit()
    assert world.runtime.history()[1].io == ()


def test_a_caller_undoes_a_holder_that_has_died(world):
    world.begin("book Ritz", "mail bob")
    world.outlast_leases()
    world.run("mail bob")
    assert world.log == ["book Ritz", "cancel Ritz", "mail bob"]


def test_a_retraction_frees_the_key_and_takes_those_who_had_the_result(world):
    world.run("book Ritz")
    world.runtime.run("second", lambda tx: tx.write("room", tx.call("book", "Ritz")))
    late = world.begin("book Ritz")
    with pytest.raises(UsageError, match="retract operation 1"):
        world.runtime.resolve_effect("book/Ritz", "undone")
    assert [op.agent for op in world.runtime.retract(1)] == ["agent", "second"]
    assert (world.runtime.get("room"), world.standing()) == (None, [])
    world.run("book Ritz")
    with pytest.raises(Conflict, match="has been undone"):
        late.commit()
    assert world.log == ["book Ritz", "cancel Ritz", "book Ritz"]


def test_compaction_keeps_the_key_and_leaves_no_unknown_predecessor(world):
    world.run("book Ritz"), world.run("book Ritz")
    assert world.runtime.history()[1].preds == {1}
    world.runtime.compact(keep=1)
    world.run("book Ritz")
    assert ([op.preds for op in world.runtime.history()], world.log) == ([set(), set()], ["book Ritz"])


def test_a_pivot_that_is_taken_over_does_not_leak(world, tmp_path):
    for _ in range(2):
        with pytest.raises(Unsettled):
            world.run("book Ritz", "charge card", then=give_up)
        assert world.unfinished() == [("charge", "not undone")]
    world.run("book Ritz", "charge card")
    assert (world.log.count("charge card"), world.unfinished()) == (1, [])
    world.runtime.export(tmp_path / "trace.jsonl")
    assert_clean(tmp_path / "trace.jsonl")


def test_a_pivot_that_a_person_makes_good_frees_its_key(world):
    with pytest.raises(Unsettled):
        world.run("charge card", then=give_up)
    world.runtime.resolve_effect("charge/card", "undone")
    world.run("charge card")
    assert (world.log, world.standing()) == (["charge card"] * 2, ["charge/card"])


@pytest.mark.parametrize("best", ["Ritz", "Ibis"])
def test_branches_may_hold_one_key(world, best):
    def stay(hotel):
        return lambda tx: (tx.call("book", hotel), tx.call("mail", "bob"), hotel)[2]

    assert world.runtime.speculate("agent", [stay("Ritz"), stay("Ibis")], score=best.__eq__) == best
    world.run("mail bob")
    assert (world.log.count("mail bob"), world.standing()) == (1, [f"book/{best}", "mail/bob"])


def test_of_branches_that_would_both_act_one_fails(world):
    works = [lambda tx: tx.call("book", "Ritz")] * 2
    assert (world.runtime.speculate("agent", works, score=len), world.log) == ("Ritz #1", ["book Ritz"])


def test_two_that_want_each_others_key_both_commit(url):
    world, barrier = KeyedWorld(url), threading.Barrier(2)

    def work(first, second):
        def mail_both(tx):
            tx.call("mail", first)
            if tx.attempt == 1:
                barrier.wait()
            tx.call("mail", second)

        return world.runtime.run(first, mail_both)

    with world.runtime, ThreadPoolExecutor(2) as pool:
        list(pool.map(work, "ab", "ba"))
    assert (sorted(world.log), world.runtime.stats.retries) == (["mail a", "mail b"], 1)


def test_after_a_pivot_it_is_the_other_that_gives_way(world):
    world.declare_on(world.runtime, resources=["desk"])
    charged, booked = asyncio.Event(), asyncio.Event()

    async def buyer(tx):
        await tx.acall("charge", "card")
        charged.set()
        await booked.wait()
        await tx.acall("book", "Ritz")

    async def other(tx):  # it has the key, and its commit waits for the buyer's earlier epoch
        await charged.wait()
        await tx.acall("book", "Ritz")
        booked.set()

    async def both():
        await asyncio.gather(world.runtime.arun("buyer", buyer), world.runtime.arun("other", other))

    asyncio.run(asyncio.wait_for(both(), 30))
    assert world.log == ["charge card", "book Ritz", "cancel Ritz", "book Ritz"]
