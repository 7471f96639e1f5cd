"""GitLab's particulars. The contract tests have what it shares with every forge and tracker."""

import base64
import json
import subprocess
import sys

import pytest

from brevi.integrations.attachments import Attachment
from brevi.integrations.forges.issue_tracker import RESYNC_SECONDS
from brevi.integrations.gitlab.job_log import excerpt_of
from brevi.integrations.hooks import HookRequest
from brevi.integrations.http import CredentialError, RefusedError, TryLaterError
from brevi.integrations.webhook_post import signed_headers
from brevi.protocol.errors import ForbiddenError
from brevi.rules.pulls import ci_causes
from brevi.rules.pulls.ci import PROOF_CHECK, RED
from brevi.rules.pulls.defuse import BREAK
from brevi.rules.pulls.proof_status import CommitStatus
from brevi.rules.pulls.push_rules import PatternRule, PushRules, Rights
from tests.doubles.gitlab import GitlabDouble
from tests.doubles.vendor import Response
from tests.integrations.samples import start_accounts

BRANCH = "brevi/gitlab-1"
SETTLED = 70  # seconds after which a change shows in `updated_at` again
PNG = b"\x89PNG\r\n pixels"
LOG = (
    b"\x1b[0KRunning with gitlab-runner 17.5.0\x1b[0;m\n"
    b"section_start:1:get_sources\r\x1b[0K\x1b[36;1mGetting source\x1b[0;m\nFetching changes\n"
    b"section_end:2:get_sources\r\x1b[0Ksection_start:2:step_script\r\x1b[0K\x1b[0K\x1b[36;1mExecuting\x1b[0;m\n"
    b"\x1b[32;1m$ npm ci\x1b[0;m\nsection_start:3:own[collapsed=true]\r\x1b[0KInstalling\n10%\r100%\r\n"
    b"\x1b[32;1m$ npm test\x1b[0;m\n\x1b[31mFAIL\x1b[39m sums.test.js \xff\n"
    b"section_end:9:step_script\r\x1b[0Ksection_start:9:after_script\r\x1b[0K\x1b[32;1m$ ./clean\x1b[0;m\n"
    b"section_end:9:after_script\r\x1b[0K\x1b[31;1mERROR: Job failed: exit code 1\n\x1b[0;m\n"
)
EXCERPT = "Executing\n$ npm ci\nInstalling\n100%\n$ npm test\nFAIL sums.test.js \ufffd\nERROR: Job failed: exit code 1"


@pytest.fixture
def gitlab():
    with GitlabDouble() as double:
        yield double


@pytest.fixture
def repo(gitlab):
    return gitlab.add_repo()


@pytest.fixture
def accounts(gitlab, repo, home, client):
    config = {"forges": {"gitlab": gitlab.settings}, "repos": {"web": {"remote": repo.url, "issues": True}}}
    (home / "config.json").write_text(json.dumps(config))
    return start_accounts(home, client)[0]


@pytest.fixture
def tracker(accounts):
    return accounts.tracker("gitlab")


@pytest.fixture
def forge(accounts, repo):
    return accounts.forges.repo_at(repo.url).site.forge


@pytest.fixture
def request_(repo):
    """A merge request of the operator's that is ready, in the double."""
    repo.commit({"form.py": "old\n"})
    repo.commit({"form.py": "new\n"}, branch=BRANCH)
    return repo.add_pull(BRANCH, by="operator")


@pytest.fixture
async def pull(forge, repo, request_):
    return await forge.get(repo.url, request_.iid)


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr("brevi.integrations.http.CONFIRM_REJECTION_SECONDS", 0)


async def holds(tracker):
    """Why each ticket is held, or None, by its title."""
    return {each.ticket.title: each.ticket.hold_reason for each in (await tracker.poll()).tickets}


async def polled(forge, pull):
    return (await forge.poll({pull.url: pull.forge_id}))[pull.url]


async def statuses(forge, pull):
    return {check.name: check.status for check in (await forge.checks(pull.remote, pull.head_sha)).newest}


async def failed_checks(forge, pull):
    return [check for check in (await forge.checks(pull.remote, pull.head_sha)).newest if check.status in RED]


# Connecting.


