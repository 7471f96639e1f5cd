"""JSON Merge Patch (RFC 7386): objects merge key by key, null removes a key, and anything else replaces."""

from typing import Any


def merged(document: Any, patch: Any) -> Any:
    """The document with the patch applied. Neither is changed."""
    if not isinstance(patch, dict):
        return patch
    result = dict(document) if isinstance(document, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result
