"""Telling a setting that only spells out the public registry from one that names a company's.

The public registry is the one that a package manager uses when it has no settings, so the worker's own are asked.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from brevi_worker.registries.registry import Kind, Registry

_ANSWER_SECONDS = 20
_NO_SETTINGS = {
    "HOME": "/nonexistent",
    "PIP_CONFIG_FILE": os.devnull,
    "npm_config_globalconfig": os.devnull,
    "npm_config_update_notifier": "false",
    "COREPACK_ENABLE_NETWORK": "0",  # its stand-in for Yarn would download one
    "COLUMNS": "400",  # so that no help text breaks a URL over two lines
}
_ONLY_URL = r"^https://([\w.-]+)"
_INDEX_IN_HELP = r"(?:--index-url|--default-index) <[^(]*\((?:by )?default:?\s+<?https://([\w.-]+)"
# Commands that print a tool's built-in registry without contacting it, and where its host is in the output.
_QUESTIONS: dict[Kind, list[tuple[str, str]]] = {
    "npm": [("npm config get registry", _ONLY_URL), ("yarn config get registry", _ONLY_URL)],
    "python": [("uv pip install --help", _INDEX_IN_HELP), ("pip3 install --help", _INDEX_IN_HELP)],
}


def without_public(registries: list[Registry], environ: Mapping[str, str]) -> list[Registry]:
    """Leaves out a default that is the public registry. One with a login stays, but as replacing nothing."""
    kept = []
    for registry in registries:
        if not registry.is_default or not _is_public(registry, environ):
            kept.append(registry)
        elif registry.authorization:
            kept.append(replace(registry, is_default=False))
    return kept


def _is_public(registry: Registry, environ: Mapping[str, str]) -> bool:
    origin = registry.origin
    if origin.port not in (80, 443):
        return False
    search_path = environ.get("PATH", "")
    return any(origin.host == _built_in_host(*question, search_path) for question in _QUESTIONS[registry.kind])


@cache
def _built_in_host(command: str, pattern: str, search_path: str) -> str | None:
    """None if the worker lacks the tool, or it does not say. Blocks, once for each process."""
    name, *arguments = command.split()
    program = shutil.which(name, path=search_path)
    if program is None:
        return None
    try:
        done = subprocess.run(
            [program, *arguments],
            env={**_NO_SETTINGS, "PATH": search_path},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(pattern, done.stdout.decode(errors="replace"), re.MULTILINE)
    return found[1] if found else None
