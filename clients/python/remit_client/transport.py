"""What all of the client's HTTP requests have in common."""

import http.client
import urllib.request
from typing import Any

# The timeout of one attempt. It is longer than Remit's own, so that Remit's error arrives first.
ATTEMPT_SECONDS = 10

# The failures that another attempt may not have.
TRANSIENT = (OSError, http.client.HTTPException, ValueError)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """Refuse to follow a redirect, which would send the key to wherever it points."""


opener = urllib.request.build_opener(_NoRedirects)
