"""brevi oauth-relay"""

import os

import click
from pydantic import ValidationError

from brevi.cli.output.screen import Screen
from brevi.integrations.oauth_relay import RelaySettings
from brevi.nurseries.oauth_relay import run_relay
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import GithubConfig, LinearConfig

VARIABLES = ("GITHUB_CLIENT_ID", "LINEAR_CLIENT_ID", "LINEAR_CLIENT_SECRET")


@click.command("oauth-relay")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=4430, show_default=True, help="0 takes a free one.")
@click.option("--github-url", default=GithubConfig().web_url, show_default=True, metavar="URL")
@click.option("--linear-url", default=LinearConfig().web_url, show_default=True, metavar="URL")
@click.option("--linear-api-url", default=LinearConfig().api_url, show_default=True, metavar="URL")
def oauth_relay(host: str, port: int, github_url: str, linear_url: str, linear_api_url: str) -> None:
    """Let a team sign in to GitHub and Linear through one pair of OAuth apps, until Ctrl-C.

    It reads GITHUB_CLIENT_ID, LINEAR_CLIENT_ID and LINEAR_CLIENT_SECRET, and stores nothing. It speaks plain HTTP:
    put it behind a proxy with TLS, and give each host that address as connect.apiBase.
    """
    github_id, linear_id, linear_secret = (os.environ.get(name, "").strip() for name in VARIABLES)
    if not (github_id or linear_id):
        raise InvalidError("The relay has no OAuth app to offer; set GITHUB_CLIENT_ID, LINEAR_CLIENT_ID or both.")
    try:
        vendors = GithubConfig(web_url=github_url), LinearConfig(web_url=linear_url, api_url=linear_api_url)
    except ValidationError as error:
        raise InvalidError("--github-url, --linear-url and --linear-api-url each take an http(s) URL.") from error
    offered = " and ".join(name for name, client_id in (("GitHub", github_id), ("Linear", linear_id)) if client_id)

    def announce(bound_port: int) -> None:
        Screen().line(
            f"The OAuth relay for {offered} is listening on http://{f'[{host}]' if ':' in host else host}:{bound_port}"
        )

    run_relay(RelaySettings(github_id, linear_id, linear_secret, *vendors), host, port, announce)
