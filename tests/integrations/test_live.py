"""The smoke test of every forge and tracker, through the seams alone.

It always runs on the tests' own Gitea, and on the doubles of the others, so that it is known to work.

To aim it at a live service, write a config.json that has only that service, a token that needs no refresh, and scratch
repositories. Give each tracker a ticket titled `brevi smoke test`, with the trigger label. Then run:

    BREVI_TEST_LIVE_CONFIG=$PWD/scratch.json scripts/test tests/integrations/test_live.py

In each repository it pushes a branch, opens a pull request, comments, closes it and deletes the branch. On each tracker
it leaves one comment, and on Jira and Linear it starts the ticket. It starts no agent.
"""

import os
import secrets
import subprocess
from pathlib import Path

import httpx
import pytest

from brevi.rules.pulls.ci import PROOF_CHECK
from brevi.rules.pulls.proof_status import CommitStatus
from brevi_worker.git.remote import operator_environment, resolve_remote
from tests.integrations.samples import running_sample, start_accounts
from tests.repos import commit, git

LIVE_CONFIG = os.environ.get("BREVI_TEST_LIVE_CONFIG")
TITLE = "brevi smoke test"
RICH_TEXT = "**Tested**, with `code` and https://example.com\n\n- a list\n\n| a | table |\n| - | - |\n| 1 | 2 |"
WITH_STATES = ("jira", "linear")  # their ticket is left started, so move it back before the next try
NOT_ASKED = pytest.mark.skipif(not LIVE_CONFIG, reason="BREVI_TEST_LIVE_CONFIG is not set")


@pytest.fixture(params=["github", "gitea", "gitlab", "jira", "linear", pytest.param("live", marks=NOT_ASKED)])
async def accounts(request, home):
    async with httpx.AsyncClient() as client:
        if request.param == "live":
            (home / "config.json").write_text(Path(LIVE_CONFIG).read_text())
            yield start_accounts(home, client)[0]
            return
        with running_sample(request.param, home) as sample:
            if hasattr(sample, "repo"):
                sample.repo.commit({"README.md": "Scratch\n"})
            sample.add_ticket(TITLE)
            accounts, settings = start_accounts(home, client)
            connector = accounts.connectors[request.param]
            settings.save(connector.patch_holding({connector.token_key: sample.good_key}))
            yield accounts


async def test_a_pull_request_is_opened_and_closed_in_each_repository(accounts, tmp_path):
    if not accounts.config.repos:
        pytest.skip("the settings have no repository")
    for key, config in accounts.config.repos.items():
        site, remote = accounts.forges.repo_at(config.remote)
        assert not (await site.forge.rights(remote)).denial
        origin = resolve_remote(config.remote, accounts.forges.git_access(config.remote))
        checkout = tmp_path / key
        branch = f"brevi/smoke-{secrets.token_hex(4)}"
        reach(origin, "clone", "--depth=1", origin.url, checkout)
        commit(checkout, {"smoke.txt": f"{branch}\n"})
        reach(origin, "-C", checkout, "push", origin.url, f"HEAD:refs/heads/{branch}")
        try:
            await go_through_a_pull_request(site.forge, key, remote, branch, git(checkout, "rev-parse", "HEAD").strip())
        finally:
            reach(origin, "-C", checkout, "push", origin.url, f":refs/heads/{branch}")


async def test_each_tracker_lists_the_smoke_ticket_and_keeps_one_comment_on_it(accounts):
    names = [name for name in accounts.trackers if accounts.is_watched(name)]
    if not names:
        pytest.skip("the settings watch no tracker")
    for name in names:
        tracker = accounts.tracker(name)
        poll = await tracker.poll()
        assert not poll.warnings
        found = [tracked for tracked in poll.tickets if tracked.ticket.title == TITLE]
        assert found, f'{name} needs a ticket titled "{TITLE}" with the trigger label'
        ticket = found[0].ticket
        assert ticket.hold_reason is None
        downloads = await tracker.download_attachments(found[0].attachments)
        assert downloads.warnings == []
        ids = {await tracker.set_status_comment(ticket.id, "smoke-test", body) for body in ("Testing", RICH_TEXT)}
        assert len(ids) == 1
        commented = await tracker.read(ticket.id)
        assert commented.comments == found[0].comments
        assert commented.revision == found[0].revision
        assert await tracker.closed([ticket.id]) == set()
        if name in WITH_STATES:
            await tracker.move(ticket.id, "started")
            assert (await tracker.read(ticket.id)).ticket.state != ticket.state
            assert ticket.id not in [tracked.ticket.id for tracked in (await tracker.poll()).tickets]


def reach(origin, *arguments):
    """Run git as a worker would, with the token in its environment."""
    subprocess.run(["git", *arguments], env=operator_environment(origin.login), check=True, capture_output=True)


async def go_through_a_pull_request(forge, key, remote, branch, head):
    assert "@" in (await forge.author()).email
    fields = {"branch": branch, "commit": head, "base": None, "title": TITLE, "body": "It closes itself."}
    pull = await forge.find_or_create(remote, **fields)
    try:
        assert (await forge.find_or_create(remote, **fields)).url == pull.url
        assert (await forge.update(remote, pull.number, title=None, body="Edited.")).body == "Edited."
        assert (await forge.mark_ready(remote, pull.number)).state == "open"
        for body in ("First", "Second"):
            await forge.comment_once(remote, pull.number, "smoke-test", body)
        await forge.comment(remote, pull.number, "A wish")
        assert [remark.body for remark in (await forge.feedback(pull)).remarks] == ["A wish"]
        assert (await forge.poll({pull.url: pull.forge_id}))[pull.url].head_sha == head
        assert not (await forge.checks(remote, head)).unread
        await forge.set_proof_status(pull, CommitStatus(head, "success", "A smoke test"))
        assert PROOF_CHECK in [check.name for check in (await forge.checks(remote, head)).newest]
        detail = await forge.detail(key, remote, pull.number)
        assert [file.path for file in detail.files] == ["smoke.txt"]
        assert sum("Second" in comment.body or "First" in comment.body for comment in detail.comments) == 1
    finally:
        closed = await forge.close(remote, pull.number)
    assert closed.state == "closed"
