"""What the values under `team` in config.json must look like."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def encrypted(url: str) -> str:
    """Refuse an address whose traffic others could read or change."""
    parts = urlsplit(url)
    if url and parts.scheme != "https" and parts.hostname not in _LOOPBACK:
        raise ValueError("must start with https://, since people sign in there")
    return url


def team_origin(url: str) -> str:
    """The address as a browser spells it in its Origin header."""
    if not url:
        return ""
    parts = urlsplit(encrypted(url))
    if parts.path or re.search(r"[@?#\s]", url):
        raise ValueError("must be only a scheme, a host name and perhaps a port, such as https://brevi.example.com")
    name = (parts.hostname or "").encode("idna").decode()
    host = f"[{name}]" if ":" in name else name
    port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
    return f"{parts.scheme}://{host}{port}"


def _group_name(text: str) -> str:
    """Anyone can found an organisation on a public forge, so a bare name could let strangers in."""
    way, _, group = text.partition(":")
    if not (way.strip() and group.strip()):
        raise ValueError("must say where the group is, as in oidc:developers or github:acme/platform")
    return f"{way.strip()}:{group.strip()}"


GroupName = Annotated[str, AfterValidator(_group_name)]
