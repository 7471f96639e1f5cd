"""Agent tokens."""

from typing import Annotated

from pydantic import Field, StringConstraints

from brevi.protocol.v1.entity import Answer, Entity, V1Shape
from brevi.protocol.v1.scopes import Scope

TokenLabel = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")
]


class NewToken(V1Shape):
    """A token to issue."""

    name: TokenLabel = Field(description="The agent that will hold it.")
    machine: TokenLabel | None = Field(default=None, description="Where that agent runs.")
    scopes: list[Scope] | None = Field(
        default=None, min_length=1, max_length=50, description="Left out, the token may do all that its `user` may."
    )
    user: TokenLabel | None = Field(default=None, description="The person whose it is. By default, whoever asks.")


class Token(Entity):
    """An agent's token, without its secret."""

    name: str
    machine: str | None = None
    scopes: list[Scope]
    user: str | None = Field(default=None, description="It never exceeds this person's role, and ends with them.")
    user_id: str | None = None
    follows_role: bool = Field(default=False, description="It may do all that they may, in the management API too.")
    created_at: str
    last_used_at: str | None = Field(default=None, description="Right to within a minute.")

    def audit_subject(self) -> str:
        """With whose it is, since an admin can make one in anyone's name, and a revoked one is in no list."""
        named = f"{self.id} ({self.name})"
        return f"{named} of {self.user}" if self.user else named


class ApiListener(Answer):
    """How an agent on another machine reaches this host."""

    url: str
    certificate: str | None = Field(default=None, description="PEM. Set when the host signed its own.")
    public_key_pin: str | None = Field(default=None, description="The same, for curl's --pinnedpubkey.")


class IssuedToken(Token):
    """A new token, with its secret."""

    SHOWN_ONCE = ("token",)

    token: str | None = Field(description="Shown once. It is not stored, so a replay has null.")
    listener: ApiListener | None = None
