"""/api/v1/tokens. No scope opens these, so no agent can widen its own reach."""

from brevi.api.v1.paging import EntityPage, PageQuery, View, page_by_id
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.tokens import IssuedToken, NewToken, Token


@route("GET", "/tokens", "operator")
async def list_tokens(call: ApiCall, query: PageQuery) -> EntityPage[Token]:
    """List the agent tokens."""
    return page_by_id("tokens", call.api.tokens.all(), query)


@route("POST", "/tokens", "operator", status=201)
async def create_token(call: ApiCall, body: NewToken) -> IssuedToken:
    """Create a token for one agent on one machine."""
    token, secret = call.api.tokens.create(body)
    return IssuedToken(**dict(token), token=secret, listener=call.api.listener)


@route("GET", "/tokens/{token_id}", "operator")
async def get_token(call: ApiCall, query: View, token_id: str) -> Token:
    """Read a token, without its secret."""
    return call.api.tokens.get(token_id)


@route("DELETE", "/tokens/{token_id}", "operator", has_precondition=True, works_on_full_disk=True)
async def revoke_token(call: ApiCall, token_id: str) -> Token:
    """Revoke a token, which ends its streams and deletes its webhooks."""
    token = call.api.tokens.get(token_id)
    call.require_unchanged(token)
    call.api.tokens.revoke(token_id)
    return token
