"""One package registry, and its credentials."""

import base64
import netrc
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from brevi_worker.sandbox.spec import SandboxError

Kind = Literal["python", "npm"]

FAILURE_OPENING = "The worker's registry"  # of every account of a read that failed
# A sandbox has a localhost of its own, so it reaches a registry on the worker's by this address.
WORKER_LOOPBACK = "127.0.0.254"
_OWN_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    """A URL's scheme, host and port."""

    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> Self:
        parts = urlsplit(url)
        return cls(parts.scheme, parts.hostname or "", parts.port or _DEFAULT_PORTS.get(parts.scheme, 0))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _DEFAULT_PORTS.get(self.scheme) else f":{self.port}"
        return f"{self.scheme}://{host}{port}"


@dataclass(frozen=True)
class Registry:
    """One package registry, as a tool on the worker is set to use it."""

    kind: Kind
    url: str  # never holds credentials
    name: str = ""  # an npm scope, or the name of an index of uv's
    is_default: bool = False  # it takes the place of the public registry
    is_from_variable: bool = False  # so it outranks a project's own settings
    ca_file: str = ""
    client_certificate: str = ""
    authorization: str = field(default="", repr=False)  # the header's value
    secret: str = field(default="", repr=False)  # the password or token within that

    @classmethod
    def at(cls, kind: Kind, url: str, *, setting: str) -> Self:
        """Any credentials are taken out of `url`. `setting` says where it was found, for an error."""
        url = url.strip()
        try:
            parts = urlsplit(url)
            origin = Origin.of(url)
        except ValueError:
            origin = None
        is_folder = kind == "python" and url.startswith(("/", "file:"))
        if origin is None or not (is_folder or (origin.scheme in _DEFAULT_PORTS and origin.host)):
            raise SandboxError(f"The worker's {setting} is not an http(s) URL; correct it.")
        if "@" not in parts.netloc:
            return cls(kind, url)
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return cls(kind, bare).with_login(unquote(parts.username or ""), unquote(parts.password or ""))

    def with_login(self, user: str, password: str) -> Self:
        """With no password, the user name is a token."""
        encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
        return replace(self, authorization=f"Basic {encoded}", secret=password or user)

    def with_netrc_login(self, environ: Mapping[str, str]) -> Self:
        """As pip and uv do it, where the URL has no password. Without one of its own, nothing changes."""
        user, _, password = base64.b64decode(self.authorization.removeprefix("Basic ")).decode().partition(":")
        if password:
            return self
        path = Path(environ.get("NETRC") or home_of(environ) / ".netrc")
        try:
            login = netrc.netrc(path).authenticators(self.origin.host)
        except FileNotFoundError:
            return self
        except (netrc.NetrcParseError, OSError, UnicodeError):
            raise unreadable(path) from None
        return self.with_login(login[0], login[2]) if login and user in ("", login[0]) else self

    @property
    def origin(self) -> Origin:
        return Origin.of(self.url)

    @property
    def origin_inside(self) -> Origin:
        """As a sandbox sees it."""
        origin = self.origin
        return origin._replace(host=WORKER_LOOPBACK) if origin.host in _OWN_LOOPBACK else origin

    @property
    def url_inside(self) -> str:
        return self.url if self.origin == self.origin_inside else f"{self.origin_inside}{urlsplit(self.url).path}"


def home_of(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or "/nonexistent")


def expand_home(path: str, environ: Mapping[str, str]) -> str:
    return str(home_of(environ) / path[2:]) if path.startswith("~/") else path


def user_config_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("XDG_CONFIG_HOME") or home_of(environ) / ".config")


def system_config_folders(environ: Mapping[str, str]) -> list[Path]:
    return [Path(folder) for folder in (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":") if folder]


def read_settings_file(path: Path) -> str:
    """Empty if there is none, or if it is another user's, which the tool itself would pass over too."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return ""


def unreadable(path: Path) -> SandboxError:
    """It quotes nothing, since the faulty line may hold a password."""
    return SandboxError(f"The worker's {path} cannot be parsed, so its package registry is unknown; correct it.")