def test_only_its_connector_is_imported_until_it_is_used():
    theirs = "name for name in sys.modules if '.gitlab.' in name or '.gitea.' in name"
    code = f"import sys, brevi.nurseries.host; print(*({theirs}))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert sorted(loaded.split()) == ["brevi.integrations.gitea.connector", "brevi.integrations.gitlab.connector"]


async def test_a_nested_project_is_its_own_over_ssh_too(accounts, repo):
    assert accounts.forges.repo_at("git@127.0.0.1:acme/shop/web.git").remote == repo.url
    assert accounts.forges.pull_at(f"{repo.url}/-/merge_requests/7")[1:] == (repo.url, 7)


async def test_a_signing_token_covers_the_body(accounts):
    secret = f"whsec_{base64.b64encode(b'a key of the hook').decode()}"
    accounts.save({"forges": {"gitlab": {"webhookSecret": secret}}})
    check = accounts.connectors["gitlab"].check_webhook
    headers = signed_headers(secret, "1", b"{}")
    check(HookRequest(headers.get, b"{}", 0))
    for changed, body in (({}, b"{ }"), ({}, b"\xff"), ({"webhook-signature": "junk"}, b"{}")):
        with pytest.raises(ForbiddenError):
            check(HookRequest((headers | changed).get, body, 0))


async def test_it_says_what_the_token_lacks(gitlab, repo, forge):
    gitlab.expires_at = "2020-01-01"
    assert "expires on 2020-01-01" in (await forge.rights(None)).limits[0]
    gitlab.scopes = ["read_api", "write_repository"]
    assert "scope api" in (await forge.rights(None)).denial
    gitlab.viewer = "reporter"
    assert "role Developer" in (await forge.rights(repo.url)).denial
    gitlab.viewer = "developer"
    assert await forge.rights(repo.url) == Rights()
    repo.archived = True
    assert "archived" in (await forge.rights(repo.url)).denial
    old_url = repo.url
    repo.former_paths.append(repo.path)
    repo.path = "acme/web"
    assert f"Make {repo.url} the remote" in (await forge.rights(old_url)).denial


async def test_push_rules_and_protected_branches_are_known_beforehand(gitlab, repo, forge):
    async def rules():
        return await forge.push_rules(repo.url, "brevi/a/b", None)

    gitlab.is_premium = True
    assert await rules() == PushRules()  # the answer is null
    repo.push_rule = {"commit_message_regex": "^JIRA-", "branch_name_regex": None, "reject_unsigned_commits": True}
    assert await rules() == PushRules(needs_signatures=True, patterns=(PatternRule("message", "regex", "(?m)^JIRA-"),))

    gitlab.viewer = "developer"  # who may not read push rules
    repo.protected = {"brevi/*": [{"access_level": 40}], "brevi.*": [{"access_level": 30}], "*": [{"access_level": 0}]}
    assert await rules() == PushRules(is_locked=True)
    repo.protected["*/b"] = [{"access_level": 40, "user_id": gitlab.user("developer").id}]
    assert await rules() == PushRules()


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (Response(429, b"Retry later"), TryLaterError, "rate limit is used up; try again in 60 s"),
        (Response(200, b""), TryLaterError, "cannot read"),
        (Response(200, b"<html>Sign in</html>"), TryLaterError, "cannot read"),
        (Response(400, {"message": {"title": ["is too long"], "base": ["No"]}}), RefusedError, "title is too long; No"),
        (Response(403, {"error": "insufficient_scope", "error_description": "Needs api"}), RefusedError, "Needs api"),
    ],
)
async def test_each_kind_of_failure_is_told_in_words(gitlab, forge, answer, kind, words):
    gitlab.answer_next(answer)
    with pytest.raises(kind, match=words):
        await forge.author()


# Issues.


