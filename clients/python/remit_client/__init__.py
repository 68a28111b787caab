"""Ask Remit before an agent's tool call or purchase."""

from .answers import AlreadyAllowed, Decision, Denied, Problem, Remaining, RemitError, Unavailable, Would
from .guard import Call, Remit, SubAgent, current_call

__all__ = [
    "AlreadyAllowed",
    "Call",
    "Decision",
    "Denied",
    "Problem",
    "Remaining",
    "Remit",
    "RemitError",
    "SubAgent",
    "Unavailable",
    "Would",
    "current_call",
]
