"""Where Grok finds its credential."""

import json
from collections.abc import Iterator
from pathlib import Path

from brevi.integrations.discovery import (
    Environment,
    Found,
    as_moment,
    as_object,
    as_text,
    read_login,
    unexpired,
)
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentCredentials

ISSUERS = ("https://auth.x.ai::", "https://accounts.x.ai/")


def find_credentials(environment: Environment, home: Path) -> Iterator[Found]:
    """The variable, then the first login in Grok's auth.json that xAI issued, without its refresh token."""
    if key := as_text(environment.get("XAI_API_KEY")):
        yield Found(AgentCredentials(xai_api_key=key), "XAI_API_KEY")
    path = Path(environment.get("GROK_HOME") or home / ".grok") / "auth.json"
    fix = "run `grok login`, or set XAI_API_KEY"
    for issuer, login in read_login(path, fix).items():
        if issuer.startswith(ISSUERS) and as_text(as_object(login).get("key")):
            borrowed = {name: value for name, value in login.items() if name != "refresh_token"}
            credentials = AgentCredentials(grok_auth_json=json.dumps({issuer: borrowed}))
            yield unexpired(Found(credentials, str(path), as_moment(login.get("expires_at"))), "grok", "XAI_API_KEY")
            return
    raise InvalidError(f"Found no Grok credential in XAI_API_KEY or {path}; {fix}.")
