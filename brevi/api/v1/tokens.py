"""/api/v1/tokens. No scope opens these, so no agent can widen its own reach."""

from brevi.api.v1.paging import EntityPage, PageQuery, View, page_by_id
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.v1.tokens import IssuedToken, NewToken, Token


@route("GET", "/tokens", "person")
async def list_tokens(call: ApiCall, query: PageQuery) -> EntityPage[Token]:
    """List the tokens: all for an admin, and for anyone else their own."""
    return page_by_id("tokens", call.api.tokens.seen_by(call.caller), query)


@route("POST", "/tokens", "person", status=201, action="create a token")
async def create_token(call: ApiCall, body: NewToken) -> IssuedToken:
    """Create a token for one agent on one machine, or for a person."""
    token, secret = call.api.tokens.create(call.caller, body)
    return IssuedToken(**dict(token), token=secret, listener=call.api.listener)


@route("GET", "/tokens/{token_id}", "person")
async def get_token(call: ApiCall, query: View, token_id: str) -> Token:
    """Read a token, without its secret."""
    return call.api.tokens.get(call.caller, token_id)


@route(
    "DELETE", "/tokens/{token_id}", "person", has_precondition=True, works_on_full_disk=True, action="revoke a token"
)
async def revoke_token(call: ApiCall, token_id: str) -> Token:
    """Revoke a token, which ends its streams and deletes its webhooks."""
    token = call.api.tokens.get(call.caller, token_id)
    call.require_unchanged(token)
    call.api.tokens.revoke(token_id)
    return token
