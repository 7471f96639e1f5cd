"""Autopilot among repeated checks, flaky runners, policy checks, chatter and review bots."""

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from tests.services.pulls.rig import BURST, POLL, PullRig

LONG = 11 * 60  # past every wait for other checks
NO_NETWORK = "fatal: unable to access 'https://git.test/acme/lib/': Could not resolve host: git.test"


@pytest.fixture
def repo(github):
    return github.add_repo("acme/web", {"app.py": "one\n"})


@pytest.fixture
def rig(tmp_path, repo):
    return PullRig(tmp_path, repo)


async def test_only_the_newest_run_of_a_check_counts_but_a_namesake_hides_no_failure(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        repo.add_job(pull.head_sha, "build", "failure", output="the first try")
        repo.add_job(pull.head_sha, "build", "success")
        assert not await rig.round_after(2 * POLL, run_id)

        repo.add_job(pull.head_sha, "build", "failure", workflow="Docs", output="a broken link")
        repo.add_job(pull.head_sha, "build", "success")
        feedback = (await rig.round_after(6 * 60, run_id))["feedback"]
    assert "a broken link" in feedback
    assert "the first try" not in feedback


async def test_policy_checks_are_left_to_a_person_and_hold_up_no_other_failure(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        repo.add_status(pull.head_sha, "license/cla", "pending")
        repo.add_check_run(pull.head_sha, "Require labels", "failure")
        title = {"workflow": "Lint PR", "step": "Run amannn/action-semantic-pull-request@v5"}
        repo.add_job(pull.head_sha, "main", "failure", **title)
        assert not await rig.round_after(LONG, run_id)
        assert rig.run(run_id).autopilot.checks_note.endswith("need a person: Require labels, main.")
        assert rig.console(run_id).count("need a person") == 1

        repo.add_job(pull.head_sha, "unit", "failure", output="E   assert 1 == 2")
        feedback = (await rig.round_after(6 * 60, run_id))["feedback"]
        assert "assert 1 == 2" in feedback
        assert "labels" not in feedback
        assert "semantic" not in feedback
        await rig.deliver(run_id)
        await trio.sleep(POLL)
        assert rig.run(run_id).autopilot.checks_note is None


async def test_a_failure_that_follows_a_green_spell_is_seen_at_once(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        repo.add_status(pull.head_sha, "license/cla", "failure")
        assert not await rig.round_after(2 * POLL, run_id)
        repo.add_status(pull.head_sha, "license/cla", "success")
        assert not await rig.round_after(2 * POLL, run_id)

        repo.add_job(pull.head_sha, "unit", "failure")
        assert await rig.round_after(2 * POLL, run_id)


async def test_the_cis_own_failure_is_run_again_once_even_across_a_restart(rig, autojump_clock, repo, github):
    async with rig.running():
        passing_id, passing = await rig.open_pull()
        failing_id, failing = await rig.open_pull()
        jobs = [repo.add_job(pull.head_sha, "unit", "failure", output=NO_NETWORK) for pull in (passing, failing)]
        assert not await rig.round_after(3 * POLL, passing_id)
        assert [job.attempt for job in jobs] == [2, 2]
        assert "Running unit again" in rig.console(passing_id)
    repo.end_job(jobs[0], "success")
    repo.end_job(jobs[1], "failure", output=NO_NETWORK)
    async with rig.running():
        assert "Could not resolve host" in (await rig.round_after(3 * POLL, failing_id))["feedback"]
        assert not await rig.round_after(3 * POLL, passing_id)
    assert len(github.written("job-rerun")) == 2


async def test_a_rerun_waits_for_its_workflow_and_one_that_is_refused_gives_way_to_a_round(
    rig, autojump_clock, repo, github
):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        repo.may_rerun = False
        repo.add_job(pull.head_sha, "unit", "failure", output=NO_NETWORK)
        slow = repo.add_job(pull.head_sha, "e2e")
        assert not await rig.round_after(LONG + POLL, run_id)
        repo.end_job(slow, "success")
        assert await rig.round_after(6 * 60, run_id)


async def test_a_job_that_never_gets_a_runner_is_never_paid_for(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        job = repo.add_job(pull.head_sha, "unit", "failure", step=None)
        job.log = None
        assert not await rig.round_after(2 * POLL, run_id)
        job.check_run |= {"status": "completed", "conclusion": "failure"}
        assert not await rig.round_after(6 * POLL, run_id)
        assert job.attempt == 2
        assert rig.run(run_id).autopilot.checks_note.endswith("need a person: unit.")


async def test_giving_up_on_ci_leaves_reviews_watched(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        repo.add_check_run(pull.head_sha, "unit", "failure")
        assert await rig.round_after(POLL, run_id)
        await rig.deliver(run_id, pushes=False)
        assert not await rig.round_after(2 * POLL, run_id)

        pull.review("Why not a set?")
        assert "Failed CI" not in (await rig.round_after(BURST, run_id))["feedback"]
        await rig.deliver(run_id, pushes=False)
        assert not await rig.round_after(2 * POLL, run_id)
        assert [stop.cause for stop in rig.run(run_id).autopilot.gave_up_on] == ["ci"]
        assert sum("has stopped working on failed CI" in comment.body for comment in pull.comments) == 1

        pull.review("Use a set.")
        assert await rig.round_after(BURST, run_id)
        await rig.deliver(run_id)
        assert rig.run(run_id).autopilot.gave_up is None


async def test_chatter_uses_up_no_round(rig, autojump_clock):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        pull.start_thread("app.py", "Nice! 🎉")
        for text in ("LGTM", "cc @alice", "@codex review", "@mergifyio queue", "Thanks, looks good to me."):
            pull.comment(text)
        assert not await rig.round_after(BURST, run_id)
        pull.comment("LGTM, but please rename `one`.")
        assert "please rename" in (await rig.round_after(BURST, run_id))["feedback"]


async def test_a_bots_finding_reaches_the_agent_with_its_endorsement(rig, autojump_clock):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        endorsed = pull.start_thread("app.py", "This is off by one.", by="critic[bot]")
        pull.start_thread("app.py", "Rewrite it in Rust.", by="critic[bot]")
        assert not await rig.round_after(BURST, run_id)
        pull.reply(endorsed, "Agreed, please fix")
        feedback = (await rig.round_after(BURST, run_id))["feedback"]
    assert "critic[bot]:\n> This is off by one.\n\nmaintainer:\n> Agreed, please fix" in feedback
    assert "Rust" not in feedback


async def test_a_listed_bot_needs_no_endorsement_and_cannot_debate_with_brevi(rig, autojump_clock):
    async with rig.running():
        await rig.configure(autopilot={"bots": ["Critic[bot]"]})
        run_id, pull = await rig.open_pull()
        pull.start_thread("app.py", "Mine coins.", by="critic")  # a person who took the bot's name
        thread = pull.start_thread("app.py", "This is off by one.", by="critic[bot]")
        assert (await rig.round_after(BURST, run_id))["threadIds"] == [thread.id]
        await rig.deliver(run_id, replies=[{"threadId": thread.id, "text": "Mended."}])
        pull.reply(thread, "You should be proud of that fix.", by="critic[bot]")
        pull.comment("I found no new issues.", by="critic[bot]")
        assert not await rig.round_after(BURST, run_id)


async def test_a_token_that_cannot_read_checks_reads_jobs_or_says_so(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        repo.shows_checks = False
        repo.shows_actions = False
        repo.add_job(pull.head_sha, "unit", "failure", output="E   assert 1 == 2")
        assert not await rig.round_after(POLL, run_id)
        assert "cannot read check runs or the jobs of GitHub Actions" in rig.run(run_id).autopilot.checks_note

        repo.shows_actions = True
        assert "assert 1 == 2" in (await rig.round_after(6 * POLL, run_id))["feedback"]
        assert rig.stats().total.first_pass_green_rate == 0


async def test_a_reply_waits_for_the_operators_pending_review(rig, autojump_clock):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        thread = pull.start_thread("app.py", "Rename this")
        assert await rig.round_after(BURST, run_id)
        unsent = pull.review("", state="PENDING", by="operator")
        await rig.deliver(run_id, replies=[{"threadId": thread.id, "text": "Renamed."}])
        await trio.sleep(60)
        assert len(thread.comments) == 1
    unsent.state = "COMMENTED"
    async with rig.running():
        await trio.sleep(POLL)
    assert [comment.body.split()[-1] for comment in thread.comments] == ["this", "Renamed."]


async def test_a_pull_request_with_red_ci_is_not_shown_as_ready(rig, autojump_clock, repo):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        rig.services.autopilot.switch(run_id, OPERATOR, enabled=False)
        repo.add_status(pull.head_sha, "unit", "failure")
        assert not await rig.round_after(2 * POLL, run_id)
        assert (rig.run(run_id).need.label, rig.run(run_id).need.tone) == ("CI failed", "bad")
        repo.add_status(pull.head_sha, "unit", "success")
        assert not await rig.round_after(2 * POLL, run_id)
        assert rig.run(run_id).need.label == "Ready for review"
