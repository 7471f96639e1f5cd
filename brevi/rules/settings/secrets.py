"""Which values in the settings are secret, and how a worker can recognise one that it is not given."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from brevi.protocol.settings.config import Config
from brevi.protocol.worker.dispatch import Fingerprint, RunConfig
from brevi.rules.headers import header_secrets
from brevi.rules.settings.marks import secret_settings

START_CHARS = 4
MIN_FINGERPRINTED_CHARS = 16  # a shorter one could be guessed from its digest


def run_secrets(config: RunConfig | Config) -> list[str]:
    """The secrets in a run's or the host's settings. A repository's set-up secrets travel with it, and are not here."""
    document = config.model_dump(exclude={"repos", "git"})
    found = [config.git.token] if isinstance(config, RunConfig) and config.git.token else []
    for setting in secret_settings():
        for section in setting.sections_in(document):
            if value := section[setting.key]:
                if isinstance(value, dict):
                    found += header_secrets(value)
                elif isinstance(value, list):
                    found += value
                else:
                    found += (
                        _login_secrets(value)
                        if setting.secret and setting.secret.is_login_file
                        else [_without_armour(value)]
                    )
    return found


def fingerprints_of(config: Config) -> dict[str, Fingerprint]:
    """The host's secrets that are long enough to be recognised by a fingerprint, each with its own."""
    secrets = sorted(run_secrets(config))
    return {secret: _fingerprint(secret) for secret in secrets if len(secret) >= MIN_FINGERPRINTED_CHARS}


def withheld_from(run: RunConfig, fingerprints: Mapping[str, Fingerprint]) -> list[Fingerprint]:
    """The fingerprints of the secrets that this run is not given, so that its worker can still spot one."""
    given = run_secrets(run) if fingerprints else []
    return [fingerprint for secret, fingerprint in fingerprints.items() if secret not in given]


def _without_armour(secret: str) -> str:
    """A PEM key without its first and last lines. With them, each run of dashes in a log would look like its start."""
    return re.sub(r"-----[A-Z ]+-----", "", secret).strip()


def _fingerprint(secret: str) -> Fingerprint:
    data = secret.encode()
    return Fingerprint(start=secret[:START_CHARS], length=len(data), sha256=hashlib.sha256(data).hexdigest())


def _login_secrets(login_json: str) -> list[str]:
    """The keys and tokens in a CLI's auth.json or a cloud's access, without its dates, modes and regions."""
    found: list[str] = []

    def collect(part: dict[str, Any]) -> dict[str, Any]:
        for key, value in part.items():
            if key == "headers" and isinstance(value, dict):
                found.extend(header_secrets({name: str(text) for name, text in value.items()}))
            elif isinstance(value, str) and re.search("(?i)key|token(?!s$)|secret", key):  # …_TOKENS is a count
                found.append(value)
        return part

    with suppress(ValueError, RecursionError):
        json.loads(login_json, object_hook=collect)
    return list(dict.fromkeys(found)) or [login_json]
