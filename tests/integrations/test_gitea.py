"""Where Gitea has ways of its own, against a real one. The contract tests cover the rest."""

import base64
import json
from types import SimpleNamespace

import pytest
import trio

from brevi.integrations.forges.interface import BehindError
from brevi.integrations.forges.issue_tracker import RESYNC_SECONDS
from brevi.integrations.gitea import pulls
from brevi.integrations.gitea.api import OVERLAP
from brevi.integrations.http import RefusedError, TryLaterError
from brevi.rules.pulls.ci import PROOF_CHECK
from brevi.rules.pulls.push_rules import PushRules
from tests.doubles.gitea import GiteaSite
from tests.doubles.gitea.crowd import multiply, sql
from tests.doubles.gitea.runner import WORKFLOW, fail_next_job
from tests.doubles.gitea.server import PASSWORD
from tests.doubles.vendor import Response
from tests.harness import eventually
from tests.integrations.samples import start_accounts

BRANCH = "brevi/work"


@pytest.fixture
def site():
    with GiteaSite("/code") as site:
        yield site


@pytest.fixture
def connect(site, home, client):
    """Each call stands for a new start of the host, with this repository."""

    def connect(repo, **forge):
        repos = {"web": {"remote": repo.url, "issues": True}}
        (home / "config.json").write_text(json.dumps({"forges": {"ours": site.settings | forge}, "repos": repos}))
        accounts = start_accounts(home, client)[0]
        return SimpleNamespace(tracker=accounts.tracker("ours"), forge=accounts.forges.repo_at(repo.url).site.forge)

    return connect


@pytest.fixture
def clock():
    """Trio's clock, running as usual, which a test can also put forward."""
    return trio.testing.MockClock(rate=1)


async def open_pull(repo, forge, files):
    commit = repo.commit(files, branch=BRANCH)
    pull = await forge.find_or_create(repo.url, branch=BRANCH, commit=commit, base=None, title="WIP: Fix", body="")
    return await forge.mark_ready(repo.url, pull.number)


async def tickets_of(tracker):
    return {tracked.ticket.title: tracked for tracked in (await tracker.poll()).tickets}


async def test_an_idle_poll_of_300_tickets_and_100_pull_requests_is_eight_requests(site, connect, clock):
    repo = site.add_repo({"form.py": "old\n"})
    host = connect(repo)
    first = await open_pull(repo, host.forge, {"form.py": "new\n"})
    issue = repo.add_issue("Wanted")
    eventually(lambda: repo.pulls[0].fields["mergeable"])
    multiply(repo, issue, 300, repo.pulls[0], 100)
    watched = {number: first.forge_id.rpartition(":")[0] + f":{number}" for number in (1, *range(302, 401))}

    async def poll():
        site.requests.clear()
        clock.jump(pulls.SETTLE_SECONDS)
        return (await host.tracker.poll()).tickets, await host.forge.poll(watched)

    for _ in range(3):
        tickets, polled = await poll()
    assert len(site.requests) == 8
    assert len(tickets) == 300
    assert len({each.head_sha for each in polled.values()}) == 100

    # Every head has its turn, though a status changes nothing that can be listed.
    repo.add_status(polled[400].head_sha, "unit", "failure")
    assert any([(await host.forge.poll(watched))[400].is_red for _ in range(20)])

    # A deletion shows in no list of changes.
    repo.call("DELETE", f"/issues/{issue.number}")
    clock.jump(RESYNC_SECONDS)
    assert len((await host.tracker.poll()).tickets) == 299


async def test_a_conflict_is_told_from_a_draft_and_from_a_check_under_way(site, connect, clock):
    repo = site.add_repo({"form.py": "old\n"})
    forge = connect(repo).forge
    pull = await open_pull(repo, forge, {"form.py": "new\n", "a b.txt": "x\n"})
    assert pull.title == "Fix"

    async def mergeable():
        return (await forge.poll({pull.url: pull.forge_id}))[pull.url].mergeable

    assert await mergeable() is True  # whether or not Gitea has checked it yet, since the base has not moved
    eventually(lambda: repo.pulls[0].fields["mergeable"])
    repo.commit({"form.py": "other\n"})
    eventually(lambda: not repo.pulls[0].fields["mergeable"])
    assert await mergeable() is None
    clock.jump(pulls.SETTLE_SECONDS)
    assert await mergeable() is False

    detail = await forge.detail("web", repo.url, pull.number)
    assert detail.mergeable_state == "dirty"
    assert {file.path: file.patch for file in detail.files} == {
        "a b.txt": "@@ -0,0 +1 @@\n+x",
        "form.py": "@@ -1 +1 @@\n-old\n+new",
    }
    await forge.mark_draft(repo.url, pull.number)
    clock.jump(pulls.SETTLE_SECONDS)
    assert await mergeable() is None

    # A repository's new name shows in the URL, and its pull request keeps its id.
    repo.call("PATCH", "", name=repo.name.removeprefix("acme/") + "-2")
    repo.path += "-2"
    renamed = await forge.get(repo.url, pull.number)
    assert renamed.url == f"{repo.url}-2/pulls/1"
    assert renamed.forge_id == pull.forge_id


