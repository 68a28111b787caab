"""The secret that a client sends: a fixed one, or short-lived ones that it renews."""

import functools
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from .answers import RemitError, Unavailable
from .tokens import TokenSource, exchange, github_actions_token, read_token_file
from .transport import ATTEMPT_SECONDS, TRANSIENT

# The timeout of a renewal while the old secret is still valid. It is short, because a call is waiting.
EARLY_RENEWAL_SECONDS = 3
# The least time between a failed renewal and the next one that no call depends on.
RENEWAL_PAUSE_SECONDS = 5
# How often a secret is looked at while it is kept renewed. One long timer would stand still while a machine sleeps.
RENEWAL_CHECK_SECONDS = 0.25


@dataclass(frozen=True)
class FixedSecret:
    secret: str = field(repr=False)

    def get(self) -> str:
        return self.secret

    def discard(self, secret: str) -> bool:
        return False

    @contextmanager
    def kept_renewed(self) -> Iterator[None]:
        yield


@dataclass(frozen=True)
class _State:
    """The outcome of the renewals so far."""

    secret: str = field(default="", repr=False)
    lifetime: float = 0
    asked_monotonic: float = 0
    asked_wall: float = 0
    renewals: int = 0
    failure: Exception | None = None
    failed_monotonic: float = -math.inf

    def age(self) -> float:
        """The monotonic clock stands still while the machine sleeps, and the wall clock can be set back, so use both."""
        return max(time.monotonic() - self.asked_monotonic, time.time() - self.asked_wall)

    def is_valid(self) -> bool:
        return self.age() < self.lifetime

    def is_due(self) -> bool:
        return self.age() >= self.lifetime * 2 / 3 and time.monotonic() - self.failed_monotonic >= RENEWAL_PAUSE_SECONDS


class RenewingSecret:
    """Exchanges tokens for a secret, and again in the last third of its life. Threads that race share one exchange."""

    def __init__(self, url: str, subject: TokenSource, actor: TokenSource | None = None) -> None:
        self._url, self._subject, self._actor = url, subject, actor
        self._state = _State()
        self._renewing = threading.Lock()

    def acting_for(self, person: TokenSource) -> "RenewingSecret":
        return RenewingSecret(self._url, person, self._actor or self._subject)

    def get(self) -> str:
        """Return a valid secret. While the old one is valid, only one caller waits for a renewal, and none fails with it."""
        seen = self._state
        if seen.is_valid() and seen.is_due() and self._renewing.acquire(blocking=False):
            try:
                seen = self._renew(seen, EARLY_RENEWAL_SECONDS)
            finally:
                self._renewing.release()
        if seen.is_valid():
            return seen.secret
        with self._renewing:
            latest = self._renew(seen, ATTEMPT_SECONDS)
        if latest.is_valid():
            return latest.secret
        raise latest.failure or OSError("the new secret has expired or been refused already")

    def discard(self, secret: str) -> bool:
        """Stop using a secret that Remit has refused, and return whether another can be had."""
        with self._renewing:
            if self._state.secret == secret:
                self._state = replace(self._state, lifetime=0)
        return True

    @contextmanager
    def kept_renewed(self) -> Iterator[None]:
        """Renew in the background during the block, for what would end if the key lapsed."""
        ended = threading.Event()

        def keep() -> None:
            pause = RENEWAL_CHECK_SECONDS
            while not ended.wait(pause):
                try:
                    self.get()
                    pause = RENEWAL_CHECK_SECONDS
                except (RemitError, *TRANSIENT):  # The next call that needs the secret reports this.
                    pause = RENEWAL_PAUSE_SECONDS

        threading.Thread(target=keep, name="remit-renewal", daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _renew(self, seen: _State, timeout: float) -> _State:
        """Renew, unless another renewal has ended since the caller read the state. The caller holds the lock."""
        if self._state.renewals == seen.renewals:
            asked = time.monotonic(), time.time()
            try:
                secret, lifetime = exchange(self._url, self._subject, self._actor, timeout)
                self._state = _State(secret, lifetime, *asked, renewals=seen.renewals + 1)
            except (RemitError, *TRANSIENT) as failure:
                self._record(failure)
            except Exception as failure:  # noqa: BLE001 - it is the token source's own, and callers expect a RemitError
                wrapped = Unavailable(f"the token source raised {type(failure).__name__}")
                wrapped.__cause__ = failure
                self._record(wrapped)
        return self._state

    def _record(self, failure: Exception) -> None:
        self._state = replace(self._state, renewals=self._state.renewals + 1, failure=failure, failed_monotonic=time.monotonic())


Credentials = FixedSecret | RenewingSecret


def choose(url: str, key: str | None, token_file: str | os.PathLike[str] | None, token: TokenSource | None) -> Credentials:
    """Return the credentials that the arguments name, or else the first that the environment does."""
    if sum(1 for given in (key, token_file, token) if given) > 1:
        raise ValueError("give only one of key, token_file and token")
    if key and key.strip():
        return FixedSecret(key.strip())
    if token_file:
        return RenewingSecret(url, functools.partial(read_token_file, token_file))
    if token:
        return RenewingSecret(url, token)
    name = next((name for name in ("REMIT_KEY", "REMIT_TOKEN_FILE", "REMIT_GITHUB_AUDIENCE") if name in os.environ), None)
    if name is None or key or token_file is not None:
        raise ValueError("give a key or a token_file, or set REMIT_KEY or REMIT_TOKEN_FILE")
    value = os.environ[name]
    if not value.strip():  # A script that failed to get one key must not go on with another.
        raise ValueError(f"{name} is empty; give it a value, or unset it")
    if name == "REMIT_KEY":
        return choose(url, value, None, None)
    if name == "REMIT_TOKEN_FILE":
        return choose(url, None, value, None)
    return RenewingSecret(url, github_actions_token(value))
