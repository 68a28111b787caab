"""A payer's session for requests."""

from typing import Any
from weakref import WeakKeyDictionary

import requests
from requests.adapters import BaseAdapter
from urllib3.util.request import body_to_chunks

from .payer import SIGNATURE_HEADER, Attempt, Payer, append_to_body
from .purchases import INTENT_ID_HEADER

# Maps each response, and the request that its redirect leads to, to their attempt.
Attempts = WeakKeyDictionary[requests.Response | requests.PreparedRequest, Attempt]


class PayingSession(requests.Session):
    def __init__(self, payer: Payer) -> None:
        super().__init__()
        self._payer = payer
        self._attempts: Attempts = WeakKeyDictionary()

    def get_adapter(self, url: str) -> BaseAdapter:
        return _PayingAdapter(self._payer, self._attempts, super().get_adapter(url))

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """Pass a response's attempt on to its redirect. requests calls this method for every redirect."""
        super().rebuild_auth(prepared_request, response)
        if attempt := self._attempts.get(response):
            self._attempts[prepared_request] = attempt


class _PayingAdapter(BaseAdapter):
    def __init__(self, payer: Payer, attempts: Attempts, inner: BaseAdapter) -> None:
        super().__init__()
        self._payer = payer
        self._attempts = attempts
        self._inner = inner

    def send(self, request: requests.PreparedRequest, stream: bool = False, *args: Any, **settings: Any) -> requests.Response:
        if SIGNATURE_HEADER in request.headers:  # the caller pays for this one itself
            return self._inner.send(_outgoing(request, None), stream, *args, **settings)
        url = str(request.url)
        attempt = self._attempts.pop(request, None) or Attempt(self._payer, url)
        attempt.follow(url)
        with attempt.watched():
            body = _read_body(request) if attempt.may_pay() else None
            response = self._inner.send(_outgoing(request, body), stream, *args, **settings)
            if challenge := attempt.challenge_in(response.status_code, response.headers):
                response.close()
                sign = attempt.signer(str(request.method), url, _text_headers(request), body or b"", challenge)
                response = self._inner.send(_outgoing(request, body, sign()), stream, *args, **settings)
            if attempt.payment and response.ok and not stream:
                _ = response.content  # The session would read it next, where a failure could not be tied to the payment.
        if failure := attempt.failure_in(response.status_code, response.headers):
            response.close()
            raise failure
        response.request = request  # without the signature
        self._attempts[response] = attempt
        return response

    def close(self) -> None:
        self._inner.close()


def _read_body(request: requests.PreparedRequest) -> bytes | None:
    if request.body is None:
        return None
    body = bytearray()
    for chunk in body_to_chunks(request.body, str(request.method), 1 << 16).chunks or ():
        append_to_body(body, chunk.encode() if isinstance(chunk, str) else chunk)
    return bytes(body)


def _text_headers(request: requests.PreparedRequest) -> dict[str, str]:
    return {
        name.lower(): value.decode("latin-1") if isinstance(value, bytes) else value for name, value in request.headers.items()
    }


def _outgoing(original: requests.PreparedRequest, body: bytes | None, signature: str | None = None) -> requests.PreparedRequest:
    """Return a copy to send. requests builds a redirect from the original, which must therefore never hold the signature."""
    sent = original.copy()
    sent.headers.pop(INTENT_ID_HEADER, None)
    if signature:
        sent.headers[SIGNATURE_HEADER] = signature
    if body is not None:
        sent.body = body
        sent.headers.pop("Transfer-Encoding", None)
        sent.headers["Content-Length"] = str(len(body))
    return sent
