"""/api/config, /api/settings, and the lists that a settings form chooses from."""

from functools import lru_cache, partial
from typing import Any

import trio
from pydantic import AliasChoices, Field, create_model
from pydantic.alias_generators import to_snake
from quart import Blueprint, Response

from brevi.api.http import answer, answer_array, read_body
from brevi.api.management.admission import add_to_audit, caller, needs
from brevi.api.management.repeats import once_per_key
from brevi.integrations.connector import CredentialConnector
from brevi.integrations.forges.repo_entry import new_repo
from brevi.integrations.registry import CONNECTORS
from brevi.protocol.base import Shape
from brevi.protocol.management.connect import NewRepo, RepoAdded, SettingsUpdate
from brevi.rules.settings.merge_patch import names_in
from brevi.services.accounts.account import Account
from brevi.services.api_wiring import ApiServices


def settings_routes(api: ApiServices) -> Blueprint:
    services = api.core
    routes = Blueprint("settings", __name__, url_prefix="/api")

    @routes.get("/config")
    @needs("viewer")
    async def config() -> Response:
        return answer(services.settings.shown(is_admin=caller().role == "admin"))

    @routes.put("/settings")
    @needs("admin", to="change settings")
    async def update_settings() -> Response:
        body = await read_body(SettingsUpdate)
        add_to_audit(api, subject=", ".join(names_in(body.patch)))
        await services.notice_urls.check(body.patch)
        return answer(services.settings.update(body.patch, body.seen))

    @routes.post("/repos")
    @needs("admin", to="add a repository")
    @once_per_key
    async def add_repo() -> Response:
        body = await read_body(NewRepo)
        read_entry = partial(new_repo, body.remote, body.name, services.settings.config, here=None)
        key, entry = await trio.to_thread.run_sync(read_entry)
        add_to_audit(api, subject=key)
        saved = services.settings.update({"repos": {key: entry}}, seen={"repos": {key: None}})
        return answer(RepoAdded(key=key, config=saved.config), 201)

    @routes.put("/settings/credentials")
    @needs("admin", to="change credentials")
    async def update_credentials() -> Response:
        connectors = services.accounts.connectors.values()
        keys = tuple(each.request_key for each in connectors if isinstance(each, CredentialConnector))
        pasted = await read_body(_pasted_keys_shape(keys))
        add_to_audit(api, subject=", ".join(pasted.model_dump(exclude_none=True)))
        return answer(await services.connecting.credentials.update(pasted.model_dump(exclude_none=True)))

    async def list_choices(account: Account) -> Response:
        with account.require().in_use():
            return answer_array(choice.to_json() for choice in await account.connector.choices(account))

    for connector in CONNECTORS:
        if account := services.accounts.by_name.get(connector.name):
            path = f"/{connector.name}/{account.connector.choices_name}"
            routes.add_url_rule(path, f"{connector.name}_choices", needs("admin")(partial(list_choices, account)))
    return routes


@lru_cache(maxsize=1)
def _pasted_keys_shape(keys: tuple[str, ...]) -> type[Shape]:
    """The body of PUT /api/settings/credentials: an optional field for each connector that takes a key."""
    fields: dict[str, Any] = {
        key: (str | None, Field(None, alias=key, validation_alias=AliasChoices(key, to_snake(key)), repr=False))
        for key in keys
    }
    return create_model("PastedKeys", __base__=Shape, **fields)
