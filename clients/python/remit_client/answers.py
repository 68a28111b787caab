"""What Remit answers, and the errors with which a call does not run."""

from typing import Any, Literal, NotRequired, TypedDict


class Decision(TypedDict):
    intent_id: str
    decision: Literal["allow", "deny", "pending"]
    replayed: bool
    permit: NotRequired[str]
    token: NotRequired[str]
    nonce: NotRequired[str]
    arguments: NotRequired[dict[str, Any]]
    reason: NotRequired[str]
    message: NotRequired[str]
    approval_id: NotRequired[str]
    question: NotRequired[str]
    limit: NotRequired[str]
    continuation: NotRequired[dict[str, Any]]


class RemitError(Exception):
    """The call has not run."""


class Denied(RemitError):
    """Remit gave no permit, or no token. The text is fit for a model to read."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(f"Remit denied this call ({decision.get('reason', 'no_permit')}): {decision.get('message', '')}")
        self.decision = decision


class AlreadyAllowed(RemitError):
    """The intent's id was allowed before and not completed, so the call may have run elsewhere."""


class Problem(RemitError):
    """Remit refused the request itself."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code


class Unavailable(RemitError):
    """Remit gave no answer."""
