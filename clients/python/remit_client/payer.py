"""Paying for HTTP requests over x402. This module has the rules, and payer_httpx and payer_requests send the requests."""

import base64
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from .answers import Decision, Denied, NotPaid, Payment, PaymentUnconfirmed, Problem, RemitError, Unavailable
from .connection import Connection
from .purchases import Purchase, UnfinishedPurchases

if TYPE_CHECKING:
    import httpx
    import requests

# The headers of x402, version 2.
CHALLENGE_HEADER = "Payment-Required"
SIGNATURE_HEADER = "Payment-Signature"
SETTLEMENT_HEADER = "Payment-Response"

MAX_CHALLENGE_BYTES = 64 << 10
# The body of a request to a merchant is kept in memory, to be sent twice.
MAX_BODY_BYTES = 64 << 20
MAX_MEMO_CHARACTERS = 1000
DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Payer:
    """Pays for HTTP requests, each at most once. `Remit.payer` gives one.

    When a merchant answers 402 with a challenge, the payer gets a spend token for exactly the price, waiting for an approval
    if need be. It has Remit sign the payment, and sends the request once more with the signature.

    A retry sends the first signature again. A request is a retry if it has the same Remit-Intent-Id or Idempotency-Key as an
    earlier one or, without either, if an identical request of this payer has failed in the last five minutes.
    """

    def __init__(
        self,
        connection: Connection,
        spend: Callable[[Mapping[str, Any], threading.Event], Decision],
        terms: Mapping[str, str],
        merchants: Mapping[str, str],
        max_price_minor: int,
        on_payment: Callable[[Payment], object] | None,
    ) -> None:
        if "task_id" not in terms or not merchants or type(max_price_minor) is not int or max_price_minor < 1:
            raise ValueError("a payer needs a task_id, merchants, and a max_price_minor that is a whole number above 0")
        if not all(_is_origin(origin) and merchant_id for origin, merchant_id in merchants.items()):
            raise ValueError("merchants must map each origin without a path, such as https://data.example, to a merchant_id")
        self._connection = connection
        self._spend = spend
        self._terms = terms
        self._merchants = {_origin_of(origin): merchant_id for origin, merchant_id in merchants.items()}
        self._max_price_minor = max_price_minor
        self._on_payment = on_payment
        self._unfinished = UnfinishedPurchases()

    def transport(self, inner: "httpx.BaseTransport | None" = None) -> "httpx.BaseTransport":
        """Return a transport for `httpx.Client`. `inner` sends the requests, and has the settings for TLS and proxies."""
        from .payer_httpx import PayingTransport

        return PayingTransport(self, inner)

    def async_transport(self, inner: "httpx.AsyncBaseTransport | None" = None) -> "httpx.AsyncBaseTransport":
        """Like `transport`, for `httpx.AsyncClient` under asyncio."""
        from .payer_httpx import AsyncPayingTransport

        return AsyncPayingTransport(self, inner)

    def session(self) -> "requests.Session":
        """Return a `requests.Session` that pays, whichever adapters are mounted on it."""
        from .payer_requests import PayingSession

        return PayingSession(self)

    def _sign(self, intent_id: str, merchant_id: str, memo: str, challenge: str, gone: threading.Event) -> tuple[Payment, str]:
        """Have Remit price a challenge, issue a token and sign. The same intent id leads to the same signature."""
        price = self._request("/v1/x402/quote", {"merchant_id": merchant_id, "payment_required": challenge})
        if "reason" in price:
            raise NotPaid(price["reason"], price["message"])
        amount = price["amount_minor"]
        if amount > self._max_price_minor:
            message = f"The price is {amount}, and the maximum is {self._max_price_minor}, in millionths of a USDC."
            raise NotPaid("price_too_high", message)

        request = {"intent_id": intent_id, "merchant_id": merchant_id, "amount_ceiling_minor": amount}
        nonce = self._spend({**request, "currency": price["currency"], "memo": memo, **self._terms}, gone)["nonce"]
        if gone.is_set():
            raise Unavailable("the request was cancelled")  # its retry gets the token, which otherwise expires unsigned

        payment = Payment(intent_id, nonce, merchant_id, amount)
        signed = self._request(f"{_path_of(payment)}/x402", {"payment_required": challenge})
        if not signed.get("payment_signature"):
            raise self._abandon(payment, signed)
        return payment, signed["payment_signature"]

    def _abandon(self, payment: Payment, refusal: Mapping[str, Any]) -> RemitError:
        """Return the error for a token that Remit would not sign with, and revoke the token, which frees its hold.

        The token is left alone if an earlier attempt got a signature. That happens if the merchant's challenge has changed.
        """
        if self._request(_path_of(payment))["uses"]:
            return PaymentUnconfirmed(payment, f"an earlier attempt was signed, and Remit signs no other: {refusal['message']}")
        with suppress(RemitError):  # If this fails, the token's expiry frees the hold.
            self._connection.request(_path_of(payment), method="DELETE")
        return NotPaid(refusal["reason"], refusal["message"])

    def _request(self, path: str, body: object = None) -> dict[str, Any]:
        answer, _ = self._connection.request(path, body)
        if not isinstance(answer, dict) or not answer.keys() & {"reason", "amount_minor", "nonce"}:
            raise Unavailable("the answer is not one of Remit's")
        return answer


