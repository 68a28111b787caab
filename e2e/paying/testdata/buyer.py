"""Carries out the commands of buyers_test.go with the Python client: one line of JSON in, and one out.

The argument names the HTTP library: httpx, httpx-async or requests.
"""

import asyncio
import io
import json
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict
from typing import Any

import httpx
import requests

from remit_client import Denied, NotPaid, Payment, PaymentUnconfirmed, Problem, Remit

Fields = dict[str, Any]
library = sys.argv[1]
# Making one takes long, since it loads the certificates.
sync_transport, async_transport = httpx.HTTPTransport(), httpx.AsyncHTTPTransport()
runner = asyncio.Runner()


def interrupt() -> object:
    raise KeyboardInterrupt


async def stream_of(content: bytes) -> AsyncIterator[bytes]:
    yield content


class Buyer:
    def __init__(self, command: Fields) -> None:
        self.payments: list[Payment] = []
        self.cancel: Callable[[], object] = interrupt
        remit = Remit(command["remit"], command["key"], on_question=self.give_up)
        self.payer = remit.payer(**command["payer"], on_payment=self.payments.append)

    def give_up(self, _question: str) -> None:
        self.cancel()

    def send(self, request: Fields) -> Fields:
        self.payments.clear()
        result: Fields
        try:
            response = self.request(request)
            result = {"status": response.status_code, "body": response.text, "url": str(response.url)}
        except (KeyboardInterrupt, asyncio.CancelledError):
            result = {"error": "cancelled"}
        except Exception as error:
            result = {"error": type(error).__name__, "message": str(error), **details_of(error)}
        return {**result, "payments": [asdict(payment) for payment in self.payments]}

    def request(self, request: Fields) -> httpx.Response | requests.Response:
        content = (request["body"] * (request["repeat"] or 1)).encode()
        arguments = {name: request[name] for name in ("method", "url", "headers")}
        if request["form"]:
            arguments["files"] = {"file": ("file.txt", content)}
        elif content and library == "requests":
            arguments["data"] = io.BytesIO(content)
        elif content:
            arguments["content"] = iter([content]) if library == "httpx" else stream_of(content)
        if library == "requests":
            with self.payer.session() as session:
                return session.request(**arguments)
        if library == "httpx":
            return httpx.Client(transport=self.payer.transport(sync_transport), follow_redirects=True).request(**arguments)
        return runner.run(self.request_async(arguments))

    async def request_async(self, arguments: Fields) -> httpx.Response:
        client = httpx.AsyncClient(transport=self.payer.async_transport(async_transport), follow_redirects=True)
        sending = asyncio.create_task(client.request(**arguments))
        self.cancel = lambda: sending.get_loop().call_soon_threadsafe(sending.cancel)
        return await sending


def details_of(error: Exception) -> Fields:
    match error:
        case NotPaid():
            return {"reason": error.reason}
        case Denied():
            return {"reason": error.decision.get("reason")}
        case Problem():
            return {"reason": error.code}
        case PaymentUnconfirmed():
            return {"payment": asdict(error.payment)}
    return {}


for line in sys.stdin:
    command = json.loads(line)
    if "payer" in command:
        buyer = Buyer(command)
    print(json.dumps(buyer.send(command["request"]) if "request" in command else {}), flush=True)
