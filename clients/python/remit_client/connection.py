"""HTTP requests to Remit, with retries. Every request is idempotent, so a retry is always safe."""

import json
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .answers import Problem, Unavailable
from .credentials import Credentials
from .transport import ATTEMPT_SECONDS, TRANSIENT, opener

R = TypeVar("R")


@dataclass(frozen=True)
class Connection:
    url: str
    credentials: Credentials
    patience: float

    def secret(self) -> str:
        return self._retry(self.credentials.get, 0)

    def request(self, path: str, body: object = None, *, waits: float = 0, method: str | None = None) -> tuple[Any, bool]:
        """Return the response, and whether an earlier attempt may also have reached Remit.

        The method defaults to POST if there is a body, and otherwise to GET.
        """
        data = None if body is None else json.dumps(body, allow_nan=False).encode()
        retried = False

        def send(secret: str) -> Any:
            nonlocal retried
            headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
            try:
                return _attempt(urllib.request.Request(self.url + path, data, headers, method=method), waits + ATTEMPT_SECONDS)
            except TRANSIENT:
                retried = True
                raise

        def send_with_secret() -> Any:
            secret = self.credentials.get()
            try:
                return send(secret)
            except Problem as problem:
                if problem.code != "unauthorized" or not self.credentials.discard(secret):
                    raise
            return send(self.credentials.get())

        return self._retry(send_with_secret, waits), retried

    def _retry(self, attempt: Callable[[], R], waits: float) -> R:
        deadline, pause = time.monotonic() + waits + self.patience, 0.05
        while True:
            try:
                return attempt()
            except TRANSIENT as cause:
                if time.monotonic() + pause > deadline:
                    raise Unavailable(f"no answer from Remit at {self.url}: {cause}") from cause
            time.sleep(pause)
            pause = min(2 * pause, 2)


def _attempt(request: urllib.request.Request, timeout: float) -> Any:
    try:
        with opener.open(request, timeout=timeout) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        if refusal.headers.get_content_type() != "application/problem+json":
            raise
        problem = json.load(refusal)
        if refusal.code == 429 or refusal.code >= 500:
            raise OSError(f"it answered {refusal.code}: {problem.get('detail')}") from None
        raise Problem(problem["code"], problem["detail"]) from None
