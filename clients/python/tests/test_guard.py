"""These need a running Remit. scripts/test -all starts one, with the policy and the approver of e2e/agents/clients_test.go."""

import asyncio
import http.server
import os
import threading
import unittest
from decimal import Decimal

from remit_client import AlreadyAllowed, Denied, Problem, Remit, Unavailable, current_call

remit = Remit(on_question=lambda question: f"because: {question}")


class GuardTest(unittest.TestCase):
    def setUp(self):
        self.ran = []
        self.enterContext(remit.run("python", user="user-1"))

    def tool(self, tool_id, client=remit):
        @client.guard(tool_id)
        def run(subject, limit=5):
            self.ran.append((subject, limit))
            current_call().cost_usd = Decimal("0.25")
            return "done"

        return run

    def test_an_allowed_call_runs_with_its_defaults(self):
        self.assertEqual(self.tool("metered")("a"), "done")
        self.assertEqual(self.ran, [("a", 5)])

    def test_a_denied_call_does_not_run(self):
        with self.assertRaisesRegex(Denied, "condition_failed"):
            self.tool("metered")("a", limit=101)
        with self.assertRaisesRegex(Denied, "approval_denied"):
            self.tool("email")("deny")
        self.assertEqual(self.ran, [])

    def test_what_runs_is_what_was_approved(self):
        self.tool("email")("edit")
        self.tool("email")("ask")
        self.assertEqual(self.ran, [("edited", 5), ("ask", 5)])

    def test_a_failure_is_reported_and_raised(self):
        @remit.guard("failing")
        async def fail():
            raise TimeoutError("slow")

        with self.assertRaises(TimeoutError):
            asyncio.run(fail())

    def test_an_async_method_is_guarded(self):
        class Mailer:
            @remit.guard("email")
            async def send(self, subject, **rest):
                return subject, rest

        self.assertEqual(asyncio.run(Mailer().send("edit", n=9007199254740993)), ("edited", {"n": 9007199254740993}))

    def test_one_id_runs_once(self):
        with remit.permit("free", {}, intent_id="python/1"), self.assertRaises(AlreadyAllowed):
            self.enterContext(remit.permit("free", {}, intent_id="python/1"))
        with self.assertRaises(Denied):
            self.enterContext(remit.permit("free", {}, intent_id="python/1"))

    def test_it_fails_closed(self):
        class Impostor(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                status, body = answers[self.path.split("/")[1]]
                self.send_response(status)
                self.send_header("Location", os.environ["REMIT_URL"] + "/v1/intents")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        answers = {
            "a": (200, b"<html>"),
            "b": (200, b"{}"),
            "c": (503, b""),
            "d": (302, b""),
            "e": (200, b'{"decision":"allow"}'),
        }
        with http.server.HTTPServer(("127.0.0.1", 0), Impostor) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            for name in answers:
                with self.subTest(name), self.assertRaises(Denied if name == "e" else Unavailable):
                    self.tool("free", Remit(f"http://127.0.0.1:{server.server_port}/{name}", patience=0.1))("a")
            server.shutdown()
        with self.assertRaisesRegex(Problem, "unauthorized"):
            self.tool("free", Remit(key="wrong"))("a")
        self.assertEqual(self.ran, [])

    def test_a_purchase_gets_one_token(self):
        order = {"intent_id": "python-order", "task_id": "restock", "merchant_id": "shop", "currency": "EUR"}
        first = remit.spend(**order, amount_ceiling_minor=6000)
        self.assertIn("approval_id", first)
        self.assertEqual(remit.spend(**order, amount_ceiling_minor=6000)["token"], first["token"])
        with self.assertRaisesRegex(Denied, "merchant_not_allowed"):
            remit.spend(**order | {"intent_id": "python-other", "merchant_id": "rogue"}, amount_ceiling_minor=1)
