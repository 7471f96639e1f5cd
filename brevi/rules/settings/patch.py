"""What a patch may do to config.json. No refusal quotes a value, which may be a secret."""

import json
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from brevi.protocol.errors import ConflictError, InvalidError
from brevi.protocol.plain_words import in_plain_words
from brevi.protocol.settings.config import MASK, Config
from brevi.rules.remotes import is_branch_name, is_local, is_owner_and_name
from brevi.rules.settings.marks import ANY_KEY, MarkedSetting, is_write_only, marked_settings
from brevi.rules.settings.merge_patch import merged
from brevi.rules.settings.names import Document, resolve, with_proper_names
from brevi.rules.settings.repo_entries import repo_of_page
from brevi.rules.settings.view import without_login

Path = tuple[str, ...]

_BOUND_AT_START = {
    "server": ("port",),
    "fleet": ("host", "port", "tls", "publicUrl"),
    "api": ("host", "port", "tls"),
    "team": ("url", "host", "port", "tls"),
}
RESTART_SETTINGS = [(section, key) for section, keys in _BOUND_AT_START.items() for key in keys]
ABSENT = object()


def patched(document: Document, patch: Document) -> Document:
    """The document, which has proper names, after the patch. Raises InvalidError for the first setting at fault."""
    patch = with_proper_names(patch)
    result: Document = merged(document, patch)
    _refuse_credential_changes(document, result)
    _check_new_keys(document, result)
    for path, value in _leaves(patch):
        stored = value_at(document, path)
        if value is not None or stored is ABSENT:  # a misspelt key that is in the file may be removed
            resolve(path)
        if isinstance(value, str):
            _check_url(path, value)
            _check_branch(path, value)
            value_at(result, path[:-1])[path[-1]] = _unmasked(path, value, stored)
        elif isinstance(value, list) and is_write_only(path) and MASK in value:
            raise _mask_refusal(path)
    config = _validate(result, patch)
    _mend_new_remotes(document, result, config)
    return result


def require_as_seen(shown: Document, seen: Document) -> None:
    """Raise ConflictError if a value in `seen` is not the one that is shown now. Null stands for one that was unset."""
    for path, value in _leaves(seen):
        now = value_at(shown, path)
        if value != (None if now is ABSENT else now):
            raise ConflictError(f"{'.'.join(path)}: was changed elsewhere meanwhile; look at its new value first.")


def needs_restart(patch: Document, at_start: Config, now: Config) -> bool:
    """Whether the patch changed a setting that the host reads only when it starts."""
    patch = with_proper_names(patch)
    before = at_start.model_dump()
    after = now.model_dump()
    return any(_touches(patch, path) and value_at(before, path) != value_at(after, path) for path in RESTART_SETTINGS)


def touches_listeners(patch: Document) -> bool:
    """Whether the patch sets anything that says where or how the host listens."""
    patch = with_proper_names(patch)
    return any(_touches(patch, path) for path in RESTART_SETTINGS)


def value_at(document: Any, path: Sequence[object]) -> Any:
    """The value at this path, or ABSENT."""
    for key in path:
        document = document.get(key, ABSENT) if isinstance(document, dict) else ABSENT
    return document


