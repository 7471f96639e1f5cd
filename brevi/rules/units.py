"""systemd units, in which every given value stays text."""

from collections.abc import Mapping, Sequence

from brevi.protocol.errors import InvalidError


def service_unit(description: str, command: Sequence[str], environment: Mapping[str, str], account: str | None) -> str:
    """A system unit that runs as `account`, or without one a user unit."""
    if set(command[0]) & set("\"'\\$"):
        raise InvalidError(f"systemd cannot run {command[0]}; install brevi where the path has no quotes, \\ or $.")
    lines = [
        "[Unit]",
        f"Description={description}",
        *(["Wants=network-online.target", "After=network-online.target"] if account else []),
        "",
        "[Service]",
        *([f"User={account}"] if account else []),
        "ExecStart=" + " ".join(_quoted(word).replace("$", "$$") for word in command),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
        "# The log is stderr. The host's stdout has its launch token, which must stay out of the journal.",
        "StandardOutput=null",
        "StandardError=journal",
        "Restart=on-failure",
        "RestartSec=5",
        "# Only brevi gets SIGTERM, and it stops its children in order.",
        "KillMode=mixed",
        "# An agent that runs out of memory ends its own run, not the service.",
        "OOMPolicy=continue",
        "",
        "[Install]",
        f"WantedBy={'multi-user' if account else 'default'}.target",
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    if not text.isprintable():
        raise InvalidError(f"A service cannot hold {text[:200]!r}; take the control characters out of it.")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
