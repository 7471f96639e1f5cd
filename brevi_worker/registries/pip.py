"""The indexes that the worker's pip would use."""

import configparser
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from brevi_worker.registries.registry import (
    Registry,
    expand_home,
    home_of,
    read_settings_file,
    system_config_folders,
    unreadable,
    user_config_folder,
)


def read_pip_indexes(environ: Mapping[str, str]) -> list[Registry]:
    """The extra ones, and then the main one."""
    settings = _settings(environ)
    indexes = [
        Registry.at("python", url, setting="pip `extra-index-url`")
        for url in settings.get("extra-index-url", "").split()
    ]
    if "index-url" in settings:
        main = Registry.at("python", settings["index-url"], setting="pip `index-url`")
        indexes.append(replace(main, is_default=True, is_from_variable=bool(environ.get("PIP_INDEX_URL"))))
    ca_file = expand_home(settings.get("cert") or environ.get("REQUESTS_CA_BUNDLE", ""), environ)
    client_certificate = expand_home(settings.get("client-cert", ""), environ)
    return [
        replace(index.with_netrc_login(environ), ca_file=ca_file, client_certificate=client_certificate)
        for index in indexes
    ]


def _settings(environ: Mapping[str, str]) -> dict[str, str]:
    """Variables outrank every file, and `[install]` in any file outranks `[global]` in all of them."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _files(environ):
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(read_settings_file(path))
        except configparser.Error:
            raise unreadable(path) from None
        for name in sections.keys() & parser.sections():
            sections[name] |= {_normal(key): value for key, value in parser.items(name)}
    variables = {_normal(name[4:]): value for name, value in environ.items() if name.startswith("PIP_")}
    return {key: value for layer in (*sections.values(), variables) for key, value in layer.items() if value}


def _files(environ: Mapping[str, str]) -> list[Path]:
    """Later ones outrank earlier ones."""
    named = environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    files = [*(folder / "pip/pip.conf" for folder in system_config_folders(environ)), Path("/etc/pip.conf")]
    if not (named and Path(named).exists()):
        files += [home_of(environ) / ".pip/pip.conf", user_config_folder(environ) / "pip/pip.conf"]
    if environ.get("VIRTUAL_ENV"):
        files.append(Path(environ["VIRTUAL_ENV"], "pip.conf"))
    return [*files, Path(named)] if named else files


def _normal(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")
