"""The registries that the worker's npm would use: the default one, and one for each scope."""

import base64
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from brevi_worker.registries.registry import Registry, expand_home, read_settings_file
from brevi_worker.sandbox.spec import SandboxError

_PREFIX = "npm_config_"
_LINE = re.compile(r"""\s*([^;#=\s][^=]*?)\s*=\s*(?:"(.*)"|'(.*)'|([^;#]*?))\s*(?:[;#].*)?""")
_VARIABLE = re.compile(r"\$\{([^${}?]+)\??\}")
_REGISTRY_KEY = re.compile(r"(?:(@[^:\s]+):)?registry")


def read_npm_registries(environ: Mapping[str, str]) -> list[Registry]:
    variables = _from_variables(environ)
    user_file = expand_home(variables.get("userconfig", "~/.npmrc"), environ)
    settings = _from_file(Path(user_file), environ) | variables
    for path in _global_files(settings, environ):
        settings = _from_file(path, environ) | settings
    ca_file = expand_home(settings.get("cafile") or environ.get("NODE_EXTRA_CA_CERTS", ""), environ)
    registries = []
    for key, url in sorted(settings.items()):
        if url and (match := _REGISTRY_KEY.fullmatch(key)):
            registry = Registry.at("npm", url, setting=f"npm `{key}`")
            scope = match[1] or ""
            registry = replace(registry, name=scope, is_default=not scope, is_from_variable=key in variables)
            registries.append(replace(_with_credentials(registry, settings), ca_file=ca_file))
    return registries


def _from_variables(environ: Mapping[str, str]) -> dict[str, str]:
    settings = {}
    for name, value in sorted(environ.items()):  # so that the lower-case spelling wins
        key = name[len(_PREFIX) :]
        if name.lower().startswith(_PREFIX) and value:
            settings[key if key.startswith("//") else key[:1].lower() + key[1:].lower().replace("_", "-")] = value
    return settings


def _global_files(settings: Mapping[str, str], environ: Mapping[str, str]) -> list[Path]:
    if "globalconfig" in settings:
        return [Path(expand_home(settings["globalconfig"], environ))]
    node = shutil.which("node", path=environ.get("PATH", ""))
    prefix = settings.get("prefix") or environ.get("PREFIX") or (node and str(Path(node).resolve().parent.parent))
    if not prefix:
        return []
    # Distributions move the file of their own Node to /etc.
    return [Path(expand_home(prefix, environ), "etc/npmrc"), *([Path("/etc/npmrc")] if prefix == "/usr" else [])]


def _from_file(path: Path, environ: Mapping[str, str]) -> dict[str, str]:
    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda match: environ.get(match[1], ""), text)

    lines = filter(None, map(_LINE.fullmatch, read_settings_file(path).splitlines()))
    return {expand(line[1]): expand(line[2] or line[3] or line[4] or "") for line in lines}


def _with_credentials(registry: Registry, settings: Mapping[str, str]) -> Registry:
    for prefix in _credential_prefixes(registry):
        token = settings.get(f"{prefix}_authToken")
        login = settings.get(f"{prefix}_auth")
        password = settings.get(f"{prefix}_password")
        if token:
            return replace(registry, authorization=f"Bearer {token}", secret=token)
        if login:
            user, _, password = _decode(login, f"{prefix}_auth").partition(":")
            return registry.with_login(user, password)
        if password:
            return registry.with_login(settings.get(f"{prefix}username", ""), _decode(password, f"{prefix}_password"))
    return registry


def _credential_prefixes(registry: Registry) -> list[str]:
    """What may come before `_authToken` in a key, the most specific first. Old files have nothing there."""
    parts = urlsplit(registry.url)
    segments = parts.path.rstrip("/").split("/")
    paths = ["/".join(segments[:count]) for count in range(len(segments), 0, -1)]
    prefixes = [f"//{parts.netloc}{path}{slash}:" for path in paths for slash in ("/", "")]
    return [*prefixes, ""] if registry.is_default else prefixes


def _decode(text: str, key: str) -> str:
    try:
        return base64.b64decode(text + "==").decode()
    except ValueError:
        raise SandboxError(f"The worker's npm setting `{key}` is not base64; correct it.") from None
