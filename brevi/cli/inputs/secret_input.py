"""Reading a secret. Never from an argument, which other users and the shell's history can see."""

import getpass
import sys

from brevi.protocol.errors import InvalidError

MAX_SECRET_BYTES = 2**16


def read_secret(what: str) -> str:
    """Read a secret from a hidden prompt, or from all of stdin when that is no terminal."""
    try:
        secret = getpass.getpass(f"{what} (hidden): ") if sys.stdin.isatty() else _read_piped()
    except EOFError:
        secret = ""
    if not secret.strip():
        raise InvalidError("Nothing was entered, so nothing was changed; type the secret, or pipe it to stdin.")
    return secret.strip()


def _read_piped() -> str:
    content = sys.stdin.buffer.read(MAX_SECRET_BYTES + 1)
    if len(content) > MAX_SECRET_BYTES:
        raise InvalidError(f"stdin is over {MAX_SECRET_BYTES // 1024} KiB; pipe in the secret alone.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidError("stdin is not UTF-8 text; pipe in the secret alone, as UTF-8.") from error
