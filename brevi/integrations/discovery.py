"""Finding the credential that a provider's own CLI would use. It only reads, and only what it is given.

Each model provider's folder has a `discovery.py` with `find_credentials(environment, home)`. It is imported by name and
not through the registry, which loads every HTTP client and would double the start-up time of commands like `brevi run`.
"""

import json
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentCredentials, Url
from brevi.protocol.settings.model_access import CustomHeaders

Environment = Mapping[str, str]

MAX_LOGIN_BYTES = 2**20
PROGRAM_SECONDS = 20


@dataclass(frozen=True)
class Found:
    """A model credential, and where it came from."""

    credentials: AgentCredentials = field(repr=False)  # only what was found counts as set
    source: str  # a variable's name or a file's path
    expires_at: float | None = None  # in epoch seconds, for a login that its CLI renews
    vendor: str | None = None  # who would judge it, if not the provider itself


def discover(provider: str, environment: Environment, home: Path, *, subscription: bool = False) -> Found:
    """The best credential for a model provider. With none, the InvalidError says what was tried and what to do.

    `home` is the user's, not brevi's.
    """
    return next(discover_each(provider, environment, home, subscription=subscription))


def discover_each(
    provider: str, environment: Environment, home: Path, *, subscription: bool = False
) -> Iterator[Found]:
    """Its credentials, best first, each read only when asked for. The CLI's login, or the InvalidError, comes last.

    A subscription that must be chosen is looked for only with `subscription`, and then nothing else is.
    """
    module = import_module(f"brevi.integrations.{provider}.discovery")
    find = module.find_subscription if subscription else module.find_credentials
    yield from find(environment, home)


def unexpired(login: Found, cli: str, key_variable: str) -> Found:
    """Return a CLI's login, or raise InvalidError if its time is over."""
    if login.expires_at is not None and login.expires_at <= datetime.now(UTC).timestamp():
        fix = f"open `{cli}` to renew it, or set {key_variable}"
        raise InvalidError(f"The {cli.title()} login in {login.source} has expired; {fix}.")
    return login


def is_one_of(variable: str, patterns: Iterable[str]) -> bool:
    """Whether a variable is among these names, in which * stands for anything."""
    return any(fnmatchcase(variable, pattern) for pattern in patterns)


def url_in(environment: Environment, variable: str) -> str:
    """The address in a variable, or nothing. A key that a gateway issued must go there, and not to the vendor."""
    url = environment.get(variable, "").strip()
    try:
        return TypeAdapter(Url).validate_python(url) if url else ""
    except ValidationError as error:
        raise InvalidError(f"{variable} is not an http(s) URL; correct it or unset it.") from error


def headers_in(environment: Environment, variable: str) -> dict[str, str]:
    """The headers in a variable that has one "Name: value" to a line. The vendors' programs skip any other line."""
    lines = (line.partition(":") for line in environment.get(variable, "").splitlines())
    headers = {name.strip(): value for name, colon, value in lines if colon and name.strip()}
    try:
        return TypeAdapter(CustomHeaders).validate_python(headers) if headers else {}
    except ValidationError as error:  # its text would quote the line, which may be a secret
        raise InvalidError(f"{variable} has a header that cannot be sent; write each as `Name: value`.") from error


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
