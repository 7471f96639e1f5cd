"""Finding the credential that a provider's own CLI would use. It only reads, and only what it is given.

Each model provider's folder has a `discovery.py` with `find_credentials(environment, home)`. It is imported by name and
not through the registry, which loads every HTTP client and would double the start-up time of commands like `brevi run`.
"""

import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from brevi.protocol.config import AgentCredentials
from brevi.protocol.errors import InvalidError

Environment = Mapping[str, str]

MAX_LOGIN_BYTES = 2**20
PROGRAM_SECONDS = 20


@dataclass(frozen=True)
class Found:
    """A model credential, and where it came from."""

    credentials: AgentCredentials = field(repr=False)  # only what was found counts as set
    source: str  # a variable's name or a file's path
    expires_at: float | None = None  # in epoch seconds, for a login that its CLI renews


def discover(provider: str, environment: Environment, home: Path) -> Found:
    """The best credential for a model provider. With none, the InvalidError says what was tried and what to do.

    `home` is the user's, not brevi's.
    """
    return next(discover_each(provider, environment, home))


def discover_each(provider: str, environment: Environment, home: Path) -> Iterator[Found]:
    """Its credentials, best first, each read only when asked for. The CLI's login, or the InvalidError, comes last."""
    yield from import_module(f"brevi.integrations.{provider}.discovery").find_credentials(environment, home)


def unexpired(login: Found, cli: str, key_variable: str) -> Found:
    """Return a CLI's login, or raise InvalidError if its time is over."""
    if login.expires_at is not None and login.expires_at <= datetime.now(UTC).timestamp():
        fix = f"open `{cli}` to renew it, or set {key_variable}"
        raise InvalidError(f"The {cli.title()} login in {login.source} has expired; {fix}.")
    return login


def from_environment(
    environment: Environment, variables: dict[str, str], url_variable: str = "", url_setting: str = ""
) -> Iterator[Found]:
    """The keys that are set among `variables`, which maps each to its setting.

    A key that was issued by a gateway must not be sent to the vendor, so its URL travels with it.
    """
    url = environment.get(url_variable, "").strip() if url_variable else ""
    for variable, setting in variables.items():
        if key := environment.get(variable, "").strip():
            try:
                credentials = AgentCredentials.model_validate({setting: key} | ({url_setting: url} if url else {}))
            except ValidationError as error:
                raise InvalidError(f"{url_variable} is not an http(s) URL; correct it or unset it.") from error
            yield Found(credentials, f"{variable} with {url_variable}" if url else variable)


def output_of(command: list[str], environment: Environment) -> str:
    """What a program prints, or nothing if it fails."""
    done = subprocess.run(
        command, env=environment, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=PROGRAM_SECONDS
    )
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def read_login(path: Path, fix: str) -> dict[str, Any]:
    """A CLI's JSON login file; empty if there is none. `fix` ends the error for one that cannot be read."""
    try:
        with path.open("rb") as file:
            return as_object(json.loads(file.read(MAX_LOGIN_BYTES)))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InvalidError(f"Cannot read {path} ({error.strerror}); {fix}.") from error
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{path} is not valid JSON; {fix}.") from error


def as_moment(value: object, *, per_second: int = 1) -> float | None:
    """Epoch seconds, from an ISO time or from a number with `per_second` units in a second."""
    if isinstance(value, str):
        with suppress(ValueError):
            return datetime.fromisoformat(value).timestamp()
    return value / per_second if isinstance(value, int | float) else None


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""