async def test_only_a_person_who_may_push_makes_a_ticket_or_adds_to_it(gitlab, repo, tracker):
    gitlab.members["acme/shop"] = {"inherited": 30, "blocked": 50, "project_1_bot_a": 40, "project_1_bot_own": 30}
    gitlab.members["acme/other"] = {"neighbour": 50}
    gitlab.user("blocked").state = "blocked"
    gitlab.viewer = "project_1_bot_own"
    people = ["inherited", "project_1_bot_own", "reporter", "neighbour", "blocked", "project_1_bot_a"]
    for name in people:
        repo.add_issue(name, by="visitor", labelled_by=name)
        repo.issues[0].comment(f"By {name}", by=name)
    repo.issues[0].comment("For members only", internal=True)
    repo.issues[0].comment("Imported, and credited to the importer", imported=True)
    repo.add_issue("Unknown", labelled_by=None).label(by=None)

    reasons = await holds(tracker)
    assert [title for title, reason in reasons.items() if reason is None] == people[:2]
    assert reasons["reporter"].startswith("Labelled by reporter; a Developer or above must")
    assert "does not show who" in reasons["Unknown"]
    first = await tracker.read("gitlab:acme:shop:web:1")
    assert [comment.author for comment in first.comments] == people[:2]
    assert first.ticket.url == f"{repo.url}/-/issues/1"


@pytest.mark.parametrize(
    "edit",
    [{"title": "Other"}, {"description": "Other"}, {"description": "- [x] Other", "hidden": True}],
    ids=["title", "description", "hidden tick"],
)
async def test_an_edit_by_anyone_else_holds_it_until_it_is_labelled_again(gitlab, repo, tracker, edit):
    issue = repo.add_issue("Wanted", "- [ ] Do it", by="visitor")
    [before] = (await tracker.poll()).tickets
    assert before.ticket.hold_reason is None
    issue.edit(by="visitor", **edit)
    [edited] = (await tracker.poll()).tickets
    assert "edited since it was labelled" in edited.ticket.hold_reason
    assert edited.ticket.description == ""
    assert await tracker.read(before.ticket.id) is None
    gitlab.advance(2)
    issue.label()
    [after] = (await tracker.poll()).tickets
    assert after.ticket.hold_reason is None
    assert after.revision != before.revision


async def test_a_confidential_issue_is_a_ticket_only_in_a_private_project(repo, tracker):
    repo.add_issue("Secret").confidential = True
    assert await holds(tracker) == {"Secret": None}
    repo.visibility = "internal"
    assert "confidential" in (await holds(tracker))["Secret"]


async def test_it_waits_for_its_blockers_in_any_project(gitlab, repo, tracker, mock_clock):
    gitlab.is_premium = True
    near, related = (repo.add_issue("Other", labelled_by=None) for _ in range(2))
    far = gitlab.add_repo("acme/api").add_issue("Far")
    issue = repo.add_issue("Wanted", labelled_by=None)
    issue.label("Brevi")
    for other, kind in ((near, "is_blocked_by"), (far, "is_blocked_by"), (related, "blocks")):
        issue.link(other, kind)
    gitlab.advance(SETTLED)
    assert await holds(tracker) == {"Wanted": "Waiting on #1, acme/api#1"}
    near.close()
    assert await holds(tracker) == {"Wanted": "Waiting on acme/api#1"}
    far.close()
    mock_clock.jump(RESYNC_SECONDS)
    assert await holds(tracker) == {"Wanted": None}


async def test_a_change_that_leaves_its_time_alone_is_seen_past_an_empty_page(gitlab, repo, tracker):
    issue = repo.add_issue("Wanted")
    for _ in range(100):
        issue.comment("mentioned in a private issue", system=True, is_hidden=True)
    note = issue.comment("First")
    gitlab.advance(30)
    [tracked] = (await tracker.poll()).tickets
    await tracker.follow([tracked.ticket.id])
    note.body = "Second"
    gitlab.advance(SETTLED)
    [tracked] = (await tracker.poll()).tickets
    assert [comment.body for comment in tracked.comments] == ["Second"]
    assert (await tracker.follow([tracked.ticket.id])).comments[tracked.ticket.id] == tracked.comments


