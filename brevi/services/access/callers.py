"""Who a request comes from, and what that lets it do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

import trio

from brevi.protocol.actors import OPERATOR, Actor
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.people import Person
from brevi.protocol.management.roles import SCOPES_OF, Role, is_at_least
from brevi.protocol.v1.problems import ProblemError
from brevi.protocol.v1.scopes import Scope
from brevi.protocol.v1.tokens import Token
from brevi.services.people.directory import actor_of

LAST_USE_SECONDS = 60
WIND_DOWN_SECONDS = 1  # for an answer or a stream to end politely, before it is cut

_A: dict[Role, str] = {"viewer": "a viewer", "member": "a member", "admin": "an admin"}


@dataclass(eq=False)
class Caller:
    """The operator, a person's browser, or the holder of a token. Each has one, for all its requests."""

    token: Token | None = None
    person: Person | None = None  # whose session or token it is
    session_id: str | None = None
    is_operator: bool = False
    is_revoked: bool = False
    use_noted_at: float = -inf
    requests: set[trio.CancelScope] = field(default_factory=set)
    sockets: set[trio.CancelScope] = field(default_factory=set)

    @property
    def id(self) -> str | None:
        """Whom its tasks and webhooks belong to: the token, or else the person. None for the operator."""
        owner = self.token or self.person
        return owner.id if owner else None

    @property
    def role(self) -> Role | None:
        """Its role at the dashboard's routes. A token with a list of scopes has none: it is for /api/v1 alone."""
        if self.is_operator:
            return "admin"
        is_limited = self.token is not None and not self.token.follows_role
        return None if self.is_revoked or is_limited or self.person is None else self.person.role

    @property
    def actor(self) -> Actor:
        if self.person and self.token:
            return actor_of(self.person).replace(name=f"{self.person.name} (token {self.token.name})")
        if self.token:
            return Actor(kind="token", name=f"the token {self}", id=self.token.id)
        return actor_of(self.person) if self.person else OPERATOR

    def __str__(self) -> str:
        owner = self.token or self.person
        return f"{owner.id} ({owner.name})" if owner else "operator"

    def require(self, scope: Scope, what: str = "This") -> None:
        """Raise ProblemError unless the caller has the scope. `what` names the thing that needs it."""
        if self.token and not self.token.follows_role and scope not in self.token.scopes:
            message = f"{what} needs the scope {scope}, which this token lacks."
            raise ProblemError("insufficient_scope", message, required_scope=scope)
        if self.person and not (self.person.role and scope in SCOPES_OF[self.person.role]):
            message = f"{what} needs the scope {scope}, which the role of {self.person.name} lacks; ask an admin."
            raise ProblemError("insufficient_scope", message, required_scope=scope)

    def require_role(self, least: Role, action: str) -> None:
        """Raise ForbiddenError unless the caller has this role or a higher one. `action` reads after "may"."""
        role = self.role
        if role is None:
            raise ForbiddenError(f"This token may not {action}; make one with `brevi token create --user NAME`.")
        if not is_at_least(role, least):
            raise ForbiddenError(f"Only {_A[least]} may {action}, and you are {_A[role]}; ask an admin.")

    def require_live(self) -> None:
        """Raise ProblemError if the token or the session has ended. Call it after a wait, and before a change."""
        if self.is_revoked:
            raise ProblemError("unauthorized", "This token has been revoked." if self.token else "You are signed out.")

    def is_use_worth_noting(self) -> bool:
        """True at most once a minute, which is as often as a last use is stored."""
        if trio.current_time() - self.use_noted_at < LAST_USE_SECONDS:
            return False
        self.use_noted_at = trio.current_time()
        return True

    @contextmanager
    def request(self, *, is_socket: bool = False) -> Iterator[trio.CancelScope]:
        """A scope for one request or socket, which any loss of rights cancels."""
        open_ones = self.sockets if is_socket else self.requests
        with trio.CancelScope() as scope:
            open_ones.add(scope)
            try:
                yield scope
            finally:
                open_ones.remove(scope)

    def see_person(self, person: Person) -> None:
        """Take on the person's present role. What is open was let in under another, so it ends."""
        has_new_role = self.person is not None and self.person.role != person.role
        self.person = person
        if has_new_role:
            self._interrupt()

    def revoke(self) -> None:
        self.is_revoked = True
        self._interrupt()

    def _interrupt(self) -> None:
        for scope in self.sockets:
            scope.cancel()
        for scope in self.requests:
            scope.relative_deadline = WIND_DOWN_SECONDS
