"""Cloudflare R2 through the operator's own `wrangler`, which keeps the login: brevi stores no credential for it."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from brevi.integrations.connector import StorageError

CALL_SECONDS = 60
LOGIN_SECONDS = 300
MAX_REASON_CHARS = 400
BUCKET_EXISTS = "[code: 10004]"

_BUCKET = re.compile(r"[a-z0-9][a-z0-9-]{1,61}[a-z0-9]")
_PUBLIC_URL = re.compile(r"Public access (?:is )?enabled at '(https://[^'\s]+)'")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")  # errors have them even with NO_COLOR


class WranglerError(StorageError):
    """wrangler failed, or could not be started."""


class NotInstalledError(WranglerError):
    """wrangler is not on the host's PATH."""


@dataclass(frozen=True)
class Identity:
    """Who wrangler is logged in as."""

    email: str | None  # an API token may have none
    account_ids: tuple[str, ...]


class Wrangler:
    """The calls that brevi makes to the `wrangler` command."""

    def __init__(self, directory: Path) -> None:
        """It runs in `directory`, away from any project's wrangler.toml and .env."""
        self._directory = directory

    async def identity(self) -> Identity | None:
        """None when logged out, which plain `whoami` reports as a success."""
        done = await self._run(["whoami", "--json"], CALL_SECONDS)
        start = max(done.stdout.find(b"{"), 0)  # a warning may come first
        with suppress(ValueError, KeyError, TypeError):
            answer, _ = json.JSONDecoder().raw_decode(done.stdout[start:].decode())
            if not answer["loggedIn"]:
                return None
            return Identity(answer.get("email"), tuple(account["id"] for account in answer.get("accounts", [])))
        raise _failure(done)

    async def log_in(self) -> None:
        """Opens a browser on this machine, and returns once the person has agreed."""
        await self._succeed(["login"], LOGIN_SECONDS)

    async def create_bucket(self, bucket: str) -> bool:
        """False if it was there already."""
        done = await self._run(["r2", "bucket", "create", _checked(bucket)], CALL_SECONDS)
        if done.returncode and not any(sign in _text(done.stderr) for sign in (BUCKET_EXISTS, "already exists")):
            raise _failure(done)
        return done.returncode == 0

    async def public_url(self, bucket: str) -> str | None:
        found = _PUBLIC_URL.search(await self._succeed(["r2", "bucket", "dev-url", "get", _checked(bucket)]))
        return found[1] if found else None

    async def make_public(self, bucket: str) -> str:
        """Without a terminal, wrangler answers its own "are you sure?" with yes. The caller must be sure."""
        await self._succeed(["r2", "bucket", "dev-url", "enable", _checked(bucket)])
        if url := await self.public_url(bucket):
            return url
        raise WranglerError(f"wrangler named no public address for {bucket}; set r2.publicBaseUrl yourself.")

    async def upload(self, bucket: str, key: str, file: Path, content_type: str) -> None:
        """`key` goes into a URL unescaped. Without --remote, wrangler writes to a local folder and reports success."""
        target = f"{_checked(bucket)}/{key}"
        await self._succeed(
            ["r2", "object", "put", target, "--file", str(file), "--content-type", content_type, "--remote"]
        )

    async def _succeed(self, arguments: list[str], seconds: float = CALL_SECONDS) -> str:
        done = await self._run(arguments, seconds)
        if done.returncode:
            raise _failure(done)
        return _text(done.stdout)

    async def _run(self, arguments: list[str], seconds: float) -> subprocess.CompletedProcess[bytes]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BREVI_")}
        try:
            with trio.move_on_after(seconds):
                return await trio.run_process(
                    ["wrangler", *arguments],
                    capture_stdout=True,
                    capture_stderr=True,
                    check=False,
                    deliver_cancel=_kill_group,
                    cwd=self._directory,
                    env=environment | {"WRANGLER_SEND_METRICS": "false", "WRANGLER_HIDE_BANNER": "true"},
                    start_new_session=True,
                )
        except FileNotFoundError as error:
            fix = "install it with `npm install -g wrangler`"
            raise NotInstalledError(f"wrangler is not on the host's PATH; {fix}.") from error
        except OSError as error:
            raise WranglerError(f"Cannot start wrangler ({error.strerror}); install it again.") from error
        raise WranglerError(f"wrangler did not finish within {seconds:g} s.")


async def _kill_group(process: trio.Process) -> None:
    """The command is a launcher; its child does the work."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def _checked(bucket: str) -> str:
    if not _BUCKET.fullmatch(bucket):
        raise WranglerError("r2.bucket must be 3 to 63 lower-case letters, digits and hyphens; correct it.")
    return bucket


def _text(output: bytes) -> str:
    return _COLOURS.sub("", output.decode(errors="replace"))


def _failure(done: subprocess.CompletedProcess[bytes]) -> WranglerError:
    """The first line of an API error names only the request; the reason comes below it."""
    said = _text(done.stderr or done.stdout).rpartition("[ERROR]")[2]
    said = re.split(r"If you think this is a bug|\S*\s*Logs were written", said)[0]
    reason = " ".join(said.split())[:MAX_REASON_CHARS] or f"exit code {done.returncode}"
    return WranglerError(f"wrangler failed: {reason}")
