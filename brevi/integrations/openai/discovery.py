"""Where Codex finds its credential."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from brevi.integrations.discovery import (
    Environment,
    Found,
    as_moment,
    as_object,
    as_text,
    from_environment,
    read_login,
    unexpired,
)
from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import InvalidError


def find_credentials(environment: Environment, home: Path) -> Iterator[Found]:
    """The variable, then Codex's auth.json, which holds a key or a ChatGPT login."""
    yield from from_environment(environment, {"OPENAI_API_KEY": "codex_api_key"}, "OPENAI_BASE_URL", "openai_base_url")
    path = Path(environment.get("CODEX_HOME") or home / ".codex") / "auth.json"
    fix = "run `codex login`, or set OPENAI_API_KEY"
    login = read_login(path, fix)
    tokens = as_object(login.get("tokens"))
    access_token = as_text(tokens.get("access_token"))
    key = as_text(login.get("OPENAI_API_KEY"))
    if key and not (access_token and login.get("auth_mode") == "chatgpt"):
        yield Found(AgentCredentials(codex_api_key=key), str(path))
        return
    if not access_token:
        raise InvalidError(f"Found no Codex credential in OPENAI_API_KEY or {path}; {fix}.")
    # The refresh token stays Codex's: spending it would log that CLI out.
    borrowed = {name: tokens[name] for name in ("access_token", "id_token", "account_id") if name in tokens}
    credentials = AgentCredentials(codex_auth_json=json.dumps({"tokens": borrowed}))
    expiry = as_moment(_claims(access_token).get("exp"))
    yield unexpired(Found(credentials, str(path), expiry), "codex", "OPENAI_API_KEY")


def _claims(token: str) -> dict[str, Any]:
    """A JWT's payload, unchecked: the provider judges the token, and this only spares a doomed call."""
    try:
        return as_object(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")))
    except (IndexError, ValueError):
        return {}