class Attempt:
    """One attempt of a request, which lasts through its redirects. It is the part of paying that all HTTP libraries share."""

    def __init__(self, payer: Payer, url: str) -> None:
        self.payment: Payment | None = None
        """It is set once the signature is about to be sent."""
        self._payer = payer
        # The origin of the first URL. It becomes empty once a redirect leaves that origin.
        self._origin = _origin_of(url)
        self._purchase: Purchase | None = None
        self._gone = threading.Event()

    def follow(self, url: str) -> None:
        """Note that the request has been redirected."""
        if _origin_of(url) != self._origin:
            self._origin = ""

    def may_pay(self) -> bool:
        """Return whether a challenge would be paid, so that the body must be kept."""
        return self.payment is None and self._origin in self._payer._merchants

    def challenge_in(self, status: int, headers: Mapping[str, str]) -> str | None:
        """Return a response's challenge, unless it has none or the attempt has paid already."""
        return headers.get(CHALLENGE_HEADER) if status == 402 and self.payment is None else None

    def signer(self, method: str, url: str, headers: Mapping[str, str], body: bytes, challenge: str) -> Callable[[], str]:
        """Choose the purchase, and return a function that asks Remit for its signature and may block for long."""
        payer, origin = self._payer, _origin_of(url)
        merchant_id = payer._merchants.get(origin)
        if merchant_id is None:
            raise NotPaid("unknown_origin", f"{origin} asks for payment, and is not among the payer's merchants.")
        if origin != self._origin:
            raise NotPaid("redirected", f"Another origin redirected the request to {origin}, which asks for payment.")
        if len(challenge) > MAX_CHALLENGE_BYTES:
            raise NotPaid("bad_challenge", f"The challenge is longer than {MAX_CHALLENGE_BYTES} bytes.")
        purchase = self._purchase = payer._unfinished.purchase_for(method, url, headers, body, merchant_id)
        parts = urlsplit(url)
        memo = f"{method} {parts.hostname}{parts.path or '/'}"[:MAX_MEMO_CHARACTERS]

        def sign() -> str:
            payment, signature = payer._sign(purchase.intent_id, merchant_id, memo, challenge, self._gone)
            if payer._on_payment:
                payer._on_payment(payment)
            self.payment = payment
            return signature

        return sign

    def failure_in(self, status: int, headers: Mapping[str, str]) -> PaymentUnconfirmed | None:
        """Note the response to a request, and return the error to raise in its place, if any."""
        if self.payment is None or status < 400:
            return None
        self._keep(is_refused=status == 402)
        return PaymentUnconfirmed(self.payment, _rejection_in(headers)) if status == 402 else None

    @contextmanager
    def watched(self) -> Iterator[None]:
        """If the block fails, keep the purchase for a retry, and raise PaymentUnconfirmed if the signature was sent."""
        try:
            yield
        except GeneratorExit:  # the caller has read as much of the response as it wants
            raise
        except BaseException as cause:
            self._gone.set()
            is_refused = self.payment is None and isinstance(cause, Denied | NotPaid | PaymentUnconfirmed | Problem)
            # A new purchase that has been refused leaves nothing to continue.
            if self._purchase and (not is_refused or self._purchase.retry_until):
                self._keep(is_refused=is_refused)
            if self.payment and isinstance(cause, Exception):
                raise PaymentUnconfirmed(self.payment, f"{type(cause).__name__}: {cause}") from cause
            raise

    def _keep(self, *, is_refused: bool) -> None:
        if self._purchase:
            self._payer._unfinished.keep(self._purchase, is_refused=is_refused)
            self._purchase = None


def append_to_body(body: bytearray, chunk: bytes) -> None:
    """Add a chunk to the kept body of a request, unless that would make it too large."""
    if len(body) + len(chunk) > MAX_BODY_BYTES:
        raise NotPaid("body_too_large", f"The request's body is longer than {MAX_BODY_BYTES} bytes.")
    body.extend(chunk)


def _path_of(payment: Payment) -> str:
    return "/v1/spend-tokens/" + quote(payment.nonce, safe="")


def _origin_of(url: str) -> str:
    """Return a URL's scheme, host and port, in lower case and without the scheme's default port."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(DEFAULT_PORTS.get(parts.scheme, ''))}"


def _is_origin(url: str) -> bool:
    parts = urlsplit(url)
    has_more = "@" in parts.netloc or parts.path not in ("", "/") or parts.query or parts.fragment
    return parts.scheme in DEFAULT_PORTS and bool(parts.netloc) and not has_more


def _rejection_in(headers: Mapping[str, str]) -> str:
    """Describe a 402 that follows a payment, with the start of the merchant's reason if it gives one."""
    encoded = headers.get(SETTLEMENT_HEADER) or headers.get(CHALLENGE_HEADER) or ""
    stated = None
    with suppress(ValueError, RecursionError):  # a malformed header gives no reason
        stated = json.loads(base64.b64decode(encoded[:MAX_CHALLENGE_BYTES]))
    reason = stated.get("errorReason") or stated.get("error") if isinstance(stated, dict) else None
    return f"it got another 402, which says {json.dumps(reason[:200])}" if isinstance(reason, str) else "it got another 402"
