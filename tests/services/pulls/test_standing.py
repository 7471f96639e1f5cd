"""How a pull request stands is decided once, so its run and its page agree; and no write's outcome is left unclear."""

import json

import pytest
import trio

from brevi.integrations.http import TryLaterError
from brevi.protocol.errors import NotFoundError
from brevi.services.pulls.writes import PullWriter
from tests.services.pulls.rig import BURST, POLL, PullRig


@pytest.fixture
def repo(github):
    return github.add_repo("acme/web", {"app.py": "one\n"})


@pytest.fixture
def rig(tmp_path, repo):
    return PullRig(tmp_path, repo)


async def autopilots_notes(rig, run_id):
    blocks = await rig.services.history.read(run_id, after=None, before=None, limit=None)
    texts = [json.loads(line).get("text", "") for block in blocks for line in block.splitlines()]
    return [text for text in texts if text.startswith("Autopilot")]


async def test_a_request_for_changes_is_a_need_until_its_reviewer_is_content(rig, autojump_clock, repo):
    async with rig.running():
        await rig.configure(autopilot={"maxRounds": 1})
        run_id, pull = await rig.open_pull()
        labels = []
        rig.services.runs.reactions.add(lambda change: labels.append(getattr(change.after.run.need, "label", None)))

        pull.review("Needs tests")
        page = await rig.services.pull_requests.page("web", pull.number)  # before any poll
        assert page.troubles == ["changes"]
        assert page.run_id == run_id
        assert rig.run(run_id).need.label == "Changes requested"

        assert await rig.round_after(BURST, run_id)
        await rig.deliver(run_id)
        await trio.sleep(2 * POLL)
        assert [*dict.fromkeys(labels)] == ["Changes requested", None, "To review again"]

        pull.review("Still not")
        repo.add_check_run(pull.head_sha, "unit", "failure")
        await trio.sleep(BURST)
        assert rig.run(run_id).pr_troubles == ("ci", "changes")
        assert rig.run(run_id).need.label == "Autopilot gave up"
        await rig.switch(run_id, False)
        assert rig.run(run_id).need.label == "CI failed, Changes requested"
        started, gave_up, switched = await autopilots_notes(rig, run_id)
        assert started == "Autopilot, round 1 of 1. There is new feedback."
        assert gave_up.startswith("Autopilot gave up. CI fails, but it has had 1 round")
        assert switched == "Autopilot is off."

        site, remote, number = rig.services.accounts.forges.pull_at(pull.url)
        for change, troubles in (("close", None), ("reopen", ("ci", "changes"))):  # with no poll in between
            changed = await PullWriter(site.forge, remote, number).change_state(change)
            rig.services.pull_requests.see(site, changed, trio.current_time())
            assert rig.run(run_id).pr_troubles == troubles

        pull.review("", state="APPROVED")
        repo.add_check_run(pull.head_sha, "unit", "success")
        await trio.sleep(POLL)
        assert rig.run(run_id).need.label == "Ready for review"


async def test_a_persons_push_is_not_ready_for_review_until_it_is_proven(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        repo.commit({"unseen.py": "two\n"}, branch=pull.head)
        await trio.sleep(POLL)
        assert rig.run(run_id).need.label == "Changed since its proof"
        assert (await rig.services.pull_requests.page("web", pull.number)).troubles == ["unproven"]

        pull.review("Needs tests")
        assert await rig.round_after(BURST, run_id)
        await rig.deliver(run_id)
        await trio.sleep(POLL)
        assert rig.run(run_id).pr_troubles == ("re-review",)


async def test_a_conflict_is_a_need_and_is_on_the_page(rig, autojump_clock, repo):
    async with rig.running():
        await rig.configure(autopilot={"conflicts": False})
        run_id, pull = await rig.open_pull()
        repo.commit({"app.py": "theirs\n"}, branch=pull.head)
        repo.commit({"app.py": "the base's\n"})
        await trio.sleep(2 * POLL)
        assert rig.run(run_id).need.label == "Conflicts"
        assert "conflict" in (await rig.services.pull_requests.page("web", pull.number)).troubles


async def test_a_failure_needs_nobody_once_its_pull_request_is_closed(rig, autojump_clock):
    async with rig.running():
        run_id, pull = await rig.open_pull(status="red")
        assert rig.run(run_id).need.kind == "failure"
        pull.close()
        assert (await rig.services.pull_requests.page("web", pull.number)).pull.state == "closed"
        assert rig.run(run_id).need is None
        with pytest.raises(NotFoundError, match="no pull request #99 in web"):
            await rig.services.pull_requests.page("web", 99)


async def test_a_write_whose_answer_is_lost_is_looked_up(rig, autojump_clock, github):
    async with rig.running():
        await rig.configure(pollIntervalSeconds=3600)
        _, pull = await rig.open_pull()
        thread = pull.start_thread("app.py", "Why?")
        site, remote, number = rig.services.accounts.forges.pull_at(pull.url)
        writer = PullWriter(site.forge, remote, number)
        writes = {
            "/comments": lambda: writer.comment("Once"),
            "/reviews": lambda: writer.review("COMMENT", "One review"),
            "/replies": lambda: writer.reply(thread.comments[0].id, "Because"),
            "/merge": lambda: writer.merge("squash", pull.head_sha),
        }
        for route, write in writes.items():
            github.fail_next(1, match=route)  # before it is applied
            with pytest.raises(TryLaterError):
                await write()
            github.lose_answer()
            await write()
        assert [comment.body for comment in pull.comments] == ["Once"]
        assert [review.body for review in pull.reviews] == ["One review"]
        assert [comment.body for comment in thread.comments] == ["Why?", "Because"]
        assert pull.merged_at
