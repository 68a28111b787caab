"""A payer's transports for httpx."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import cast

import httpx

from .payer import SIGNATURE_HEADER, Attempt, Payer, append_to_body
from .purchases import INTENT_ID_HEADER

# httpx copies a request's extensions to its redirect. This one holds the request that was redirected, and its attempt.
REDIRECT_EXTENSION = "remit_redirect"


class PayingTransport(httpx.BaseTransport):
    def __init__(self, payer: Payer, inner: httpx.BaseTransport | None) -> None:
        self._payer = payer
        self._inner = inner or httpx.HTTPTransport()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if SIGNATURE_HEADER in request.headers:  # the caller pays for this one itself
            return self._inner.handle_request(_outgoing(request, None))
        attempt = _attempt_of(self._payer, request)
        with attempt.watched():
            body = _read_body(request) if attempt.may_pay() else None
            response = self._inner.handle_request(_outgoing(request, body))
            if challenge := attempt.challenge_in(response.status_code, response.headers):
                response.close()
                sign = attempt.signer(request.method, str(request.url), request.headers, body or b"", challenge)
                response = self._inner.handle_request(_outgoing(request, body, sign()))
        if failure := attempt.failure_in(response.status_code, response.headers):
            response.close()
            raise failure
        return _tracked(request, response, attempt)

    def close(self) -> None:
        self._inner.close()


class AsyncPayingTransport(httpx.AsyncBaseTransport):
    def __init__(self, payer: Payer, inner: httpx.AsyncBaseTransport | None) -> None:
        self._payer = payer
        self._inner = inner or httpx.AsyncHTTPTransport()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if SIGNATURE_HEADER in request.headers:  # the caller pays for this one itself
            return await self._inner.handle_async_request(_outgoing(request, None))
        attempt = _attempt_of(self._payer, request)
        with attempt.watched():
            body = await _read_async_body(request) if attempt.may_pay() else None
            response = await self._inner.handle_async_request(_outgoing(request, body))
            if challenge := attempt.challenge_in(response.status_code, response.headers):
                await response.aclose()
                sign = attempt.signer(request.method, str(request.url), request.headers, body or b"", challenge)
                response = await self._inner.handle_async_request(_outgoing(request, body, await asyncio.to_thread(sign)))
        if failure := attempt.failure_in(response.status_code, response.headers):
            await response.aclose()
            raise failure
        return _tracked(request, response, attempt)

    async def aclose(self) -> None:
        await self._inner.aclose()


class _PaidStream(httpx.SyncByteStream, httpx.AsyncByteStream):
    """The body of a response that was paid for. If it breaks off, the attempt has failed after all."""

    def __init__(self, stream: httpx.SyncByteStream | httpx.AsyncByteStream, attempt: Attempt) -> None:
        self._stream = stream
        self._attempt = attempt

    def __iter__(self) -> Iterator[bytes]:
        with self._attempt.watched():
            yield from cast(httpx.SyncByteStream, self._stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._attempt.watched():
            async for chunk in cast(httpx.AsyncByteStream, self._stream):
                yield chunk

    def close(self) -> None:
        cast(httpx.SyncByteStream, self._stream).close()

    async def aclose(self) -> None:
        await cast(httpx.AsyncByteStream, self._stream).aclose()


def _attempt_of(payer: Payer, request: httpx.Request) -> Attempt:
    """Return the attempt that a redirect continues, or else a new one."""
    redirected, attempt = request.extensions.pop(REDIRECT_EXTENSION, (request, None))
    if redirected is request:  # it is new, or the caller is sending the same object again
        return Attempt(payer, str(request.url))
    attempt.follow(str(request.url))
    return cast(Attempt, attempt)


def _tracked(request: httpx.Request, response: httpx.Response, attempt: Attempt) -> httpx.Response:
    """Return the response, after tying its redirect and its body to the attempt."""
    if response.has_redirect_location:
        request.extensions = {**request.extensions, REDIRECT_EXTENSION: (request, attempt)}
    if attempt.payment:
        response.stream = _PaidStream(response.stream, attempt)
    return response


def _read_body(request: httpx.Request) -> bytes:
    body = bytearray()
    for chunk in cast(httpx.SyncByteStream, request.stream):
        append_to_body(body, chunk)
    return bytes(body)


async def _read_async_body(request: httpx.Request) -> bytes:
    body = bytearray()
    async for chunk in cast(httpx.AsyncByteStream, request.stream):
        append_to_body(body, chunk)
    return bytes(body)


def _outgoing(original: httpx.Request, body: bytes | None, signature: str | None = None) -> httpx.Request:
    """Return a copy to send. httpx builds a redirect from the original, which must therefore never hold the signature."""
    stream = original.stream if body is None else httpx.ByteStream(body)
    sent = httpx.Request(original.method, original.url, headers=original.headers, stream=stream, extensions=original.extensions)
    sent.headers.pop(INTENT_ID_HEADER, None)
    if signature:
        sent.headers[SIGNATURE_HEADER] = signature
    return sent
