"""A travel company and a mail server on loopback HTTP. They count what reaches them, and fail on demand."""

import http.client
import json
import random
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Refused(Exception):
    """The service said no, and did nothing."""


class Services:
    """Half of the `faults` are refusals. In the others the request is applied, and the reply is lost."""

    def __init__(self, faults: float = 0.0, mail_deduplicates: bool = False) -> None:
        self.faults, self.mail_deduplicates = faults, mail_deduplicates
        self.reset(seed=0)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.services = self
        self._client = http.client.HTTPConnection(*self._server.server_address, timeout=30)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self, seed: int) -> None:
        self.bookings: dict[str, tuple[str, str]] = {}  # those that stand, by key: what, and for which date
        self.mails: Counter[str] = Counter()  # deliveries, by the date that they confirm
        self._keys: set[str] = set()  # kept after a cancellation, or a late copy would book again
        self._seed, self._requests = seed, Counter()

    def post(self, path: str, key: str, **body: str) -> None:
        """The client's side, for one thread at a time."""
        try:
            self._client.request("POST", path, json.dumps(body).encode(), {"Idempotency-Key": key})
            response = self._client.getresponse()
            response.read()
        except ConnectionError:
            self._client.close()
            raise
        if response.status != 204:
            raise Refused(f"{path} answered {response.status}")

    def receive(self, path: str, key: str, body: dict[str, str]) -> int | None:
        """The status to answer with, or None to hang up."""
        with self._lock:
            # The nth request of one kind meets the same luck, whichever strategy sends it.
            kind = (path, body.get("what"))
            self._requests[kind] += 1
            luck = random.Random(f"{self._seed} {kind} {self._requests[kind]}").random()
            if luck < self.faults / 2:
                return 503
            if path == "/cancel":
                self.bookings.pop(key, None)
            elif path == "/book" and key not in self._keys:
                self.bookings[key] = (body["what"], body["date"])
            elif path == "/mail" and not (self.mail_deduplicates and key in self._keys):
                self.mails[body["date"]] += 1
            self._keys.add(key)
            return None if luck < self.faults else 204

    def __enter__(self) -> "Services":
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.services.receive(self.path, self.headers["Idempotency-Key"], body)
        if status is None:
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        """Keeps quiet."""