async def test_uploads_come_through_the_api_and_only_from_their_own_project(gitlab, repo, tracker):
    other = gitlab.add_repo("acme/private")
    theirs = other.upload("keys.txt", b"Secret")
    link = repo.upload("größe.csv", b"1,2")
    links = f"![shot]({repo.upload('shot.png', PNG)}){{width=9}} [theirs]({other.url}{theirs})"
    repo.add_issue("Wanted", links).comment(f"[Sizes]({repo.url}{link.replace('ö', '%C3%B6')})")
    [tracked] = (await tracker.poll()).tickets
    api = f"{gitlab.url}/api/v4/projects"
    aimed = [f"{api}/acme%2Fprivate{theirs}", f"{api}/acme%2Fshop%2Fweb{link.rpartition('/')[0]}/..%2F..%2Fissues"]
    downloads = await tracker.download_attachments([*tracked.attachments, *map(Attachment, aimed)])
    assert {file.name: base64.b64decode(file.data) for file in downloads.files} == {
        "image-1.png": PNG,
        "3-größe.csv": b"1,2",
    }
    assert len(downloads.warnings) == 3
    assert gitlab.count("private") == gitlab.count("%2Fissues") == 0


# Merge requests.


async def test_no_text_that_brevi_posts_is_obeyed(gitlab, repo, forge, tracker, request_):
    text = "Done.\n/merge\r\n/CLOSE\n/appr\rove\n/api/users fails"
    request_.state = "merged"
    pull = await forge.find_or_create(repo.url, branch=BRANCH, commit="0" * 40, base=None, title="x" * 300, body=text)
    thread = repo.pulls[-1].start_thread("form.py", "Why?")
    await forge.update(repo.url, pull.number, title="[Draft] Fix", body=text)
    await forge.comment(repo.url, pull.number, text)
    await forge.review(repo.url, pull.number, "COMMENT", text)
    await forge.reply(repo.url, pull.number, thread.comments[0].id, text)
    issue = repo.add_issue("Wanted")
    for body in ("Started", text, f"{text}\n"):
        await tracker.set_status_comment("gitlab:acme:shop:web:1", "run-1", body)
    assert gitlab.written("quick-action") == []
    assert f"\n{BREAK}/merge\n" in issue.comments[0].body
    assert issue.comments[0].body.endswith("\n/api/users fails")
    assert len(gitlab.written("comment-edited")) == 1
    assert repo.pulls[-1].title == "Draft: Fix"


async def test_a_note_that_only_an_earlier_account_may_edit_is_followed_by_one_more(gitlab, forge, pull, request_):
    await forge.comment_once(pull.remote, pull.number, "round-1", "First")
    gitlab.viewer = "developer"
    for body in ("Second", "Third"):
        await forge.comment_once(pull.remote, pull.number, "round-1", body)
    assert [note.body.split()[-1] for note in request_.comments] == ["First", "Third"]


async def test_a_forks_branch_of_the_same_name_is_never_taken_for_brevis(gitlab, repo, forge, request_):
    fork = gitlab.add_repo("acme/visitor/web", {"form.py": "old\n"})
    fork.commit({"form.py": "theirs\n"}, branch=BRANCH)
    theirs = repo.add_pull(BRANCH, source=fork)
    ours = await forge.find_or_create(repo.url, branch=BRANCH, commit=request_.sha, base=None, title="Fix", body="")
    assert ours.number == request_.iid
    pull = await forge.get(repo.url, theirs.iid)
    assert pull.head_remote == fork.url
    fork.add_pipeline(theirs.sha, BRANCH).add("unit", "failed", log=LOG)
    [failure] = await forge.failures(repo.url, theirs.sha, await failed_checks(forge, pull))
    assert failure.log == EXCERPT
    repo.add_status(theirs.sha, "licence", "success")
    fork.add_pipeline(theirs.sha, BRANCH)
    gitlab.fail_next(status=404, match=f"/projects/{fork.id}/pipelines")
    assert await statuses(forge, pull) == {"licence": "success"}
    theirs.source = None
    assert (await forge.get(repo.url, theirs.iid)).head_remote is None


async def test_a_poll_starts_the_check_for_conflicts_even_of_a_draft_in_a_moved_project(repo, forge, pull, request_):
    request_.title = "(draft) Fix"
    assert (await polled(forge, pull)).mergeable is True
    repo.commit({"form.py": "theirs\n"})
    assert [(await polled(forge, pull)).mergeable for _ in range(2)] == [None, False]
    assert (await forge.get(repo.url, pull.number)).mergeable is False
    assert (await forge.detail("web", repo.url, pull.number)).mergeable_state == "dirty"
    repo.path = "acme/web"
    assert (await polled(forge, pull)).url == f"{repo.url}/-/merge_requests/1"


