"""Tokens, for agents and for people's command lines."""

import secrets

from brevi.protocol.errors import ForbiddenError, InvalidError, NotFoundError
from brevi.protocol.management.people import Person
from brevi.protocol.management.roles import SCOPES_OF
from brevi.protocol.v1.scopes import SCOPES, Scope
from brevi.protocol.v1.tokens import NewToken, Token
from brevi.services.access.callers import Caller
from brevi.services.people.directory import People
from brevi.store.store import Store
from brevi.store.tables.tokens import TOKENS, TokenRow, load_tokens
from brevi.system.clock import timestamp
from brevi.system.hashing import hash_of
from brevi.system.reactions import Reactions

MAX_PER_PERSON = 100


class Tokens:
    """Issues, recognises and revokes tokens. One that is a person's never exceeds their role, and ends with them."""

    def __init__(self, store: Store, people: People) -> None:
        self.operator = Caller(is_operator=True)
        self.revocations = Reactions[[str]]()  # by the token's id, in the transaction of the change
        self._callers = {row.secret_hash: Caller(row.token) for row in load_tokens(store)}
        self._store = store
        self._people = people

    def seen_by(self, caller: Caller) -> list[Token]:
        """Every token for an admin, and for anyone else their own."""
        tokens = [holder.token for holder in self._callers.values() if holder.token]
        if caller.role == "admin":
            return tokens
        return [token for token in tokens if caller.person and token.user_id == caller.person.id]

    def get(self, caller: Caller, token_id: str) -> Token:
        for token in self.seen_by(caller):
            if token.id == token_id:
                return token
        raise NotFoundError(f"There is no token {token_id}; `brevi token list` shows them.")

    def create(self, caller: Caller, request: NewToken) -> tuple[Token, str]:
        """The token and its secret, of which only a hash is kept. Only the operator can make one that is nobody's."""
        owner = self._people.find(request.user) if request.user else caller.person
        if owner and not (caller.person and caller.person.id == owner.id):
            caller.require_role("admin", "make a token for someone else")
        if owner and len(self._held_by(owner.id)) >= MAX_PER_PERSON:
            raise InvalidError(f"A person may have {MAX_PER_PERSON} tokens; revoke one first.")
        secret = f"brv_agent_{secrets.token_hex(32)}"
        token = Token(
            id=f"tok_{secrets.token_hex(6)}",
            name=request.name,
            machine=request.machine,
            scopes=_scopes_for(request, owner),
            user=owner.name if owner else None,
            user_id=owner.id if owner else None,
            follows_role=request.scopes is None,
            created_at=timestamp(),
        )
        row = TokenRow(hash_of(secret), token)
        self._callers[row.secret_hash] = Caller(token)
        self._store.put(TOKENS, token.id, row)
        return token, secret

    def authenticate(self, secret: bytes) -> Caller | None:
        """The caller whose secret this is, if any."""
        secret_hash = hash_of(secret)
        caller = self._callers.get(secret_hash)
        if caller is None or caller.token is None:
            return None
        if caller.token.user_id:
            person = self._people.get(caller.token.user_id)
            if person is None or person.role is None:
                return None
            caller.see_person(person)
        if caller.is_use_worth_noting():
            caller.token.last_used_at = timestamp()
            self._store.put(TOKENS, caller.token.id, TokenRow(secret_hash, caller.token))
        return caller

    def revoke(self, token_id: str) -> None:
        """Delete the token, and end its open requests."""
        for secret_hash, caller in [*self._callers.items()]:
            if caller.id == token_id:
                del self._callers[secret_hash]
                caller.revoke()
                self._store.put(TOKENS, token_id, None)
                self.revocations.tell(token_id)

    def see_person(self, person_id: str) -> None:
        """Hold a person's tokens to their new role, or end them with the person."""
        person = self._people.get(person_id)
        for secret_hash, caller in self._held_by(person_id).items():
            assert caller.token
            if person is None:
                self.revoke(caller.token.id)
                continue
            caller.see_person(person)
            if caller.token.follows_role:
                caller.token.scopes = _scopes_of(person)
                self._store.put(TOKENS, caller.token.id, TokenRow(secret_hash, caller.token))

    def ids_held_by(self, person_id: str) -> list[str]:
        return [caller.token.id for caller in self._held_by(person_id).values() if caller.token]

    def _held_by(self, person_id: str) -> dict[str, Caller]:
        return {key: each for key, each in self._callers.items() if each.token and each.token.user_id == person_id}


def _scopes_of(person: Person) -> list[Scope]:
    return [scope for scope in SCOPES if person.role and scope in SCOPES_OF[person.role]]


def _scopes_for(request: NewToken, owner: Person | None) -> list[Scope]:
    """The scopes that were asked for, or with none all of its owner's."""
    allowed = _scopes_of(owner) if owner else [*SCOPES]
    if request.scopes is None:
        if owner is None:
            raise InvalidError("scopes: a token needs scopes, or a `user` whose role it follows")
        return allowed
    if owner and (excess := [scope for scope in request.scopes if scope not in allowed]):
        raise ForbiddenError(f"The role of {owner.name} lacks the scope {excess[0]}; leave that out.")
    return [scope for scope in allowed if scope in request.scopes]
