"""Killed processes, a crashed server, a full disk and cut connections."""

import asyncio
import multiprocessing
import os
import random
import resource
import select
import signal
import socket
import threading
import time
from contextlib import suppress

import pytest
from postgres import Server

from latticework.runtimes.errors import Conflict, Finished, OutcomeUnknown, StoreError
from latticework.runtimes.runtime import Runtime
from latticework.spec.values import thaw
from latticework.traces.api import check

FORK = multiprocessing.get_context("fork")


def transfer(tx):
    n = (tx.read("count") or 0) + 1
    for cell, value in {"count": n, "debit": -n, "credit": n}.items():
        tx.write(cell, value)
    return n


def assert_whole(runtime, acknowledged, in_flight):
    state, history = runtime.state(), runtime.history()
    assert acknowledged <= state["count"] <= acknowledged + in_flight
    assert state == {"count": len(history), "debit": -len(history), "credit": len(history)}
    assert check(history).found == ()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_kill_9_at_random_moments(make):
    pauses = random.Random(0)
    for _ in range(8):
        receiver, sender = FORK.Pipe(duplex=False)

        def main(sender=sender):
            runtime = Runtime("L4", make.url)
            while True:
                sender.send(runtime.run("victim", transfer))

        child = FORK.Process(target=main)
        child.start()
        sender.close()
        acknowledged = receiver.recv()
        time.sleep(pauses.uniform(0, 0.02))
        child.kill()
        child.join()
        with suppress(EOFError):
            while True:
                acknowledged = receiver.recv()
        runtime = make()
        with runtime.store.atomic():  # waits for a commit that the server is still making
            assert_whole(runtime, acknowledged, in_flight=1)
        runtime.close()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
@pytest.mark.parametrize("step", ["commit", "retract"])
def test_kill_9_before_each_statement(make, step):
    runtime = make()
    for _ in range(3):
        runtime.run("a", transfer)
    before = runtime.history()

    def main(statements):
        send = runtime.store._send

        def send_or_die(*args):
            nonlocal statements
            statements -= 1
            if statements < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return send(*args)

        runtime.store._send = send_or_die
        runtime.run("a", transfer) if step == "commit" else runtime.retract(2)

    for statements in range(100):
        child = FORK.Process(target=main, args=(statements,))
        child.start()
        child.join()
        if child.exitcode != -signal.SIGKILL:
            break
        assert (runtime.history(), runtime.state()) == (before, {"count": 3, "debit": -3, "credit": 3})
    assert (child.exitcode, statements > 3) == (0, True)
    assert runtime.get("count") == (4 if step == "commit" else 1)


def note_taker(url, acknowledged):
    """Tasks that queue to append to one long value, and compact now and then. They outlive the server."""

    async def take_notes(runtime):
        while True:
            note = os.urandom(300).hex()
            with suppress(StoreError, Conflict):
                await runtime.arun("taker", lambda tx, note=note: tx.append("notes", note), queue=["notes"])
                os.write(acknowledged, f"{note}\n".encode())
                if note < "1":
                    runtime.compact(keep=5)
            await asyncio.sleep(0.001)

    async def main():
        while True:
            with suppress(StoreError), Runtime("L4", url, lease=0.3) as runtime:
                await asyncio.gather(*(take_notes(runtime) for _ in range(3)))
            await asyncio.sleep(0.01)

    asyncio.run(main())


def storm(url, file, kills, after_kill=lambda number: None):
    """Kills one of two processes whenever a few more notes are acknowledged. Returns how many were."""
    chance, acknowledged = random.Random(0), os.open(file, os.O_CREAT | os.O_WRONLY | os.O_APPEND)
    children = []
    try:
        for number in range(kills):
            while len(children) < 2:
                children.append(FORK.Process(target=note_taker, args=(url, acknowledged)))
                children[-1].start()
            enough, deadline = file.stat().st_size + 600 * chance.randint(1, 6), time.monotonic() + 60
            while file.stat().st_size < enough:
                assert time.monotonic() < deadline, "the queue has stopped"
                time.sleep(chance.uniform(0, 0.01))
            victim = children.pop(chance.randrange(2))
            victim.kill()
            victim.join()
            after_kill(number)
    finally:
        for child in children:
            child.kill()
            child.join()
        os.close(acknowledged)
    with Runtime("L4", url) as runtime:
        runtime.run("last", lambda tx: tx.append("notes", "end"), queue=["notes"])
        notes, history = runtime.get("notes"), runtime.history()
        assert runtime.store.scan("claims") == runtime.store.scan("waiters") == []
    assert set(file.read_text().split()) <= set(notes)
    assert len(set(notes)) == len(notes) == history[-1].id
    assert all(thaw(op.write_values["notes"]) == notes[: op.id] for op in history)
    assert check(url).found == ()
    return len(notes)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_kill_9_in_a_queue_that_appends_and_compacts(new_url, tmp_path):
    assert storm(new_url(), tmp_path / "acknowledged", kills=4) > 4


