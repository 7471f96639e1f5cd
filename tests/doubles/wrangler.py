"""A stand-in for the `wrangler` command, with the real one's traps. Its account is a folder.

    wrangler = FakeWrangler(home)       # logged out; put `wrangler.path` in PATH
    wrangler.switch("logged-in")

Switches: logged-in, old-node, hang, refuse-login, refuse-public, refuse-upload.
"""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

PUBLIC_URL = "https://pub-0123456789abcdef.r2.dev"


class FakeWrangler:
    def __init__(self, home):
        self.account = home / "cloudflare"
        (self.account / "buckets").mkdir(parents=True)
        self.program = home / "bin/wrangler"
        self.program.parent.mkdir(exist_ok=True)
        self.program.write_text(f"#!/bin/sh\n'{sys.executable}' -IS '{__file__}' '{self.account}' \"$@\"\nexit $?\n")
        self.program.chmod(0o755)
        self.path = f"{self.program.parent}:{os.environ['PATH']}"

    def switch(self, name, on=True):
        (self.account / name).touch() if on else (self.account / name).unlink()

    def bucket(self, name):
        return self.account / "buckets" / name

    def is_public(self, name):
        return self.bucket(name).with_suffix(".public").exists()

    @property
    def calls(self):
        log = self.account / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def _fail(reason):
    sys.exit(
        "\x1b[31m✘ \x1b[41;31m[\x1b[41;97mERROR\x1b[41;31m]\x1b[0m A request to the Cloudflare API failed.\n\n"
        f"  {reason}\n\n  If you think this is a bug, please open an issue.\n"
    )


def _bucket_command(account, arguments):
    bucket = account / "buckets" / arguments[-1]
    public = bucket.with_suffix(".public")
    if arguments[0] == "create":
        if bucket.exists():
            _fail("The bucket you tried to create already exists, and you own it. [code: 10004]")
        return bucket.mkdir()
    if not bucket.exists():
        _fail("The specified bucket does not exist. [code: 10006]")
    if arguments[:2] == ["dev-url", "enable"]:
        if (account / "refuse-public").exists():
            _fail("Internal error. [code: 10001]")
        public.touch()
    print(f"Public access is enabled at '{PUBLIC_URL}'." if public.exists() else "Public access is disabled.")
    return None


def _put(account, target, options):
    if (account / "refuse-upload").exists():
        _fail("Please enable R2 through the Cloudflare Dashboard. [code: 10042]")
    if "--remote" in options:
        sent = target.split("#")[0].split("?")[0]
        shutil.copy(options[options.index("--file") + 1], account / "buckets" / sent)
    print("Upload complete.")


def main(account, arguments):
    with (account / "calls").open("a") as log:
        print(json.dumps({"pid": os.getpid(), "arguments": arguments, "variables": list(os.environ)}), file=log)
    if (account / "hang").exists():
        signal.pause()
    if (account / "old-node").exists():
        sys.exit("Wrangler requires at least Node.js v22.19.0.")
    logged_in = (account / "logged-in").exists()
    match arguments:
        case ["whoami", "--json"]:
            identity = {"email": "ops@example.test", "accounts": [{"id": "a1"}]} if logged_in else {}
            print(json.dumps({"loggedIn": logged_in, **identity}))
            sys.exit(0 if logged_in else 1)
        case ["login"] if not (account / "refuse-login").exists():
            (account / "logged-in").touch()
        case ["r2", "bucket", *rest] if logged_in:
            _bucket_command(account, rest)
        case ["r2", "object", "put", target, *options] if logged_in:
            _put(account, target, options)
        case _:
            _fail("Not logged in.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
