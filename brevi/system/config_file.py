"""Reading config.json, which both the host and the worker do."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from brevi.protocol.base import explain
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Config

MAX_CONFIG_BYTES = 4 * 2**20


def load_config(home: Path) -> Config:
    return parse_config(read_config_document(home), home)


def read_config_document(home: Path) -> dict[str, Any]:
    """config.json as it was written, unknown keys included. A missing or blank file is an empty document."""
    path = home / "config.json"
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InvalidError(f"{path} is over {MAX_CONFIG_BYTES // 2**20} MiB; is it the right file?")
        content = path.read_bytes()
        document = json.loads(content, object_pairs_hook=_without_repeats) if content.strip() else {}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InvalidError(f"Cannot read {path} ({error.strerror}); check its owner and mode.") from error
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InvalidError(f"{path} is not valid JSON at {where} ({error.msg}); correct it there.") from error
    except UnicodeDecodeError as error:
        raise InvalidError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{path} cannot be used ({error}); correct it.") from error
    if not isinstance(document, dict):
        raise InvalidError(f"{path} must hold one JSON object; wrap the settings in {{ }}.")
    return document


def parse_config(document: dict[str, Any], home: Path) -> Config:
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise InvalidError(f"{home / 'config.json'} has a bad setting ({explain(error)}); correct it.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object whose keys all differ. `json` alone would silently keep the last of two."""
    document: dict[str, Any] = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f'the key "{key}" appears twice')
        document[key] = value
    return document