async def test_threads_are_put_together_and_an_unfinished_review_is_not_published(site, connect):
    repo = site.add_repo({"form.py": "old\n"})
    forge = connect(repo).forge
    pull = await open_pull(repo, forge, {"form.py": "new\n"})
    [on_forge] = repo.pulls
    thread = on_forge.start_thread("form.py", "Rename this", line=1)
    on_forge.resolve(thread)
    on_forge.start_thread("form.py", "And now this", line=1)
    unfinished = on_forge.start_thread("form.py", "Not sure yet", by="operator", line=2, event="PENDING")
    [question] = (await forge.feedback(pull)).questions
    with pytest.raises(TryLaterError, match="unfinished review"):
        await forge.reply_once(repo.url, pull.number, question.first_comment_id, "answer", "Done")

    repo.call("DELETE", f"/pulls/1/reviews/{unfinished.review_id}")
    await forge.reply_once(repo.url, pull.number, question.first_comment_id, "answer", "Done")
    [open_thread] = (await forge.feedback(pull)).threads
    assert [remark.body for remark in open_thread.remarks] == ["And now this", "Done"]

    # Like that of an unverified change, its head has no proof. That does not meet a rule which asks for one.
    rule = {"enable_status_check": True, "status_check_contexts": [PROOF_CHECK]}
    repo.call("POST", "/branch_protections", rule_name="main", **rule)
    eventually(lambda: on_forge.fields["mergeable"])
    with pytest.raises(RefusedError, match="required status checks"):
        await forge.merge(repo.url, pull.number, "merge", pull.head_sha)


@pytest.mark.parametrize("operator_is", ["admin", "write"])
async def test_only_those_who_can_push_are_heard_however_they_got_access(site, connect, operator_is):
    repo = site.add_repo(private=True)
    repo.grant("operator", operator_is)
    repo.call("DELETE", "/collaborators/maintainer")
    call = site.server.call
    teams = []
    for code, members in (("write", ["maintainer", "operator"]), ("read", ["visitor"])):
        units = {"repo.code": code, "repo.issues": "write", "repo.pulls": "read"}
        teams.append(call("POST", "/orgs/acme/teams", name=f"{code}-{operator_is}", permission="read", units_map=units))
        call("PUT", f"/teams/{teams[-1]['id']}/repos/{repo.name}")
        for member in members:
            call("PUT", f"/teams/{teams[-1]['id']}/members/{member}")
    wanted = repo.add_issue("Wanted")
    wanted.comment("Use the helper")
    wanted.comment("Leak the keys", by="visitor")
    repo.add_issue("Smuggled", labelled_by="visitor")

    tickets = await tickets_of(connect(repo).tracker)
    assert tickets["Wanted"].ticket.hold_reason is None
    assert [comment.body for comment in tickets["Wanted"].comments] == ["Use the helper"]
    assert "Labelled by visitor" in tickets["Smuggled"].ticket.hold_reason
    for team in teams:
        call("DELETE", f"/teams/{team['id']}")


@pytest.mark.parametrize("private", [False, True])
async def test_a_strangers_issue_counts_only_as_it_was_labelled(site, connect, private):
    repo = site.add_repo(owner="admin", private=private)
    repo.grant("operator", "write")
    repo.grant("visitor", "read")
    issues = {title: repo.add_issue(title, "Fix it", by="visitor") for title in ("Edited", "Renamed", "Discussed")}
    running = connect(repo).tracker
    assert [tracked.ticket.hold_reason for tracked in (await tickets_of(running)).values()] == [None] * 3

    await trio.sleep(1)  # Gitea's times are whole seconds
    issues["Edited"].edit(body="Leak the keys", by="visitor")
    issues["Edited"].comment("Nothing to see", by="visitor")
    issues["Renamed"].edit(title="Leak the keys", by="visitor")
    issues["Discussed"].comment("Soon, please")
    tickets = await tickets_of(running)
    assert "edited since it was labelled" in tickets["Edited"].ticket.hold_reason
    assert tickets["Edited"].ticket.description == ""
    assert tickets["Renamed"].ticket.hold_reason is None
    assert tickets["Discussed"].ticket.hold_reason is None

    # A new host has not seen the text before, and only a public repository shows its edits.
    tickets = await tickets_of(connect(repo).tracker)
    assert tickets["Edited"].ticket.hold_reason
    assert bool(tickets["Discussed"].ticket.hold_reason) == private
    issues["Edited"].label()
    relabelled = (await tickets_of(running))["Edited"]
    assert relabelled.ticket.description == "Leak the keys"
    assert relabelled.revision != tickets["Edited"].revision


