"""How a payer tells the retry of a request from a new purchase."""

import hashlib
import re
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

INTENT_ID_HEADER = "Remit-Intent-Id"
# How long after a request's failure an identical request counts as its retry.
RETRY_SECONDS = 300
MAX_UNFINISHED = 10_000


@dataclass
class Purchase:
    """The buying of one response, over all attempts of its request."""

    intent_id: str
    fingerprint: bytes | None = None
    """Identifies the request. It is None if the caller gave an id, by which its retries are known."""
    retry_until: float = 0
    """It is 0 until an attempt has failed."""
    was_refused: bool = False
    """Whether Remit, the payer or the merchant said no to the last attempt."""


class UnfinishedPurchases:
    """The purchases whose requests failed. With them a retry that has no id sends the first signature again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._purchases: list[Purchase] = []

    def purchase_for(self, method: str, url: str, headers: Mapping[str, str], body: bytes, merchant_id: str) -> Purchase:
        """Return the purchase that a request makes or retries. The names of the headers are in lower case.

        An unfinished purchase is taken off the list, so that each failed request has one retry, and identical requests
        that run side by side do not share a signature.
        """
        if intent_id := headers.get(INTENT_ID_HEADER.lower()):
            return Purchase(intent_id)
        if key := headers.get("idempotency-key"):
            # The key is hashed, because intent ids stay in the log. The Go and TypeScript clients derive the same id.
            return Purchase("x402-" + hashlib.sha256(f"{merchant_id}\n{key}".encode()).hexdigest()[:32])

        fingerprint = _fingerprint(method, url, headers.get("content-type", ""), body)
        now = time.monotonic()
        with self._lock:
            self._purchases = [purchase for purchase in self._purchases if now < purchase.retry_until]
            for position, purchase in enumerate(self._purchases):
                if purchase.fingerprint == fingerprint:
                    return self._purchases.pop(position)
        return Purchase(f"x402-{uuid.uuid4().hex}", fingerprint)

    def keep(self, failed: Purchase, *, is_refused: bool) -> None:
        """Save a purchase whose attempt has failed, for the retry.

        One refusal after another does not extend the time, because a program that polls a URL would then never buy again.
        """
        if failed.fingerprint is None:
            return
        if not (is_refused and failed.was_refused):
            failed.retry_until = time.monotonic() + RETRY_SECONDS
        failed.was_refused = is_refused
        with self._lock:
            self._purchases.append(failed)
            del self._purchases[:-MAX_UNFINISHED]


def _fingerprint(method: str, url: str, content_type: str, body: bytes) -> bytes:
    """Hash a request, without the boundary of a multipart body, which libraries choose anew for each attempt."""
    if boundary := re.search(r'boundary="?([^";]+)', content_type, re.IGNORECASE):
        body = body.replace(boundary[1].encode(), b"")
    digest = hashlib.sha256(f"{method} {url}\n".encode())
    digest.update(body)
    return digest.digest()
