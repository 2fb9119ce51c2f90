"""Real processes that are killed, and what a new one and the command line make of their outbox."""

import json
import multiprocessing
import os
import signal
import time

import pytest
from effects_world import World, until

from latticework import Runtime, StoreError
from latticework.cli import main
from latticework.runtimes.gated import Unsettled


class Receiver:
    """A file, which outlives its sender. Each line is a request, with its key."""

    def __init__(self, folder, url, deduplicates, dies=None, **options):
        self.path, self.deduplicates, self.dies = folder / "received", deduplicates, dies
        self.path.touch()
        self.runtime = Runtime("gated", url, **options)
        self.runtime.declare(
            "send", self.send, "irreversible", resources=["inbox"], deduplicates=deduplicates
        )
        self.runtime.declare("book", self.send, "reversible", undo=self.cancel, deduplicates=deduplicates)

    def send(self, what, idempotency_key):
        self.die_if(f"before {what}")
        with self.path.open("a") as file:
            file.write(f"{idempotency_key} {what}\n")
        self.die_if(f"after {what}")

    def cancel(self, what, idempotency_key):
        self.send(f"un{what}", idempotency_key)

    def die_if(self, moment):
        if moment == self.dies:
            os.kill(os.getpid(), signal.SIGKILL)

    def applied(self):
        lines = self.path.read_text().splitlines()
        return [line.split()[1] for line in (dict.fromkeys(lines) if self.deduplicates else lines)]

    def trip(self, tx):
        tx.call("book", "hotel")
        tx.call("send", "first")
        tx.call("send", "second")
        tx.write("trip", True)
        self.die_if("before the commit")


def killed(folder, url, deduplicates, moment, **options):
    """The receiver and the runtime of a process that starts after another was killed at that moment."""

    def doomed():
        receiver = Receiver(folder, url, deduplicates, moment, **options)
        receiver.runtime.run("agent", receiver.trip)

    process = multiprocessing.get_context("fork").Process(target=doomed)
    process.start()
    process.join(60)
    assert process.exitcode == -signal.SIGKILL
    receiver = Receiver(folder, url, deduplicates, clock=lambda: time.time() + 61)
    return receiver, receiver.runtime


@pytest.mark.parametrize("moment", ["before first", "after first"])
def test_a_deduplicated_send_happens_exactly_once(tmp_path, durable_url, moment):
    receiver, runtime = killed(tmp_path, durable_url, True, moment)
    assert (runtime.get("trip"), runtime.history()[0].co) == (True, ("0:book",))
    assert (runtime.recover(), receiver.applied()) == ([], ["hotel", "first", "second"])
    assert runtime.history()[0].co == runtime.history()[0].io


@pytest.mark.parametrize(
    ("moment", "finding"), [("before first", "did-not-happen"), ("after first", "happened")]
)
def test_any_other_send_is_in_doubt(tmp_path, durable_url, moment, finding):
    receiver, runtime = killed(tmp_path, durable_url, False, moment)
    before = receiver.applied()
    doubt, behind = runtime.recover()
    assert (doubt.state, doubt.args, behind.state) == ("in doubt", ["first"], "not sent")
    assert (receiver.applied(), runtime.history()[0].co) == (before, ("0:book",))
    assert main(["effects", durable_url, "--resolve", doubt.key, finding]) == 0
    assert (runtime.recover(), receiver.applied()) == ([], ["hotel", "first", "second"])


@pytest.mark.parametrize("moment", ["before hotel", "after hotel", "before the commit"])
def test_a_death_before_the_commit_is_undone_and_sends_nothing(tmp_path, durable_url, moment):
    receiver, runtime = killed(tmp_path, durable_url, True, moment)
    assert (runtime.recover(), receiver.applied(), runtime.get("trip")) == ([], ["hotel", "unhotel"], None)


