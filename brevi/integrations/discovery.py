"""Finding the credential that a provider's own CLI would use. It only reads, and only what it is given."""

import base64
import json
import platform
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import InvalidError

Environment = Mapping[str, str]
Cli = str

MAX_LOGIN_BYTES = 2**20
PROGRAM_SECONDS = 20
KEYCHAIN_ITEM = "Claude Code-credentials"
GROK_ISSUERS = ("https://auth.x.ai::", "https://accounts.x.ai/")


@dataclass(frozen=True)
class Found:
    credentials: AgentCredentials = field(repr=False)  # only what was found counts as set
    source: str  # a variable's name or a file's path
    expires_at: float | None = None  # in epoch seconds, for a login that its CLI renews


def discover(cli: Cli, environment: Environment, home: Path) -> Found:
    """`home` is the user's, not brevi's. With nothing usable, the InvalidError says what was tried and what to do."""
    return next(discover_each(cli, environment, home))


def discover_each(cli: Cli, environment: Environment, home: Path) -> Iterator[Found]:
    """Best first, and each read only when asked for. The CLI's login comes last, or the InvalidError does."""
    return {"claude": _claude, "codex": _codex, "grok": _grok}[cli](environment, home)


def gh_token(hostname: str, environment: Environment) -> str:
    """For that host alone, so that a github.com token is never offered to an Enterprise server."""
    try:
        token = _output_of(["gh", "auth", "token", f"--hostname={hostname}"], environment)
    except FileNotFoundError as error:
        raise InvalidError("The `gh` command is not installed.") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InvalidError("`gh auth token` did not run to its end.") from error
    if not token:
        raise InvalidError(f"`gh` is not logged in to {hostname}.")
    return token


def _claude(environment: Environment, home: Path) -> Iterator[Found]:
    variables = {"ANTHROPIC_API_KEY": "anthropic_api_key", "CLAUDE_CODE_OAUTH_TOKEN": "claude_code_oauth_token"}
    yield from _from_environment(environment, variables, "ANTHROPIC_BASE_URL", "anthropic_base_url")
    path = Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude") / ".credentials.json"
    fix = "log in with `claude`, or set ANTHROPIC_API_KEY"
    source, login = str(path), _object(_read_login(path, fix).get("claudeAiOauth"))
    if not login and platform.system() == "Darwin":
        source, login = "the macOS Keychain", _object(_read_keychain(environment).get("claudeAiOauth"))
    token = _text(login.get("accessToken"))
    if not token:
        raise InvalidError(f"Found no Claude credential in {', '.join(variables)} or {source}; {fix}.")
    expiry = _moment(login.get("expiresAt"), per_second=1000)
    yield _unexpired(Found(AgentCredentials(claude_code_oauth_token=token), source, expiry), "claude", "ANTHROPIC")


def _codex(environment: Environment, home: Path) -> Iterator[Found]:
    yield from _from_environment(environment, {"OPENAI_API_KEY": "codex_api_key"}, "OPENAI_BASE_URL", "openai_base_url")
    path = Path(environment.get("CODEX_HOME") or home / ".codex") / "auth.json"
    fix = "run `codex login`, or set OPENAI_API_KEY"
    login = _read_login(path, fix)
    tokens = _object(login.get("tokens"))
    access_token = _text(tokens.get("access_token"))
    key = _text(login.get("OPENAI_API_KEY"))
    if key and not (access_token and login.get("auth_mode") == "chatgpt"):
        yield Found(AgentCredentials(codex_api_key=key), str(path))
        return
    if not access_token:
        raise InvalidError(f"Found no Codex credential in OPENAI_API_KEY or {path}; {fix}.")
    # The refresh token stays Codex's: spending it would log that CLI out.
    borrowed = {name: tokens[name] for name in ("access_token", "id_token", "account_id") if name in tokens}
    credentials = AgentCredentials(codex_auth_json=json.dumps({"tokens": borrowed}))
    yield _unexpired(Found(credentials, str(path), _moment(_claims(access_token).get("exp"))), "codex", "OPENAI")


def _grok(environment: Environment, home: Path) -> Iterator[Found]:
    yield from _from_environment(environment, {"XAI_API_KEY": "xai_api_key"})
    path = Path(environment.get("GROK_HOME") or home / ".grok") / "auth.json"
    fix = "run `grok login`, or set XAI_API_KEY"
    for issuer, login in _read_login(path, fix).items():
        if issuer.startswith(GROK_ISSUERS) and _text(_object(login).get("key")):
            borrowed = {name: value for name, value in login.items() if name != "refresh_token"}
            credentials = AgentCredentials(grok_auth_json=json.dumps({issuer: borrowed}))
            yield _unexpired(Found(credentials, str(path), _moment(login.get("expires_at"))), "grok", "XAI")
            return
    raise InvalidError(f"Found no Grok credential in XAI_API_KEY or {path}; {fix}.")


def _unexpired(login: Found, cli: str, vendor: str) -> Found:
    if login.expires_at is not None and login.expires_at <= datetime.now(UTC).timestamp():
        fix = f"open `{cli}` to renew it, or set {vendor}_API_KEY"
        raise InvalidError(f"The {cli.title()} login in {login.source} has expired; {fix}.")
    return login


def _from_environment(
    environment: Environment, variables: dict[str, str], url_variable: str = "", url_setting: str = ""
) -> Iterator[Found]:
    """A key that was issued by a gateway must not be sent to the vendor, so its URL travels with it."""
    url = environment.get(url_variable, "").strip()
    for variable, setting in variables.items():
        if key := environment.get(variable, "").strip():
            try:
                credentials = AgentCredentials.model_validate({setting: key} | ({url_setting: url} if url else {}))
            except ValidationError as error:
                raise InvalidError(f"{url_variable} is not an http(s) URL; correct it or unset it.") from error
            yield Found(credentials, f"{variable} with {url_variable}" if url else variable)


def _read_keychain(environment: Environment) -> dict[str, Any]:
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        command = ["security", "find-generic-password", "-s", KEYCHAIN_ITEM, "-w"]
        return _object(json.loads(_output_of(command, environment)))
    return {}


def _output_of(command: list[str], environment: Environment) -> str:
    """Nothing if it failed."""
    done = subprocess.run(
        command, env=environment, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=PROGRAM_SECONDS
    )
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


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


def _moment(value: object, *, per_second: int = 1) -> float | None:
    if isinstance(value, str):
        with suppress(ValueError):
            return datetime.fromisoformat(value).timestamp()
    return value / per_second if isinstance(value, int | float) else None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""
