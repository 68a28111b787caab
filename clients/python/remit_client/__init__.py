"""Ask Remit before an agent's tool call or purchase."""

from .answers import AlreadyAllowed, Decision, Denied, Problem, RemitError, Unavailable, Would
from .guard import Call, Remit, current_call

__all__ = [
    "AlreadyAllowed",
    "Call",
    "Decision",
    "Denied",
    "Problem",
    "Remit",
    "RemitError",
    "Unavailable",
    "Would",
    "current_call",
]
