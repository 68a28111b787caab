"""Where an identity provider's token comes from, and its exchange for a short-lived secret (RFC 8693)."""

import json
import os
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from .answers import Problem
from .transport import ATTEMPT_SECONDS, opener

# Limits a token file, and an answer that holds a token.
MAX_TOKEN_BYTES = 64 << 10

TokenSource = Callable[[], str]
"""Returns a current JWT. It is called for every exchange, from any thread."""


def read_token_file(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_TOKEN_BYTES + 1)
    except OSError as cause:
        if os.fspath(path).startswith("eyJ"):  # Every JWT starts so.
            raise Problem("unauthorized", "the token file must be given as a path, and not as the token itself") from None
        raise Problem("unauthorized", f"the token file cannot be read: {cause}") from None
    if len(content) > MAX_TOKEN_BYTES:
        raise Problem("unauthorized", f"the token file {path} is over {MAX_TOKEN_BYTES} bytes long")
    token = content.decode("utf-8-sig", errors="replace").strip()
    if not token:
        # This is retried, because some programs empty the file before they write the next token.
        raise OSError(f"the token file {path} is empty")
    return token


def github_actions_token(audience: str) -> TokenSource:
    """Return a source of the tokens of a job in GitHub Actions. The job needs the permission `id-token: write`."""

    def fetch() -> str:
        address, bearer = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL"), os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
        if not address or not bearer:
            raise Problem("unauthorized", "GitHub Actions offers no token here; give the job the permission id-token: write")
        address += ("&" if "?" in address else "?") + urlencode({"audience": audience})
        status, answer = _send(urllib.request.Request(address, headers={"Authorization": f"Bearer {bearer}"}), ATTEMPT_SECONDS)
        token = answer.get("value")
        if not token or not isinstance(token, str):
            raise OSError(f"GitHub Actions answered {status}, and gave no token")
        return token

    return fetch


def exchange(url: str, subject: TokenSource, actor: TokenSource | None, timeout: float) -> tuple[str, float]:
    """Return a secret, and the seconds for which it is valid. A refusal is a Problem, whose text never has a token."""
    tokens = {"subject_token": subject().strip()}
    if actor:
        tokens["actor_token"] = actor().strip()
    if not all(tokens.values()):
        raise OSError("the token is empty")
    form = {"grant_type": "urn:ietf:params:oauth:grant-type:token-exchange", **tokens}
    form |= {f"{name}_type": "urn:ietf:params:oauth:token-type:jwt" for name in tokens}
    status, answer = _send(urllib.request.Request(url + "/oauth/token", urlencode(form).encode()), timeout)
    secret, seconds = answer.get("access_token"), answer.get("expires_in")
    if status == 200 and secret and isinstance(secret, str) and isinstance(seconds, int) and seconds > 0:
        return secret, seconds
    cause = str(answer.get("error_description") or answer.get("error") or answer.get("detail") or "")
    for token in tokens.values():
        cause = cause.replace(token, "[token]")
    if not cause:
        raise OSError(f"it answered {status}, and not as Remit does")
    if status == 429 or status >= 500:
        raise OSError(f"it answered {status}: {cause}")
    raise Problem("unauthorized", f"Remit refused the token: {cause}")


def _send(request: urllib.request.Request, timeout: float) -> tuple[int, dict[str, Any]]:
    """Return the status of the response, and its JSON object, which is empty if the body is anything else."""
    try:
        response = opener.open(request, timeout=timeout)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        body = response.read(MAX_TOKEN_BYTES)
    try:
        answer = json.loads(body)
    except ValueError:
        answer = None
    return response.status, answer if isinstance(answer, dict) else {}
