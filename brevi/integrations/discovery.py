"""Finding the credential that an agent's own CLI would use. It only reads, and only what it is given."""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import InvalidError
from brevi.rules.agents import AgentKind

Environment = Mapping[str, str]

MAX_LOGIN_BYTES = 2**20


@dataclass(frozen=True)
class Found:
    credentials: AgentCredentials = field(repr=False)  # only what was found counts as set
    source: str  # a variable's name or a file's path


def discover(kind: AgentKind, environment: Environment, home: Path) -> Found:
    """`home` is the user's, not brevi's. With nothing usable, the InvalidError says what was tried and what to do."""
    finders: dict[AgentKind, Callable[[Environment, Path], Found]] = {"claude": _claude, "codex": _codex}
    return finders[kind](environment, home)


def _claude(environment: Environment, home: Path) -> Found:
    variables = {"ANTHROPIC_API_KEY": "anthropic_api_key", "CLAUDE_CODE_OAUTH_TOKEN": "claude_code_oauth_token"}
    if found := _from_environment(environment, variables, "ANTHROPIC_BASE_URL", "anthropic_base_url"):
        return found
    path = Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude") / ".credentials.json"
    fix = "log in with `claude`, or set ANTHROPIC_API_KEY"
    login = _object(_read_login(path, fix).get("claudeAiOauth"))
    token = _text(login.get("accessToken"))
    if not token:
        raise InvalidError(f"Found no Claude credential in {', '.join(variables)} or {path}; {fix}.")
    if _has_passed(login.get("expiresAt"), per_second=1000):
        raise InvalidError(
            f"The Claude login in {path} has expired; open `claude` to renew it, or set ANTHROPIC_API_KEY."
        )
    return Found(AgentCredentials(claude_code_oauth_token=token), str(path))


def _codex(environment: Environment, home: Path) -> Found:
    variables = {"OPENAI_API_KEY": "codex_api_key"}
    if found := _from_environment(environment, variables, "OPENAI_BASE_URL", "openai_base_url"):
        return found
    path = Path(environment.get("CODEX_HOME") or home / ".codex") / "auth.json"
    fix = "run `codex login`, or set OPENAI_API_KEY"
    login = _read_login(path, fix)
    tokens = _object(login.get("tokens"))
    access_token = _text(tokens.get("access_token"))
    key = _text(login.get("OPENAI_API_KEY"))
    if key and not (access_token and login.get("auth_mode") == "chatgpt"):
        return Found(AgentCredentials(codex_api_key=key), str(path))
    if not access_token:
        raise InvalidError(f"Found no Codex credential in OPENAI_API_KEY or {path}; {fix}.")
    if _has_passed(_claims(access_token).get("exp"), per_second=1):
        raise InvalidError(f"The Codex login in {path} has expired; open `codex` to renew it, or set OPENAI_API_KEY.")
    # The refresh token stays Codex's: spending it would log that CLI out.
    borrowed = {name: tokens[name] for name in ("access_token", "id_token", "account_id") if name in tokens}
    return Found(AgentCredentials(codex_auth_json=json.dumps({"tokens": borrowed})), str(path))


def _from_environment(
    environment: Environment, variables: dict[str, str], url_variable: str, url_setting: str
) -> Found | None:
    """A key that was issued by a gateway must not be sent to the vendor, so its URL travels with it."""
    variable = next((name for name in variables if environment.get(name, "").strip()), None)
    if variable is None:
        return None
    settings = {variables[variable]: environment[variable]}
    if url := environment.get(url_variable, "").strip():
        settings[url_setting] = url
    try:
        return Found(AgentCredentials.model_validate(settings), f"{variable} with {url_variable}" if url else variable)
    except ValidationError as error:
        raise InvalidError(f"{url_variable} is not an http(s) URL; correct it or unset it.") from error


def _read_login(path: Path, fix: str) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return _object(json.loads(file.read(MAX_LOGIN_BYTES)))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InvalidError(f"Cannot read {path} ({error.strerror}); {fix}.") from error
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{path} is not valid JSON; {fix}.") from error


def _claims(token: str) -> dict[str, Any]:
    """A JWT's payload, unchecked: the provider judges the token, and this only spares a doomed call."""
    try:
        return _object(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")))
    except (IndexError, ValueError):
        return {}


def _has_passed(moment: object, *, per_second: int) -> bool:
    return isinstance(moment, int | float) and moment <= datetime.now(UTC).timestamp() * per_second


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""
