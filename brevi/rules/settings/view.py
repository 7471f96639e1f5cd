"""Settings as they may be shown, and the keys that mean nothing."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from brevi.protocol.settings.config import MASK, Config
from brevi.rules.settings.marks import secret_settings


def redacted(config: Config) -> dict[str, Any]:
    """The settings as a document, with each secret that is set replaced by the mask."""
    document = config.model_dump(exclude_none=True)
    for setting in secret_settings():
        for section in setting.sections_in(document):
            section[setting.key] = _masked(section[setting.key])
    for repo in document["repos"].values():
        repo["remote"] = without_login(repo["remote"])
    return document


def _masked(secret: Any) -> Any:
    """A secret, or a table or a list of them, with the mask in the place of each."""
    if isinstance(secret, dict):
        return dict.fromkeys(secret, MASK)
    if isinstance(secret, list):
        return [MASK] * len(secret)
    return secret and MASK


def for_everyone(config: Config) -> Config:
    """The settings that anyone in the team may read, with every other at its default."""
    shown = {
        "repos": {"__all__": {"remote", "default_branch", "issues"}},
        "forges": {"__all__": {"kind", "url"}},
        "github": {"web_url"},
        "agent": {"command", "model"},
        "team": {"url"},
        "trigger": True,
        "budget": True,
        "autopilot": True,
    }
    return Config.model_validate(config.model_dump(include=shown))  # type: ignore[arg-type]


def without_login(remote: str) -> str:
    """The remote with its login masked. A token is often pasted into an https remote, as user name or password."""
    if not remote.startswith(("http://", "https://")):
        return remote
    login, at, _ = urlsplit(remote).netloc.rpartition("@")
    return remote.replace(f"{login}@", f"{MASK}@", 1) if at else remote


def unknown_keys(document: dict[str, Any], parsed: BaseModel, prefix: str = "") -> Iterator[str]:
    """A warning for each key of `document` that validation ignored."""
    fields = type(parsed).model_fields
    names = {field.alias or name: name for name, field in fields.items()}
    for key, value in document.items():
        name = names.get(key, key)
        if name not in fields:
            guess = get_close_matches(key, names, n=1)
            yield f"{prefix}{key} is not a setting" + (f"; did you mean {prefix}{guess[0]}?" if guess else ".")
        elif isinstance(child := getattr(parsed, name), BaseModel):
            yield from unknown_keys(value, child, f"{prefix}{key}.")
        elif name in ("repos", "forges"):
            for entry_key, entry in child.items():
                yield from unknown_keys(value[entry_key], entry, f"{name}.{entry_key}.")