async def test_discussions_are_sorted_into_threads_reviews_and_comments(gitlab, repo, forge, pull, request_):
    gitlab.members["acme"]["project_1_bot_a"] = 40
    request_.start_thread("form.py", "On an old line")
    request_.start_thread(None, "On no line")
    request_.start_thread("form.py", "Possible bug", by="project_1_bot_a")
    request_.comment("For members only", internal=True)
    request_.comment("Rename it")
    gitlab.advance(30)
    request_.review("", state="APPROVED")  # too late for that comment to be its summary
    request_.review("Rename it some day", state="APPROVED", by="developer")
    request_.comment("approved this merge request", by="visitor")
    request_.comment("unapproved this merge request", system=True)
    repo.commit({"form.py": "newer\n"}, branch=BRANCH)
    pull = await forge.get(repo.url, pull.number)

    feedback = await forge.feedback(pull)
    assert [(each.path, each.outdated) for each in feedback.threads] == [("form.py", True), ("(overview)", False)]
    assert [(each.body, each.is_request) for each in [*feedback.reviews, *feedback.comments]] == [
        ("Rename it some day", False),
        ("Rename it", True),
    ]
    assert len((await forge.feedback(pull, bots=["project_1_bot_a[bot]"])).threads) == 3
    detail = await forge.detail("web", repo.url, pull.number)
    assert [(each.author, each.state) for each in detail.reviews] == [
        ("maintainer", "DISMISSED"),
        ("developer", "APPROVED"),
    ]
    assert [(each.path, each.additions, each.deletions) for each in detail.files] == [("form.py", 1, 1)]
    assert "For members only" not in detail.model_dump_json()


async def test_a_verdict_that_is_refused_posts_nothing(gitlab, forge, pull, request_):
    with pytest.raises(RefusedError, match="may not approve"):
        await forge.review(pull.remote, pull.number, "APPROVE", "Good")
    with pytest.raises(RefusedError, match="make its account a reviewer"):
        await forge.review(pull.remote, pull.number, "REQUEST_CHANGES", "Bad")
    assert gitlab.writes == []
    gitlab.viewer = "developer"
    request_.reviewers.append("developer")
    await forge.review(pull.remote, pull.number, "REQUEST_CHANGES", "Rename it")
    await forge.review(pull.remote, pull.number, "APPROVE", "Rename more some day")
    assert request_.approvers == ["developer"]
    assert [each.body for each in (await forge.feedback(pull)).remarks if each.is_request] == ["Rename it"]


async def test_a_merge_that_is_refused_says_why_and_leaves_the_token_alive(gitlab, repo, forge, pull, no_waits):
    async def refusal(method):
        with pytest.raises(RefusedError) as raised:
            await forge.merge(repo.url, pull.number, method)
        return str(raised.value)

    assert "makes merge commits" in await refusal("rebase")
    repo.merge_method = "ff"
    assert "makes no merge commits" in await refusal("merge")
    repo.squash_option = "always"
    assert "always squashes" in await refusal("rebase")
    repo.pulls[0].obstacle = "not_approved"
    assert "it needs approval" in await refusal("squash")
    repo.pulls[0].obstacle = None
    repo.merge_level = 50
    assert "may not merge into main" in await refusal("squash")
    gitlab.answer_next(Response(401, {"message": "401 Unauthorized"}), 2, match="GET /lab/api/v4/user")
    with pytest.raises(CredentialError):
        await forge.merge(repo.url, pull.number, "squash")
    repo.merge_level = 40
    await forge.merge(repo.url, pull.number, "squash")
    assert repo.pulls[0].squashed


# CI.


async def test_only_a_failure_that_holds_up_the_merge_is_red(gitlab, repo, forge, pull):
    pipeline = repo.add_pipeline(pull.head_sha, BRANCH)
    pipeline.add("retried", "failed")
    pipeline.add("retried", "success")
    pipeline.add("optional", "failed", allow_failure=True)
    pipeline.add("preview", "manual", allow_failure=True)
    pipeline.add("deploy", "manual")
    pipeline.trigger("unwatched", "success").add("unit", "failed")
    assert (await polled(forge, pull)).is_red is False

    pipeline.trigger("web", "failed").trigger("parts", "failed").add("unit", "failed", log=LOG)
    pipeline.trigger("theirs", "failed", project=gitlab.add_repo("acme/api")).add("unit", "failed")
    assert (await polled(forge, pull)).is_red is True  # though the pipeline only says that it is blocked
    assert await statuses(forge, pull) == {
        "retried": "success",
        "optional": "neutral",
        "preview": "skipped",
        "deploy": "manual",
        "unwatched": "success",
        "unwatched / unit": "neutral",
        "web / parts / unit": "failure",
        "theirs": "failure",
    }
    child, theirs = await forge.failures(repo.url, pull.head_sha, await failed_checks(forge, pull))
    assert child.step == "npm test"
    assert child.log == EXCERPT
    assert theirs.log == ""


