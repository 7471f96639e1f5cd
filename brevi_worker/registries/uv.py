"""The indexes that the worker's uv would use."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from brevi_worker.registries.registry import (
    Registry,
    read_settings_file,
    system_config_folders,
    unreadable,
    user_config_folder,
)

_NAMED_URL = re.compile(r"(?:([\w.-]+)=)?(.*)")


class _Index(msgspec.Struct):
    """One `[[index]]` of uv's settings."""

    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False  # only for packages that a project pins to it


class _Table(msgspec.Struct, rename="kebab"):
    """The keys of uv's settings that name indexes."""

    index: list[_Index] = []
    index_url: str = ""
    extra_index_url: list[str] = []
    pip: "_Table | None" = None


def read_uv_indexes(environ: Mapping[str, str]) -> list[Registry]:
    """In the order in which uv asks them, which puts the default one last."""
    found = list(_from_variables(environ))
    for path in _files(environ):
        found += _from_file(path, environ)
    defaults = [index for index in found if index.is_default]
    return [*(index for index in found if not index.is_default), *defaults[:1]]


def _from_variables(environ: Mapping[str, str]) -> Iterator[Registry]:
    for variable in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        for word in environ.get(variable, "").split():
            name, url = _NAMED_URL.findall(word)[0]
            index = _Index(url, name, default=variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"))
            yield replace(_registry(index, variable, environ), is_from_variable=True)


def _files(environ: Mapping[str, str]) -> list[Path]:
    """Earlier ones outrank later ones."""
    if environ.get("UV_CONFIG_FILE"):
        return [Path(environ["UV_CONFIG_FILE"])]
    if environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    system = [folder / "uv/uv.toml" for folder in (*system_config_folders(environ), Path("/etc"))]
    return [user_config_folder(environ) / "uv/uv.toml", *[path for path in system if read_settings_file(path)][:1]]


def _from_file(path: Path, environ: Mapping[str, str]) -> Iterator[Registry]:
    try:
        top = msgspec.convert(tomllib.loads(read_settings_file(path)), _Table)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError):
        raise unreadable(path) from None
    for table in filter(None, [top, top.pip]):
        indexes = [*table.index, *map(_Index, table.extra_index_url)]
        indexes += [_Index(table.index_url, default=True)] if table.index_url else []
        for index in indexes:
            if index.default or not index.explicit:
                yield _registry(index, f"index in {path}", environ)


def _registry(index: _Index, setting: str, environ: Mapping[str, str]) -> Registry:
    registry = Registry.at("python", index.url, setting=setting)
    prefix = "UV_INDEX_" + re.sub(r"[^A-Z0-9]", "_", index.name.upper())
    user = environ.get(f"{prefix}_USERNAME", "")
    password = environ.get(f"{prefix}_PASSWORD", "")
    if index.name and (user or password):
        registry = registry.with_login(user, password)
    return replace(
        registry.with_netrc_login(environ),
        name=index.name,
        is_default=index.default,
        client_certificate=environ.get("SSL_CLIENT_CERT", ""),
    )
