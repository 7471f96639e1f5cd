"""Creating a GitHub App from a manifest: the form that a browser posts, and the trade of the code that comes back."""

import json
import secrets
from urllib.parse import quote

import httpx
from pydantic import Field

from brevi.integrations.forges.app import AppForm, AppKey, AppProfile
from brevi.integrations.github.api import HEADERS
from brevi.integrations.github.app_permissions import NEEDS
from brevi.integrations.github.faults import find_fault
from brevi.integrations.github.rest import RestApp
from brevi.integrations.http import Call, Patience, Service, Vendor
from brevi.protocol.settings.config import Config, GithubConfig
from brevi.rules.remotes import is_owner_and_name


class RestNewApp(RestApp):
    """An App that was just created."""

    pem: str = Field(repr=False)


def manifest_form(config: Config, *, organization: str, return_url: str, state: str) -> AppForm:
    """The App has no webhook, since GitHub refuses a manifest with one that it cannot reach."""
    web_url = config.github.web_url
    remotes = [repo.remote for repo in config.repos.values() if is_owner_and_name(repo.remote)]
    owners = {remote.partition("/")[0].lower() for remote in remotes} | ({organization.lower()} - {""})
    manifest = {
        "name": f"brevi-{secrets.token_hex(3)}",  # it must be unique on the whole site, and the person can change it
        "url": web_url,
        "description": "Turns tickets into checked pull requests.",
        "redirect_url": return_url,
        "public": len(owners) > 1,  # a private App can be installed only on the account that owns it
        "default_permissions": {name: need.level for name, need in NEEDS.items()},
    }
    place = f"/organizations/{organization}" if organization else ""
    return AppForm(f"{web_url}{place}/settings/apps/new?state={state}", {"manifest": json.dumps(manifest)})


async def create_app(
    client: httpx.AsyncClient, config: GithubConfig, code: str, patience: Patience
) -> tuple[AppKey, AppProfile]:
    service = Service(client, Vendor("GitHub", find_fault, headers=HEADERS), None, patience)
    url = httpx.URL(f"{config.api_url}/app-manifests/{quote(code, safe='')}/conversions")
    app = service.parse(RestNewApp, await service.send(Call("POST", url, repeatable=False, secrets=(code,))))
    return AppKey(str(app.id), app.pem), AppProfile(app.name, app.install_url, is_installed=False)
