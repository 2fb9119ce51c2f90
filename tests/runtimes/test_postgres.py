"""What is particular to PostgreSQL: round trips, connections, poolers, settings and roles."""

import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psycopg
import pytest
from postgres import pooler

from latticework import Runtime, StoreError, check
from latticework.proofs.shell.stores import keeps_what_is_put


def increment(tx):
    tx.write("n", (tx.read("n") or 0) + 1)


@pytest.fixture
def pooled(postgres_server):
    """Turns a URL of the server into one of a pooler before it."""
    with pooler(postgres_server) as port:
        yield lambda url: url.replace(f":{postgres_server.port}/", f":{port}/")


@pytest.fixture(params=["direct", "pooled"])
def route(request):
    return request.getfixturevalue("pooled") if request.param == "pooled" else str


def test_it_keeps_what_is_put(postgres_server, route):
    assert list(keeps_what_is_put(route(postgres_server.new_schema()), Random(0), 30)) == []


def test_an_operation_is_four_round_trips_and_holds_the_lock_over_the_last(postgres_server, monkeypatch):
    with Runtime("L4", postgres_server.new_schema()) as runtime:
        trips, send = [], runtime.store._send
        monkeypatch.setattr(runtime.store, "_send", lambda *args: (trips.append(args[1]), send(*args))[1])
        runtime.run("a", lambda tx: (increment(tx), tx.write("other", 1), tx.append("notes", "one")))
    assert [any("LOCK" in sql for sql, _ in trip) for trip in trips] == [False, False, True, False]


def test_threads_read_while_one_exports_and_another_commits(postgres_server):
    with Runtime("L4", postgres_server.new_schema()) as runtime, ThreadPoolExecutor(2) as pool:
        runtime.run("a", increment)
        inside, done = threading.Barrier(3), threading.Event()

        def stay_in(section):
            with section():
                inside.wait(60)
                done.wait(60)

        for section in (runtime.store.snapshot, runtime.store.atomic):
            pool.submit(stay_in, section)
        inside.wait(60)
        try:
            assert runtime.get("n") == 1
        finally:
            done.set()


def test_behind_a_pooler_all_commit_and_nothing_is_left_for_other_clients(postgres_server, pooled):
    urls = [pooled(postgres_server.new_schema()) for _ in range(2)]

    def work(number):
        with Runtime("L4", urls[number % 2]) as runtime:
            for _ in range(20):
                runtime.run(f"agent{number}", increment)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    for url in urls:
        with Runtime("L4", url) as runtime:
            assert (runtime.get("n"), check(url).found) == (40, ())
    left = (
        "SELECT (SELECT count(*) FROM pg_prepared_statements), count(*) FROM pg_settings"
        " WHERE source = 'session' AND name != 'client_encoding'"
    )
    plain = pooled(postgres_server.url())
    with psycopg.connect(plain) as one, psycopg.connect(plain) as other:  # which take the whole pool
        assert [each.execute(left).fetchone() for each in (one, other)] == [(0, 0), (0, 0)]


def test_the_urls_lock_timeout_is_honoured(postgres_server, route):
    url = postgres_server.new_schema()
    with Runtime("L4", url) as slow, Runtime("L4", route(f"{url}%20-c%20lock_timeout%3D50ms")) as hasty:
        assert slow.store._query("SHOW lock_timeout") == [("30s",)]
        assert hasty.store._query("SHOW lock_timeout") == [("50ms",)]
        with slow.store.atomic(), pytest.raises(StoreError, match="lock timeout"):
            hasty.run("a", increment)
        hasty.run("a", increment)
        assert slow.get("n") == 1


def test_a_commit_is_durable_though_the_database_says_otherwise(postgres_url, route):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET synchronous_commit = off")
    with Runtime("L4", route(postgres_url)) as runtime, runtime.store.atomic():
        assert runtime.store._query("SHOW synchronous_commit") == [("on",)]


def test_any_name_and_text_come_back_as_they_went(postgres_server):
    odd = {name: name for name in ("'", "\\", "\\'; --", "%s %b ? $1", '"{,}"', "\n", "\U0001f600")}
    with Runtime("L4", postgres_server.new_schema()) as runtime:
        runtime.run("'\\", lambda tx: [tx.write(*each) for each in odd.items()])
        assert runtime.run("a", lambda tx: tx.read_many(odd)) == runtime.state() == odd


@pytest.fixture
def role(postgres_url):
    """An administrator's connection, and the name and URL of a role that has a schema of its own name."""
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        name = f"worker_{admin.info.dbname}"
        admin.execute(f"CREATE ROLE {name} LOGIN; CREATE SCHEMA AUTHORIZATION {name}")
        with Runtime("L4", postgres_url) as shared:
            shared.run("a", increment)
        yield admin, name, postgres_url.replace("postgres@", f"{name}@")
        made = admin.execute("SELECT count(*) FROM pg_tables WHERE schemaname = %s", [name])
        assert made.fetchone() == (0,)


def test_a_role_with_its_own_schema_uses_the_store_that_its_path_shows(role):
    admin, name, url = role
    admin.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {name}")
    with Runtime("L4", url) as runtime:
        runtime.run("b", increment)
        assert runtime.get("n") == 2


def test_a_role_that_may_only_read_can_check(role):
    admin, name, url = role
    admin.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name}")
    assert check(url).found == ()


def test_a_role_that_may_not_use_the_store_makes_no_other(role):
    admin, _, url = role
    with pytest.raises(StoreError, match="permission denied"):
        Runtime("L4", url)
    admin.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
    with pytest.raises(StoreError, match="GRANT USAGE ON SCHEMA public"):
        Runtime("L4", url)


def test_a_store_in_a_roles_own_schema_is_not_silently_doubled(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        name = f"first_{admin.info.dbname}"
        admin.execute(f"CREATE ROLE {name} LOGIN; CREATE SCHEMA AUTHORIZATION {name}")
    with Runtime("L4", postgres_url.replace("postgres@", f"{name}@")) as first:
        first.run("a", increment)
    with pytest.raises(StoreError, match=f"in the schema {name}, which only the role of that name"):
        Runtime("L4", postgres_url)
    for schema, n in ((name, 1), ("public", None)):
        with Runtime("L4", f"{postgres_url}?options=-csearch_path%3D{schema}") as chosen:
            assert chosen.get("n") == n