async def test_a_green_proof_does_not_hide_a_failure_of_the_merged_result(repo, forge, pull, request_):
    merged = repo.add_pipeline("f" * 40, "refs/merge-requests/1/merge", "merge_request_event", source_sha=pull.head_sha)
    merged.add("unit", "failed")
    await forge.set_proof_status(pull, CommitStatus(pull.head_sha, "success", "Verified"))
    assert request_.head_pipeline is merged
    assert (await polled(forge, pull)).is_red
    assert await statuses(forge, pull) == {"unit": "failure", PROOF_CHECK: "success"}


async def test_a_job_that_its_runner_lost_is_run_again_and_an_invalid_file_is_a_failure(gitlab, repo, forge, pull):
    pipeline = repo.add_pipeline(pull.head_sha, BRANCH)
    pipeline.add("lost", "failed", failure_reason="stuck_or_timeout_failure")
    pipeline.add("slow", "failed", failure_reason="job_execution_timeout", log=LOG)
    pipeline.add("wrong", "failed", log=LOG)
    failed = await failed_checks(forge, pull)
    failures = await forge.failures(repo.url, pull.head_sha, failed)
    assert [*map(ci_causes.looks_like_cis_own, failures)] == [True, True, False]
    assert [*map(ci_causes.never_ran, failures)] == [True, False, False]
    assert [await forge.run_again(repo.url, pull.head_sha, failed[:1]) for _ in range(2)] == [True, False]
    assert (await statuses(forge, pull))["lost"] == "pending"

    repo.add_pipeline(pull.head_sha, BRANCH).yaml_errors = "jobs:unit config contains unknown keys"
    assert (await polled(forge, pull)).is_red
    assert [check.report for check in await failed_checks(forge, pull)] == ["jobs:unit config contains unknown keys"]
    gitlab.fail_next(status=403, match="/pipelines")
    assert "cannot read pipelines" in (await forge.checks(repo.url, pull.head_sha)).unread


def test_a_log_reads_the_same_with_the_runners_timestamps():
    stamp = b"2026-01-02T03:04:05.678901Z 01O"
    stamped = b"".join(stamp + b" " + line + b"\n" for line in LOG.split(b"\n"))
    assert excerpt_of(stamped.replace(b"sums.", b"sums.\n" + stamp + b"+")) == ("npm test", EXCERPT)
    early = b"section_start:1:prepare_executor\r\x1b[0KPulling\n\x1b[31;1mERROR: no such image\x1b[0;m\n"
    assert excerpt_of(early) == ("", "Pulling\nERROR: no such image")


# Cost.


async def test_an_idle_poll_costs_five_requests_with_300_tickets_and_100_merge_requests(
    gitlab, repo, tracker, forge, request_
):
    for number in range(300):
        repo.add_issue(f"Ticket {number}")
    pipeline = repo.add_pipeline(request_.sha, BRANCH)
    pipeline.add("unit", "running")
    for _ in range(99):
        repo.add_pull(BRANCH).comment("A remark")
    for each in repo.pulls:
        each.merge_status = "can_be_merged"
    forge_ids = {str(each.iid): f"gitlab:{repo.id}:{each.iid}" for each in repo.pulls}
    gitlab.advance(SETTLED)
    tickets = (await tracker.poll()).tickets
    started = [each.ticket.id for each in tickets[:100]]

    gitlab.requests.clear()
    assert len((await tracker.poll()).tickets) == 300
    assert len((await tracker.follow(started)).comments) == 100
    assert len(await forge.poll(forge_ids)) == 100
    assert len(gitlab.requests) == 5
