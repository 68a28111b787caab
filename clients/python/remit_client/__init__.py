"""Ask Remit before an agent's tool call or purchase."""

from .answers import (
    AlreadyAllowed,
    Decision,
    Denied,
    NotPaid,
    Payment,
    PaymentUnconfirmed,
    Problem,
    Remaining,
    RemitError,
    Unavailable,
    Would,
)
from .guard import Call, Remit, SubAgent, current_call
from .payer import Payer
from .tokens import TokenSource, github_actions_token

__all__ = [
    "AlreadyAllowed",
    "Call",
    "Decision",
    "Denied",
    "NotPaid",
    "Payer",
    "Payment",
    "PaymentUnconfirmed",
    "Problem",
    "Remaining",
    "Remit",
    "RemitError",
    "SubAgent",
    "TokenSource",
    "Unavailable",
    "Would",
    "current_call",
    "github_actions_token",
]
