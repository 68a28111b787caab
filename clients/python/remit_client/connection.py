"""HTTP requests to Remit, with retries. Every request is idempotent, so a retry is always safe."""

import http.client
import json
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from typing import Any

from .answers import Problem, Unavailable

# The timeout of one attempt. It is longer than Remit's own, so that Remit's error arrives first.
ATTEMPT_SECONDS = 10


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """Refuse to follow a redirect, which would send the key to wherever it points."""


_opener = urllib.request.build_opener(_NoRedirects)


@dataclass(frozen=True)
class Connection:
    url: str
    key: str = field(repr=False)
    patience: float

    def request(self, path: str, body: object = None, *, waits: float = 0, method: str | None = None) -> tuple[Any, bool]:
        """Return the response, and whether an earlier attempt may also have reached Remit.

        The method defaults to POST if there is a body, and otherwise to GET.
        """
        data = None if body is None else json.dumps(body, allow_nan=False).encode()
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        deadline, pause, retried = time.monotonic() + waits + self.patience, 0.05, False
        while True:
            try:
                return _attempt(request, waits + ATTEMPT_SECONDS), retried
            except (OSError, http.client.HTTPException, ValueError) as cause:
                if time.monotonic() + pause > deadline:
                    raise Unavailable(f"no answer from Remit at {self.url}: {cause}") from cause
            time.sleep(pause)
            pause, retried = min(2 * pause, 2), True


def _attempt(request: urllib.request.Request, timeout: float) -> Any:
    try:
        with _opener.open(request, timeout=timeout) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        if refusal.headers.get_content_type() != "application/problem+json":
            raise
        problem = json.load(refusal)
        if refusal.code == 429 or refusal.code >= 500:
            raise OSError(f"it answered {refusal.code}: {problem.get('detail')}") from None
        raise Problem(problem["code"], problem["detail"]) from None
