"""`latticework mcp`: run an MCP server behind the guard, on standard input and output."""

import argparse
import asyncio
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from latticework.runtimes.adapters.tools_file import read_tools
from latticework.runtimes.errors import StoreError
from latticework.runtimes.mcp.history import History
from latticework.runtimes.mcp.proxy import LEASE, relay
from latticework.runtimes.mcp.server import ServerGone
from latticework.runtimes.recording.values import digest
from latticework.runtimes.runtime import Runtime
from latticework.spec.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--url URL] [--tools FILE.toml] [--contents] [--print-url] -- SERVER COMMAND..."
    add = parser.add_argument
    add("--url", help="the store at which proxies take turns (default: a private one for this command)")
    add("--tools", metavar="FILE.toml", help="what each tool reads and writes, and the keys of its effects")
    add("--contents", action="store_true", help="record arguments and results, and not their digests")
    add("--print-url", action="store_true", help="print the private store's URL, for `check`, and exit")
    add("command", nargs=argparse.REMAINDER, metavar="SERVER COMMAND", help="what starts the server")


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise UsageError("name the server, as in: latticework mcp -- npx @modelcontextprotocol/server-memory")
    if args.print_url:
        print(args.url or f"sqlite:///{private_store(command)}")
        return 0
    uses = read_tools(args.tools) if args.tools is not None else {}
    logging.basicConfig(format="latticework: %(message)s")
    # Unwinding would free the turn while the server still works. A death leaves it to the lease.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        url = f"sqlite:///{_made_private(private_store(command))}" if args.url is None else args.url
        with Runtime(url=url, lease=LEASE) as runtime:
            # Not `sys.stdin`, which Python cannot close at exit while a thread is reading it.
            source, sink = (os.fdopen(os.dup(0), "rb"), sys.stdout.buffer)
            asyncio.run(relay(command, History(runtime, args.contents), uses, source, sink))
    except (StoreError, ServerGone) as error:
        raise UsageError(str(error)) from None
    return 0


def private_store(command: Sequence[str]) -> Path:
    """Of the environment only HOME counts: clients pass on different parts, and must still meet."""
    return Path.home() / ".local" / "state" / "latticework" / "mcp" / f"{digest(list(command))}.db"


def _made_private(store: Path) -> Path:
    store.parent.mkdir(0o700, parents=True, exist_ok=True)
    if store.parent.stat().st_uid != os.geteuid():
        raise UsageError(f"{store.parent} belongs to another user; remove it, or name a store with --url")
    store.parent.chmod(0o700)
    store.touch(0o600)
    return store
