"""A real PostgreSQL on loopback, for any test: `from postgres import postgres_server, postgres_url`.

`postgres_url` is a new, empty database. One server serves the whole process, and stops when it exits.
"""

import atexit
import functools
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def find_binaries():
    on_path = shutil.which("initdb")
    installed = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    return Path(on_path).resolve().parent if on_path else installed[-1].parent if installed else None


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Use `shared_server()`, unless the test stops or restarts it.

    Tests crash processes and never the machine, so only a benchmark asks for `fsync`.
    """

    def __init__(self, fsync="off"):
        self._fsync = fsync
        self.binaries = find_binaries()
        if self.binaries is None:
            unavailable("PostgreSQL is not installed: no initdb on PATH or under /usr/lib/postgresql")
        try:
            import psycopg  # noqa: F401
        except ImportError:
            unavailable("PostgreSQL needs psycopg: pip install 'latticework[postgres]'")
        self.folder = Path(tempfile.mkdtemp(prefix="latticework-postgres-"))
        self._databases = itertools.count()
        self.user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.port = free_port()
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def _run(self, program, *arguments, check=True):
        command = [self.binaries / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=120, **self.user
        )
        assert not check or done.returncode == 0, f"{program} failed: {done.stdout}{done.stderr}"

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        options += f" -c fsync={self._fsync}"
        self._run("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def stop(self):
        """As in a crash: no checkpoint is made, so the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)

    def destroy(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        import psycopg

        name = f"test{next(self._databases)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self):
        """The URL of an empty schema, which is far quicker to make than a database."""
        import psycopg

        name = f"test{next(self._databases)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"


@contextmanager
def pooler(server, pool_size=2):
    """A real PgBouncer in transaction mode before that server. Gives its port."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        unavailable("PgBouncer is not installed: no pgbouncer on PATH or in /usr/sbin")
    port = free_port()
    users, settings = server.folder / "users.txt", server.folder / f"pgbouncer-{port}.ini"
    users.write_text('"postgres" ""\n')
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {users}\n"
        f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nserver_round_robin = 1\n"
    )
    with subprocess.Popen([program, "-q", settings], **server.user) as process:
        try:
            while not is_listening(port):
                assert process.poll() is None, "PgBouncer did not start"
                time.sleep(0.01)
            yield port
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@functools.cache
def shared_server():
    server, owner = Server(), os.getpid()
    atexit.register(lambda: os.getpid() == owner and server.destroy())
    return server


@pytest.fixture
def postgres_server():
    return shared_server()


@pytest.fixture
def postgres_url():
    return shared_server().new_database()