def _leaves(patch: Document, parents: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value that the patch sets, with its path."""
    for key, value in patch.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*parents, key))
        else:
            yield (*parents, key), value


def _touches(patch: Any, path: Sequence[object]) -> bool:
    """Does the patch set this setting, or a section that holds it?"""
    if not path or not isinstance(patch, dict):
        return True
    return path[0] in patch and _touches(patch[path[0]], path[1:])


def _refuse_credential_changes(before: Document, after: Document) -> None:
    """Raise InvalidError if a credential differs. Comparing values also catches the deletion of a whole section."""
    for setting in marked_settings():
        for connector, path in _credential_paths(setting, after).items():
            old = value_at(before, path)
            new = value_at(after, path)
            if old != new and not (old in ("", ABSENT) and new in ("", ABSENT)):
                fix = f"use `brevi connect {connector}` or PUT /api/settings/credentials"
                raise InvalidError(f"{'.'.join(path)}: a credential cannot be changed here; {fix}.")


def _credential_paths(setting: MarkedSetting, document: Document) -> dict[str, Path]:
    """Where the setting is a credential, by connector. A forge that was removed has none: its token goes with it."""
    if setting.connector != ANY_KEY:
        return {setting.connector: setting.path} if setting.connector else {}
    table = setting.path[0]
    entries = document.get(table)
    return {name: (table, name, setting.key) for name in entries} if isinstance(entries, dict) else {}


def _unmasked(path: Path, value: str, stored: Any) -> Any:
    """The value to save. A form sends back the mask that it was shown, which means "as it is" and is never saved."""
    if is_write_only(path) and value.strip().startswith(MASK):
        is_in_table = path[0] in ("repos", "agent")  # a client may send a whole table back
        if is_in_table and stored is not ABSENT and value.strip() == MASK:
            return stored
    elif len(path) == 3 and path[0] == "repos" and path[-1] == "remote" and MASK in value:
        # Only for the same address: the login is not carried to another.
        if isinstance(stored, str) and without_login(stored.strip()) == value.strip():
            return stored
    else:
        return value
    raise _mask_refusal(path)


def _mask_refusal(path: Path) -> InvalidError:
    return InvalidError(
        f"{'.'.join(path)}: {MASK} only stands for a hidden secret; give the real one, or leave it out."
    )


def _check_url(path: Path, value: str) -> None:
    if path[-1].endswith(("Url", "apiBase", "remote")) and value.strip().startswith(("http://", "https://")):
        try:
            _ = urlsplit(value.strip()).port
        except ValueError:
            raise InvalidError(f"{'.'.join(path)}: the URL's host or port is malformed") from None


def _check_branch(path: Path, value: str) -> None:
    if path[-1] == "defaultBranch" and value and not is_branch_name(value):
        raise InvalidError(f"{'.'.join(path)}: git allows no such name for a branch")


def _check_new_keys(before: Document, after: Document) -> None:
    """A repository's key is one segment of an address, so one that a browser would rewrite could never be opened."""
    repos = after.get("repos")
    for key in repos if isinstance(repos, dict) else ():
        if value_at(before, ("repos", key)) is ABSENT and not (key.strip(". ") and key.isprintable()):
            raise InvalidError("repos: a repository's name needs a letter or a digit, and must be one line")


def _mend_new_remotes(before: Document, after: Document, config: Config) -> None:
    """Refuse a remote that names nothing, and shorten a GitHub address, since only owner/name gets its token."""
    for key, repo in config.repos.items():
        entry = after["repos"][key]
        if entry["remote"] == value_at(before, ("repos", key, "remote")):
            continue
        if not (is_owner_and_name(repo.remote) or is_local(repo.remote) or ":" in repo.remote):
            raise InvalidError(f"repos.{key}.remote: must be owner/name, a git URL, or a folder's whole path")
        entry["remote"] = repo_of_page(repo.remote, config.github.web_url) or entry["remote"]


def _validate(document: Document, patch: Document) -> Config:
    """Raise InvalidError unless the document loads. What the patch brings is checked strictly: `true` is no number."""
    try:
        Config.model_validate_json(json.dumps(document), strict=True)
    except ValidationError as error:
        for problem in error.errors():
            if problem["loc"] and _touches(patch, problem["loc"]):
                raise _refusal(problem) from None
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] and not _touches(patch, problem["loc"][:2]):
            raise InvalidError(f"config.json has a hand edit to mend first ({_refusal(problem)}).") from None
        raise _refusal(problem) from None


def _refusal(problem: ErrorDetails) -> InvalidError:
    if problem["loc"][:2] in (("fleet", "tls"), ("api", "tls"), ("team", "tls")):
        return InvalidError(f'{problem["loc"][0]}.tls: must be "auto", "off", or an object with certFile and keyFile')
    steps = [str(part) for part in problem["loc"]]
    if steps[-1:] != ["[key]"]:
        return InvalidError(f"{'.'.join(steps)}: {in_plain_words(problem)}")
    if is_write_only(steps[:-1]):  # what stands for a name here may be a secret in the wrong place
        return InvalidError(f"{'.'.join(steps[:-2])}: a name {in_plain_words(problem)}")
    return InvalidError(f"{'.'.join(steps[:-1])}: {in_plain_words(problem)}")
