"""Remit's decision, and the errors that are raised when a call does not run."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict


class Would(TypedDict):
    """The answer that a call would have had, if it is allowed only because it is observed."""

    decision: Literal["deny", "pending"]
    reason: str
    limit: NotRequired[str]
    message: NotRequired[str]


class Remaining(TypedDict):
    """What a limit has left, in each unit that it counts. Dollars and sums are exact decimals."""

    name: str
    remaining_usd: NotRequired[str]
    remaining_calls: NotRequired[int]
    remaining_loop_depth: NotRequired[int]
    remaining_sum: NotRequired[str]
    remaining_repeats: NotRequired[int]


class Decision(TypedDict):
    intent_id: str
    decision: Literal["allow", "deny", "pending"]
    replayed: bool
    limits: list[Remaining]
    permit: NotRequired[str]
    token: NotRequired[str]
    nonce: NotRequired[str]
    arguments: NotRequired[dict[str, Any]]
    reason: NotRequired[str]
    message: NotRequired[str]
    would: NotRequired[Would]
    approval_id: NotRequired[str]
    standing: NotRequired[bool]
    question: NotRequired[str]
    limit: NotRequired[str]
    continuation: NotRequired[dict[str, Any]]


@dataclass(frozen=True)
class Payment:
    """A payment that Remit has signed for one HTTP request."""

    intent_id: str
    """Identifies the purchase. A request with it in the header Remit-Intent-Id is a retry."""
    nonce: str
    """Identifies the spend token."""
    merchant_id: str
    amount_minor: int


class RemitError(Exception):
    """The base of this package's errors. Unless it is a PaymentUnconfirmed, the guarded call has not run."""


class Denied(RemitError):
    """Remit denied the permit or the token. The message is written so that it can be shown to a model."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(f"Remit denied this call ({decision.get('reason', 'no_permit')}): {decision.get('message', '')}")
        self.decision = decision


class AlreadyAllowed(RemitError):
    """The intent's id was allowed before and not completed, so the call may have run elsewhere."""


class Problem(RemitError):
    """Remit rejected the request without deciding it, for example because it is malformed or the key is wrong."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code


class Unavailable(RemitError):
    """Remit could not be reached, or gave no usable response."""


class NotPaid(RemitError):
    """A payer would not or could not pay for a request. This attempt sent no signature."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(f"not paid ({reason}): {message}")
        self.reason = reason


class PaymentUnconfirmed(RemitError):
    """A request's signature was sent, and the request then failed or got another 402. The merchant may have the money."""

    def __init__(self, payment: Payment, cause: str) -> None:
        super().__init__(f"the token {payment.nonce} may have been charged, but the request failed: {cause}")
        self.payment = payment
