"""The OAuth relay's routes. They are open to all: each only passes on what the caller already holds."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError
from quart import Response, request
from quart_trio import QuartTrio

from brevi.api.http import answer, new_app, read_body
from brevi.integrations.oauth_relay import OAuthRelay, Relayed
from brevi.protocol.base import explain
from brevi.protocol.errors import InvalidError

Text = Annotated[str, Field(min_length=1, max_length=4096)]
CallbackPort = Annotated[int, Field(ge=1, le=65535)]


class DeviceTokenRequest(BaseModel):
    """A poll of GitHub's device flow."""

    device_code: Text


class RefreshRequest(BaseModel):
    """A request to renew an access token."""

    refresh_token: Text


class AuthorizeQuery(BaseModel):
    """The start of a sign-in to Linear, which will return to `port` on the person's own machine."""

    state: Text
    port: CallbackPort
    code_challenge: Text | None = None
    code_challenge_method: Literal["S256"] = "S256"


class CodeExchangeRequest(BaseModel):
    """The end of a sign-in to Linear: its code, to be exchanged for tokens."""

    code: Text
    port: CallbackPort
    code_verifier: Text | None = None


def relay_app(relay: OAuthRelay) -> QuartTrio:
    app = new_app()

    @app.get("/health")
    async def health() -> Response:
        return answer({"ok": True})

    @app.post("/oauth/github/device/code")
    async def github_device_code() -> Response:
        return _pass_back(await relay.github_device_code())

    @app.post("/oauth/github/device/token")
    async def github_device_token() -> Response:
        return _pass_back(await relay.github_device_token((await read_body(DeviceTokenRequest)).device_code))

    @app.post("/oauth/github/refresh")
    async def github_refresh() -> Response:
        return _pass_back(await relay.github_refresh((await read_body(RefreshRequest)).refresh_token))

    @app.get("/oauth/linear/authorize")
    async def linear_authorize() -> Response:
        try:
            query = AuthorizeQuery.model_validate(request.args.to_dict())
        except ValidationError as error:
            raise InvalidError(explain(error)) from error
        url = relay.linear_authorize_url(query.state, query.port, query.code_challenge)
        return _pass_back(Relayed(302, {}, {"Location": url}))

    @app.post("/oauth/linear/token")
    async def linear_token() -> Response:
        body = await read_body(CodeExchangeRequest)
        return _pass_back(await relay.linear_token(body.code, body.port, body.code_verifier))

    @app.post("/oauth/linear/refresh")
    async def linear_refresh() -> Response:
        return _pass_back(await relay.linear_refresh((await read_body(RefreshRequest)).refresh_token))

    return app


def _pass_back(relayed: Relayed) -> Response:
    """The vendor's answer as the relay's own, marked so that nothing caches its tokens."""
    response = answer(relayed.body, relayed.status)
    response.headers.update(relayed.headers | {"Cache-Control": "no-store"})
    return response
