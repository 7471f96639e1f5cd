"""A forge's token that expires during a run."""

import pytest

from brevi.protocol.worker.dispatch import GitAccess, RunConfig
from brevi.system.clock import timestamp
from brevi_worker.controls import Controls
from brevi_worker.git.remote import resolve_remote
from brevi_worker.git.repository import GitError
from brevi_worker.outage import OutageError
from tests.worker.phases.rig import Rig


async def test_a_spent_token_is_an_outage_and_its_successor_is_used_and_masked(github, tmp_path):
    github.add_repo("acme/web", {"app.py": "one\n"})
    access = GitAccess(web_url=github.url, token="ghs_an-old-token", expires_at=timestamp(seconds_ahead=1800))
    dispatch = Rig(tmp_path).dispatch("true").model_copy(update={"config": RunConfig(git=access)})
    controls = Controls(dispatch)
    with pytest.raises(GitError):
        await resolve_remote("acme/web", access).list_refs()

    access.expires_at = timestamp()
    controls.renew(RunConfig())  # from a host that has just started, and has no token yet
    with pytest.raises(OutageError):
        await resolve_remote("acme/web", access).list_refs()

    controls.renew(RunConfig(git=GitAccess(token=github.token, expires_at=timestamp(seconds_ahead=3600))))
    assert (await resolve_remote("acme/web", access).list_refs()).commits
    assert access.expires_at > timestamp(seconds_ahead=1800)
    assert controls.redactor.redact(f"ghs_an-old-token {github.token}") == "*** ***"
