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
Port = Annotated[int, Field(ge=1, le=65535)]


class DeviceToken(BaseModel):
    device_code: Text


class Refresh(BaseModel):
    refresh_token: Text


class Authorize(BaseModel):
    state: Text
    port: Port
    code_challenge: Text | None = None
    code_challenge_method: Literal["S256"] = "S256"


class Exchange(BaseModel):
    code: Text
    port: Port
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
        return _pass_back(await relay.github_device_token((await read_body(DeviceToken)).device_code))

    @app.post("/oauth/github/refresh")
    async def github_refresh() -> Response:
        return _pass_back(await relay.github_refresh((await read_body(Refresh)).refresh_token))

    @app.get("/oauth/linear/authorize")
    async def linear_authorize() -> Response:
        try:
            query = Authorize.model_validate(request.args.to_dict())
        except ValidationError as error:
            raise InvalidError(explain(error)) from error
        url = relay.linear_authorize_url(query.state, query.port, query.code_challenge)
        return _pass_back(Relayed(302, {}, {"Location": url}))

    @app.post("/oauth/linear/token")
    async def linear_token() -> Response:
        body = await read_body(Exchange)
        return _pass_back(await relay.linear_token(body.code, body.port, body.code_verifier))

    @app.post("/oauth/linear/refresh")
    async def linear_refresh() -> Response:
        return _pass_back(await relay.linear_refresh((await read_body(Refresh)).refresh_token))

    return app


def _pass_back(relayed: Relayed) -> Response:
    response = answer(relayed.body, relayed.status)
    response.headers.update(relayed.headers | {"Cache-Control": "no-store"})
    return response
