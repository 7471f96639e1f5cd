"""What a person may be. Kept free of pydantic, so that `brevi user` starts quickly."""

from typing import Literal, get_args

from brevi.protocol.v1.scopes import SCOPES, Scope

Role = Literal["viewer", "member", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that those before it may

_READING: tuple[Scope, ...] = ("tasks:read", "runs:read", "workers:read", "repos:read", "events:read", "metrics:read")
_WORKING: tuple[Scope, ...] = ("tasks:write", "tasks:override", "runs:write", "runs:approve")
SCOPES_OF: dict[Role, frozenset[Scope]] = {
    "viewer": frozenset(_READING),
    "member": frozenset(_READING + _WORKING),
    "admin": frozenset(SCOPES),
}


def is_at_least(role: Role, least: Role) -> bool:
    return ROLES.index(role) >= ROLES.index(least)