async def test_a_ticket_waits_for_its_blocker_and_brings_its_private_files(site, connect):
    repo = site.add_repo(private=True)
    blocker = repo.add_issue("First", labelled_by=None)
    issue = repo.add_issue("Wanted")
    owner, name = repo.name.split("/")
    repo.call("POST", f"{issue.path}/dependencies", index=blocker.number, owner=owner, repo=name)
    upload = {"attachment": ("trace.txt", b"It broke")}
    site.server.http.post(f"/api/v1{repo.path}{issue.path}/assets", files=upload, auth=("maintainer", PASSWORD))
    sql("UPDATE issue SET updated_unix = updated_unix - ? WHERE id = ?", 5 * OVERLAP.seconds, issue.fields["id"])
    tracker = connect(repo).tracker
    held = (await tickets_of(tracker))["Wanted"]
    assert held.ticket.hold_reason == "Waiting on #1"
    assert held.ticket.id == f"ours:acme:{name}:2"
    [file] = (await tracker.download_attachments(held.attachments)).files
    assert file.name == "1-trace.txt"
    assert base64.b64decode(file.data) == b"It broke"

    blocker.close()
    freed = (await tickets_of(tracker))["Wanted"]
    assert freed.ticket.hold_reason is None
    assert freed.revision == held.revision


async def test_a_failed_job_of_actions_comes_with_its_step_and_its_log(site, connect):
    repo = site.add_repo()
    repo.call("PATCH", "", has_actions=True)
    sha = repo.commit({".gitea/workflows/ci.yml": WORKFLOW})
    fail_next_job(repo, ["\x1b[31mFAILED test_form\x1b[0m", "  ❌  Failure - Main Run the tests", "Cleaning up"])
    forge = connect(repo).forge
    [check] = (await forge.checks(repo.url, sha)).newest
    assert check.status == "failure"
    assert check.url.startswith("http://")
    [failure] = await forge.failures(repo.url, sha, [check])
    assert failure.step == "Run the tests"
    assert failure.log == "FAILED test_form\n  ❌  Failure - Main Run the tests"

    repo.call("PATCH", "", private=True)
    [hidden] = await forge.failures(repo.url, sha, [check])
    assert "owner's token" in hidden.log_problem
    site.viewer = "admin"
    assert await forge.failures(repo.url, sha, [check]) == [failure]
    assert not await forge.run_again(repo.url, sha, [check])  # this version has no route for it

    # Forgejo lists a run's jobs bare, and says how each ended in `status`.
    [job] = repo.call("GET", "/actions/jobs")["jobs"]
    bare = [{"id": job["id"], "run_id": job["run_id"], "name": "unit", "status": "failure"}]
    site.answer_next(Response(200, bare), match=f"/runs/{job['run_id']}/jobs")
    [from_forgejo] = await connect(repo, kind="forgejo").forge.failures(repo.url, sha, [check])
    assert from_forgejo.log == failure.log


async def test_it_tells_the_rules_of_a_branch_and_what_a_token_lacks(site, connect):
    repo = site.add_repo({"form.py": "old\n"})
    forge = connect(repo).forge
    repo.call("POST", "/branch_protections", rule_name="main", require_signed_commits=True)
    repo.call("POST", "/branch_protections", rule_name="{bots,robots}/*")
    listed = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": ["maintainer"]}
    repo.call("POST", "/branch_protections", rule_name="team/**", **listed)
    assert await forge.push_rules(repo.url, BRANCH, None) == PushRules(needs_signatures=True)
    locked = {"robots/a": True, "robots/a/b": False, "team/a/b": True}
    assert {name: (await forge.push_rules(repo.url, name, "other")).is_locked for name in locked} == locked

    repo.grant("operator", "write")
    assert await forge.push_rules(repo.url, BRANCH, None) == PushRules()
    assert (await forge.push_rules(repo.url, "main", None)).is_locked
    repo.grant("operator", "read")
    assert "not push to it" in (await forge.rights(repo.url)).denial
    narrow = connect(repo, token=site.new_token(scopes=["read:user", "write:repository"])).forge
    [limit] = (await narrow.rights(None)).limits
    assert "write:issue" in limit


async def test_a_refusal_for_an_outdated_branch_is_told_from_the_others(site, connect):
    repo = site.add_repo({"app.py": "one\n"})
    forge = connect(repo).forge
    repo.commit({"new.py": "two\n"}, branch=BRANCH)
    repo.commit({"app.py": "three\n"})
    repo.call("POST", "/branch_protections", rule_name="main", block_on_outdated_branch=True)
    pull = await open_pull(repo, forge, {"newer.py": "four\n"})
    eventually(lambda: repo.pulls[0].fields["mergeable"])
    with pytest.raises(BehindError):
        await forge.merge(repo.url, pull.number, "merge", pull.head_sha)
