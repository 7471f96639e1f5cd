"""What an agent token may be allowed. Kept free of pydantic, so that `brevi token` starts quickly."""

from typing import Literal, get_args

Scope = Literal[
    "tasks:read",
    "tasks:write",
    "tasks:override",  # also choose a task's base, checks, agent and model
    "runs:read",
    "runs:write",
    "runs:approve",  # also accept a change that weakens the checks or edits CI
    "workers:read",
    "repos:read",
    "events:read",
    "webhooks:read",
    "webhooks:write",
    "metrics:read",
]
SCOPES: tuple[Scope, ...] = get_args(Scope)
