"""Ask Remit before an agent's tool call or purchase."""

from .answers import AlreadyAllowed, Decision, Denied, Problem, Remaining, RemitError, Unavailable, Would
from .guard import Call, Remit, SubAgent, current_call
from .tokens import TokenSource, github_actions_token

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
    "TokenSource",
    "Unavailable",
    "Would",
    "current_call",
    "github_actions_token",
]