@pytest.mark.parametrize(
    ("moment", "applied"),
    [("after first", ["hotel", "first", "second"]), ("before the commit", ["hotel", "unhotel"])],
)
def test_a_killed_workers_effects_are_finished_with_no_call(tmp_path, durable_url, moment, applied):
    receiver = Receiver(tmp_path, durable_url, True, lease=0.4)
    with receiver.runtime as runtime:
        killed(tmp_path, durable_url, True, moment, lease=0.4, recovers=False)[1].close()
        until(lambda: receiver.applied() == applied and not runtime.outbox.ledgers())


def test_the_next_in_line_finishes_a_dead_workers_outbox_first(tmp_path, durable_url):
    receiver, runtime = killed(tmp_path, durable_url, True, "after first")
    runtime.run("next", lambda tx: tx.call("send", "third"))
    assert receiver.applied() == ["hotel", "first", "second", "third"]


def test_recovery_waits_for_the_lease_unless_forced_and_needs_the_tools(tmp_path):
    url = f"sqlite:///{tmp_path}/agents.db"
    killed(tmp_path, url, True, "after first")
    assert [effect.state for effect in Runtime("gated", url).recover()] == ["under way"]
    assert "has no function for send@" in Runtime("gated", url).recover(force=True)[0].error
    assert Receiver(tmp_path, url, True).runtime.recover() == []


def test_the_outbox_is_written_with_the_commit_or_not_at_all(stored_world, monkeypatch):
    world = stored_world

    def fail(entry):
        raise StoreError("the disk is full")

    monkeypatch.setattr(world.runtime.store, "amend", fail)  # the commit's last write
    with pytest.raises(StoreError, match="full"):
        world.run("book hotel", "mail bob", then=lambda tx: tx.write("trip", True))
    assert (world.runtime.recover(), world.runtime.get("trip")) == ([], None)
    assert world.log == ["book hotel", "cancel hotel"]


def test_an_outbox_of_a_later_version_is_refused(world):
    with world.runtime.store.atomic():
        world.runtime.store.put("outbox", "token", {"version": 2})
    with pytest.raises(StoreError, match="upgrade"):
        world.runtime.recover()


def test_the_command_lists_and_resolves(tmp_path, capsys):
    world = World(f"sqlite:///{tmp_path}/agents.db")
    world.faults = {"lock": ["lose"]}
    with pytest.raises(Unsettled):
        world.run("lock \x1b[31mroom")
    key = world.keys[0]

    assert main(["effects", world.url]) == 1
    listing = capsys.readouterr().out
    assert (
        f'{key}  in doubt  lock("\\u001b[31mroom")  in an attempt by agent\n    TimeoutError: no answer'
        in listing
    )
    assert main(["effects", world.url, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["effects"][0]["key"] == key

    assert main(["effects", world.url, "--resolve", key, "happened", "--result", '"room #1"']) == 0
    assert "not undone" in capsys.readouterr().out
    assert main(["effects", world.url, "--resolve", key, "undone"]) == main(["effects", world.url]) == 0
    assert capsys.readouterr().out.endswith("No effect is unfinished.\n")
    assert world.runtime.history()[0].compensated == ("0:lock",)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sqlite:///missing.db"], "no SQLite database"),
        (["sqlite:///text.db"], "not a database"),
        (["agents.db"], "a store's URL"),
        (["sqlite:///agents.db", "--resolve", "key", "happened"], "no unfinished effect"),
        (["sqlite:///agents.db", "--resolve", "key", "maybe"], "no finding"),
        (["sqlite:///agents.db", "--result", "1"], "goes with"),
        (["sqlite:///agents.db", "--resolve", "key", "happened", "--result", "{"], "not JSON"),
    ],
)
def test_the_command_refuses_bad_input(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    Runtime("gated", "sqlite:///agents.db").close()
    (tmp_path / "text.db").write_text("These are somebody's notes, and not a database.\n" * 9)
    assert main(["effects", *words]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "missing.db").exists()
