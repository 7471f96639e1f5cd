"""Agent tokens, and who a request comes from."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

import trio

from brevi.protocol.actors import OPERATOR, Actor
from brevi.protocol.errors import NotFoundError
from brevi.protocol.problems import ProblemError
from brevi.protocol.scopes import SCOPES, Scope
from brevi.protocol.tokens import NewToken, Token
from brevi.store.store import Store
from brevi.store.tokens import TOKENS, TokenRow, load_tokens
from brevi.system.clock import timestamp
from brevi.system.reactions import Reactions

LAST_USE_SECONDS = 60
WIND_DOWN_SECONDS = 1  # for a revoked token's streams to end politely, before they are cut


@dataclass(eq=False)
class Caller:
    """Who a request comes from: the holder of a token, or the operator. Each has one, for all its requests."""

    token: Token | None = None  # None is the operator
    is_revoked: bool = False
    use_noted_at: float = -inf
    requests: set[trio.CancelScope] = field(default_factory=set)

    @property
    def is_operator(self) -> bool:
        return self.token is None

    @property
    def token_id(self) -> str | None:
        return self.token.id if self.token else None

    @property
    def actor(self) -> Actor:
        return Actor(kind="token", name=f"the token {self}", id=self.token.id) if self.token else OPERATOR

    def __str__(self) -> str:
        return f"{self.token.id} ({self.token.name})" if self.token else "operator"

    def require(self, scope: Scope, what: str = "This") -> None:
        """Raise ProblemError unless the caller has the scope. `what` names the thing that needs it."""
        if self.token and scope not in self.token.scopes:
            message = f"{what} needs the scope {scope}, which this token lacks."
            raise ProblemError("insufficient_scope", message, required_scope=scope)

    def require_live(self) -> None:
        """Raise ProblemError if the token has been revoked. Call it after a wait, and before a change."""
        if self.is_revoked:
            raise ProblemError("unauthorized", "This token has been revoked.")

    @contextmanager
    def request(self) -> Iterator[trio.CancelScope]:
        """A scope for one request, which revoking the token cancels."""
        with trio.CancelScope() as scope:
            self.requests.add(scope)
            try:
                yield scope
            finally:
                self.requests.remove(scope)


class Tokens:
    """Issues, recognises and revokes agent tokens."""

    def __init__(self, store: Store) -> None:
        self.operator = Caller()
        self.revocations = Reactions[[Token]]()  # called in the transaction of the change
        self._callers = {row.secret_hash: Caller(row.token) for row in load_tokens(store)}
        self._store = store

    def all(self) -> list[Token]:
        return [caller.token for caller in self._callers.values() if caller.token]

    def get(self, token_id: str) -> Token:
        return self._find(token_id).token

    def create(self, request: NewToken) -> tuple[Token, str]:
        """The token and its secret, of which only a hash is kept."""
        secret = f"brv_agent_{secrets.token_hex(32)}"
        token = Token(
            id=f"tok_{secrets.token_hex(6)}",
            name=request.name,
            machine=request.machine,
            scopes=[scope for scope in SCOPES if scope in request.scopes],
            created_at=timestamp(),
        )
        row = TokenRow(_hash(secret.encode()), token)
        self._callers[row.secret_hash] = Caller(token)
        self._store.put(TOKENS, token.id, row)
        return token, secret

    def authenticate(self, secret: bytes) -> Caller | None:
        """The caller whose secret this is, if any. Its last use is stored at most once a minute."""
        secret_hash = _hash(secret)
        now = trio.current_time()
        caller = self._callers.get(secret_hash)
        if caller and caller.token and now - caller.use_noted_at >= LAST_USE_SECONDS:
            caller.use_noted_at = now
            caller.token.last_used_at = timestamp()
            self._store.put(TOKENS, caller.token.id, TokenRow(secret_hash, caller.token))
        return caller

    def revoke(self, token_id: str) -> None:
        """Delete the token, and end its open requests."""
        row = self._find(token_id)
        caller = self._callers.pop(row.secret_hash)
        caller.is_revoked = True
        for scope in caller.requests:
            scope.relative_deadline = WIND_DOWN_SECONDS
        self._store.put(TOKENS, token_id, None)
        self.revocations.tell(row.token)

    def _find(self, token_id: str) -> TokenRow:
        for secret_hash, caller in self._callers.items():
            if caller.token and caller.token.id == token_id:
                return TokenRow(secret_hash, caller.token)
        raise NotFoundError(f"There is no token {token_id}; `brevi token list` shows them.")


def _hash(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()