def test_a_crash_and_restart_of_postgres():
    server = Server()
    try:
        runtime, idle = Runtime("L4", server.url()), Runtime("L4", server.url())
        acknowledged = runtime.run("a", transfer)
        crash = threading.Thread(target=server.stop)
        crash.start()
        with pytest.raises(StoreError, match="PostgreSQL database postgres on 127") as caught:
            while True:
                acknowledged = runtime.run("a", transfer)
        crash.join()
        with pytest.raises(StoreError):
            runtime.get("count")
        server.start()
        if isinstance(caught.value, OutcomeUnknown):
            acknowledged += runtime.resolve(caught.value) is not None
        assert_whole(runtime, acknowledged, in_flight=0)
        assert idle.run("b", transfer) == acknowledged + 1
    finally:
        server.destroy()


def fill(runtime):
    """Commits until the store fails, and returns how many were acknowledged, and the error."""
    for acknowledged in range(1000):
        try:
            runtime.run("a" * 500, transfer)
        except StoreError as error:
            return acknowledged, error
    raise AssertionError("the store never failed")


def test_a_full_sqlite_database_says_so_and_loses_nothing(tmp_path):
    runtime = Runtime("L4", f"sqlite:///{tmp_path}/a.db")
    runtime.store._query("PRAGMA max_page_count = 24")
    acknowledged, error = fill(runtime)
    assert type(error) is StoreError
    assert "disk is full" in str(error)
    assert_whole(runtime, acknowledged, in_flight=0)
    assert runtime.run("a", transfer) == acknowledged + 1  # the limit went with the connection


def test_a_file_that_cannot_grow_loses_nothing(tmp_path):
    url, results = f"sqlite:///{tmp_path}/a.db", FORK.SimpleQueue()

    def main():
        runtime = Runtime("L4", url)
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
        results.put(fill(runtime))

    child = FORK.Process(target=main)
    child.start()
    child.join()
    assert child.exitcode == 0
    acknowledged, error = results.get()
    assert type(error) is StoreError
    assert_whole(Runtime("L4", url), acknowledged, in_flight=0)


class Relay:
    """Passes bytes to the test's own server, and can cut the line just before or just after a COMMIT."""

    def __init__(self, port):
        self.cut = None
        self._target = ("127.0.0.1", port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                with client, socket.create_connection(self._target) as server:
                    self._relay(client, server)

    def _relay(self, client, server):
        while True:
            source = select.select([client, server], [], [])[0][0]
            data = source.recv(65536)
            if not data:
                return
            if self.cut and source is client and self.cut[1] in data:
                (when, _), self.cut = self.cut, None
                if when == "after":
                    server.sendall(data)
                    server.recv(65536)
                return
            (server if source is client else client).sendall(data)


@pytest.fixture
def relayed(postgres_server):
    relay = Relay(postgres_server.port)
    url = postgres_server.new_schema().replace(f":{postgres_server.port}/", f":{relay.port}/")
    with relay.listener, Runtime("L4", url) as runtime:
        yield relay, runtime
        relay.listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(("when", "id"), [("before", None), ("after", 1)])
def test_a_commit_in_doubt_is_never_run_again_and_can_be_resolved(relayed, when, id):
    (relay, runtime), txs = relayed, []
    relay.cut = (when, b"COMMIT\0")
    with pytest.raises(OutcomeUnknown, match="may or may not") as caught:
        runtime.run("a", lambda tx: (txs.append(tx), transfer(tx)))
    assert [tx.status for tx in txs] == ["in doubt"]
    with pytest.raises(Finished):
        txs[0].commit()
    assert (runtime.resolve(caught.value), runtime.get("count")) == (id, id)


def test_a_connection_lost_before_the_commit_is_a_plain_failure(relayed):
    relay, runtime = relayed
    relay.cut = ("after", b"LOCK TABLE")  # nothing has been written yet, so it just begins again
    assert (runtime.run("a", transfer), relay.cut) == (1, None)
    relay.cut = ("after", b"UPDATE latticework_log")
    with pytest.raises(StoreError, match="nothing was changed") as caught:
        runtime.retract(1)
    assert not isinstance(caught.value, OutcomeUnknown)
    assert runtime.run("a", transfer) == 2
