"""The logins that other programs leave on a machine."""

import json
import time

from tests.repos import write_files

CLAUDE_LOGIN = ".claude/.credentials.json"


def log_in_to_claude(home, token, seconds_left=3600):
    login = {"accessToken": token, "refreshToken": "hunter-refresh", "expiresAt": (time.time() + seconds_left) * 1000}
    write_files(home, {CLAUDE_LOGIN: json.dumps({"claudeAiOauth": login})})


def install(home, name, script):
    """A stand-in program. Returns the folder to put on PATH."""
    write_files(home, {f"bin/{name}": f"#!/bin/sh\n{script}\n"})
    (home / "bin" / name).chmod(0o755)
    return str(home / "bin")


def install_gh(home, github, token):
    host = github.url.removeprefix("http://")
    return install(home, "gh", f'[ "$*" = "auth token --hostname={host}" ] && echo {token}')


def saved(host):
    return json.loads((host.state / "config.json").read_text())
