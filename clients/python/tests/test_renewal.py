"""These run against a fake Remit, and move the wall clock as a machine's sleep does. e2e/identity uses the real one."""

import json
import os
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import parse_qsl

from remit_client import AlreadyAllowed, Problem, Remit, Unavailable


class FakeRemit(ThreadingHTTPServer):
    request_queue_size = 32

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.forms: list[dict[str, str]] = []
        self.secrets: set[str] = set()
        self.refusals: list[int] = []  # the statuses of the next exchanges
        self.replayed = False

    def answer(self, path: str, bearer: str, body: str) -> tuple[int, dict[str, Any]]:
        if bearer == "runner":
            return 200, {"value": path}
        if path == "/oauth/token":
            self.forms.append(dict(parse_qsl(body)))
            if self.refusals:
                return self.refusals.pop(), {"error": "x", "error_description": "not " + self.forms[-1]["subject_token"]}
            secret = f"secret-{len(self.forms)}"
            self.secrets.add(secret)
            return 200, {"access_token": secret, "expires_in": 900}
        if bearer not in self.secrets:
            return 401, {"code": "unauthorized", "detail": "the key is unknown"}
        return 200, {"intent_id": "i", "decision": "allow", "permit": "p", "replayed": self.replayed}


class Handler(BaseHTTPRequestHandler):
    server: FakeRemit

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, answer = self.server.answer(self.path, self.headers.get("Authorization", "").removeprefix("Bearer "), body)
        self.send_response(status)
        self.send_header("Content-Type", "application/problem+json" if status == 401 else "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_: Any) -> None:
        """Keep the tests' output short."""


class RenewalTest(unittest.TestCase):
    def setUp(self) -> None:
        self.fake = self.enterContext(FakeRemit())
        threading.Thread(target=self.fake.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.fake.shutdown)
        self.url = f"http://127.0.0.1:{self.fake.server_port}"
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory()), "token")
        self.file.write_text("first-jwt\n")
        self.clock = self.enterContext(mock.patch("time.time", return_value=time.time()))
        self.enterContext(mock.patch.dict(os.environ, {"REMIT_URL": self.url}, clear=True))
        self.remit = Remit(token_file=self.file, patience=0)

    def expect(self, exchanges: int) -> None:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(self.remit.guard("free")(lambda n: n), range(8)))
        self.assertEqual(len(self.fake.forms), exchanges)

    def test_a_secret_is_renewed_once_and_from_the_file_as_it_is_then(self) -> None:
        self.expect(1)
        self.clock.return_value += 540
        self.expect(1)
        self.file.write_text("second-jwt")
        self.clock.return_value += 120
        self.expect(2)
        self.assertEqual([form["subject_token"] for form in self.fake.forms], ["first-jwt", "second-jwt"])
        self.fake.secrets.clear()
        self.expect(3)

    def test_a_valid_secret_outlasts_failed_renewals_and_then_calls_fail(self) -> None:
        self.expect(1)
        self.fake.refusals = [400, 503, 400]
        self.clock.return_value += 660
        self.expect(2)
        self.clock.return_value += 300
        for error in (Unavailable, Problem):
            with self.assertRaisesRegex(error, r"not \[token\]$"), self.remit.permit("free", {}):
                self.fail("it ran")

    def test_a_retried_exchange_does_not_run_a_call_that_was_already_allowed(self) -> None:
        self.fake.refusals, self.fake.replayed = [503], True
        with self.assertRaises(AlreadyAllowed), Remit(token_file=self.file).permit("free", {}):
            self.fail("it ran")

    def test_a_bad_token_file_is_named_and_no_token_is_shown(self) -> None:
        for path, cause in [(self.file.with_name("missing"), "No such file"), ("eyJhbGciOi.secret.part", "as a path")]:
            with self.assertRaisesRegex(Problem, cause) as raised:
                Remit(token_file=path).current_secret()
            self.assertNotIn("eyJ", str(raised.exception))

    def test_the_environment_gives_a_key_before_a_file_before_github(self) -> None:
        os.environ.update(ACTIONS_ID_TOKEN_REQUEST_URL=self.url + "/job?v=2", ACTIONS_ID_TOKEN_REQUEST_TOKEN="runner")
        for name, value in [("REMIT_GITHUB_AUDIENCE", "a&b"), ("REMIT_TOKEN_FILE", str(self.file)), ("REMIT_KEY", "fixed")]:
            os.environ[name] = ""
            self.assertRaisesRegex(ValueError, name + " is empty", Remit)
            os.environ[name] = value
            secret = Remit().current_secret()
        self.assertEqual(secret, "fixed")
        self.assertEqual([form["subject_token"] for form in self.fake.forms], ["/job?v=2&audience=a%26b", "first-jwt"])
        self.assertEqual(Remit(token_file=self.file).current_secret(), "secret-3")
        self.assertRaisesRegex(ValueError, "only one", Remit, key="fixed", token_file=self.file)
