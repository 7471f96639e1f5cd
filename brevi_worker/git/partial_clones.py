"""A partial clone has every commit but few of the files, so git cannot copy its history from it alone."""

import re
from pathlib import Path

from brevi.protocol.worker.dispatch import GitAccess
from brevi_worker.git.remote import LIST_SECONDS, Remote, resolve_remote

# What a checkout's own settings may say about reaching its remote. CI systems put their login there.
_ACCESS_SETTING = re.compile(r"(?:http|credential)\..*|core\.sshcommand")
_PROMISOR_SETTING = re.compile(r"remote\.(.+)\.promisor")


async def find_promisor(clone: Remote) -> Remote | None:
    """The remote that has promised `clone` its missing files, if it is a partial clone on this machine."""
    if not clone.is_local:
        return None
    listing = await clone.git("-C", clone.url, "config", "--local", "--includes", "--list", "-z", seconds=LIST_SECONDS)
    settings = dict(entry.partition("\n")[::2] for entry in listing.text.split("\0"))
    promisors = (_PROMISOR_SETTING.fullmatch(key) for key, value in settings.items() if value == "true")
    name = next((match[1] for match in promisors if match), settings.get("extensions.partialclone"))
    if name is None:
        return None
    url = (await clone.git("-C", clone.url, "ls-remote", "--get-url", "--", name, seconds=LIST_SECONDS)).text
    remote = resolve_remote(url if ":" in url else str(Path(clone.url, url)), GitAccess())
    access = {key: value for key, value in settings.items() if _ACCESS_SETTING.fullmatch(key)}
    return Remote(remote.url, {**access, **remote.login})
