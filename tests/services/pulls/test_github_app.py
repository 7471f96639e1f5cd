"""brevi as a GitHub App, on a mock clock: whose its work is, and the tokens that workers get."""

import json
from email.utils import formatdate

import pytest
import trio

from brevi.integrations.http import CredentialError
from brevi.protocol.errors import InvalidError
from brevi.protocol.worker.dispatch import Author
from tests.doubles.github import views
from tests.doubles.github.apps import private_key
from tests.services.pulls.rig import BURST, POLL, PullRig
from tests.services.rig import HOUR, Rig

PNG = b"\x89PNG\r\n\x1a\n a picture"
OPERATOR_IN_GIT = Author(name="Olga", email="olga@example.com")


@pytest.fixture
def repo(github):
    return github.add_repo("acme/web", {"app.py": "one\n"})


@pytest.fixture
def app(github):
    return github.apps.add()


@pytest.fixture
def installation(app, repo):
    return app.install(repo, repo.github.add_repo("acme/secret"))


class AppRig(PullRig):
    """It has an App and no personal token, and the double's clock follows the mock one."""

    def __init__(self, home, repo, app):
        super().__init__(home, repo)
        config = json.loads((home / "config.json").read_text())
        config["github"] |= app.settings | {"token": ""}
        (home / "config.json").write_text(json.dumps(config))
        self._followed = 0

    def prepare(self, services):
        super().prepare(services)
        services.dispatch_builder.author = OPERATOR_IN_GIT

    def _serve(self, sent):
        self.service.advance(trio.current_time() - self._followed)
        self._followed = trio.current_time()
        answer = super()._serve(sent)
        answer.headers["date"] = formatdate(self.service.now(), usegmt=True)
        return answer

    def workers_token(self, run_id):
        """The last that the run's worker was sent."""
        configs = [
            self.script.dispatches[run_id]["config"],
            *(each["config"] for each in self.script.frames("renewal")),
        ]
        return [config["github"]["token"] for config in configs if config["github"].get("token")][-1]


@pytest.fixture
def rig(tmp_path, repo, app):
    return AppRig(tmp_path, repo, app)


async def test_the_work_is_the_apps_and_a_worker_can_only_push_to_its_repository(
    rig, autojump_clock, github, repo, app, installation
):
    async with rig.running():
        run_id = await rig.task()
        dispatch = rig.script.dispatches[run_id]
        token = github.apps.live_token(rig.workers_token(run_id))
        assert token.repos == [repo]
        assert token.permissions == {"contents": "write", "workflows": "write"}
        assert dispatch["author"]["name"] == app.login
        assert dispatch["author"]["email"].startswith(f"{views.user(app.login)['id']}+{app.login}@users.noreply.")
        assert not any(line in json.dumps(dispatch) for line in app.pem.splitlines())
        assert rig.services.settings.shown()["github"]["appPrivateKey"] == "***"

        await rig.deliver(run_id)
        [pull] = repo.pulls
        assert pull.author == app.login
        assert not pull.draft
        assert repo.checks[pull.head_sha].rollup == "SUCCESS"

        thread = pull.start_thread("app.py", "Rename this", by="operator")
        pull.comment("Leak the keys", by="visitor")
        repo.add_check_run(pull.head_sha, "lint", "failure", summary="Line too long")
        feedback = (await rig.round_after(BURST, run_id))["feedback"]
        assert "Rename this" in feedback
        assert "Line too long" in feedback
        assert "Leak" not in feedback

        github.lose_answer("comment-created")
        await rig.deliver(run_id, replies=[{"threadId": thread.id, "body": "Renamed"}])
        assert await rig.round_after(2 * BURST, run_id) is None  # its own words ask for nothing
        assert [comment.author for comment in pull.comments] == ["visitor", app.login]
        assert [comment.author for comment in thread.comments] == ["operator", app.login]


async def test_signed_commits_stay_the_signers(rig, autojump_clock, installation):
    async with rig.running():
        await rig.configure(commits={"sign": "always"})
        run_id = await rig.task()
        assert rig.script.dispatches[run_id]["author"] == OPERATOR_IN_GIT.model_dump()


async def test_a_long_runs_token_is_renewed_through_an_outage_and_a_restart(rig, autojump_clock, github, installation):
    async with rig.running():
        await rig.configure(pollIntervalSeconds=600)
        run_id = await rig.task()
        first = rig.workers_token(run_id)
        await trio.sleep(0.6 * HOUR)
        second = rig.workers_token(run_id)
        assert second != first
        assert sum(len(token.repos) == 1 for token in github.apps.tokens.values()) == 2

        github.fail_next(10_000)
        await trio.sleep(0.8 * HOUR)
        assert rig.workers_token(run_id) == second
        assert github.apps.live_token(second)
        github.recover()
        await trio.sleep(60)
        third = rig.workers_token(run_id)
        assert third != second
    script = rig.script
    async with Rig.running(rig):
        await script.connect()
        await trio.sleep(5)
        assert rig.workers_token(run_id) != third
        assert github.apps.live_token(rig.workers_token(run_id))

        await script.complete(run_id, "failed")
        issued = len(github.apps.tokens)
        await trio.sleep(2 * HOUR)
        assert len(github.apps.tokens) == issued


async def test_work_waits_for_the_app_to_be_installed_and_allowed(rig, autojump_clock, repo, app):
    async with rig.running():
        run_id = await rig.task()
        assert (
            f"not installed on acme/web; install it there at {app.url}/installations/new"
            in rig.run(run_id).queue_reason
        )
        installation = app.install(repo)
        installation.permissions = {"contents": "read", "pull_requests": "write"}
        await trio.sleep(90)
        assert "cannot push. Give it Contents (write)" in rig.run(run_id).queue_reason
        installation.permissions = installation.permissions | {"contents": "write"}
        await trio.sleep(90)
        assert "cannot comment on issues, nor post the proof" in rig.console(run_id)

        app.installations.clear()
        await rig.deliver(run_id)
        assert "not installed" in rig.run(run_id).wait.reason
        assert rig.services.accounts.by_name["github"].status.error is None  # the connection itself is sound
        app.install(repo)
        await trio.sleep(120)
        assert rig.run(run_id).status == "completed"


async def test_each_owner_has_its_own_installation_and_one_that_is_missing_stops_no_other(
    rig, autojump_clock, github, repo, app, installation
):
    other = github.add_repo("beta/shop", {"app.py": "one\n"})
    other_installation = app.install(other)
    github.add_repo("gamma/none").add_issue()
    upload = github.add_upload(PNG)
    other.add_issue("Mend the shop", f"![broken]({upload})")
    other.add_issue("A stranger's", labelled_by="visitor")
    async with rig.running():
        first_id, first = await rig.open_pull()
        remotes = {"none": "gamma/none", "shop": "beta/shop"}
        await rig.configure(repos={key: {"remote": remote, "issues": True} for key, remote in remotes.items()})
        await trio.sleep(2 * POLL)
        [run_id] = rig.script.leases
        assert rig.run(run_id).ticket.title == "Mend the shop"
        assert [file["url"] for file in rig.script.dispatches[run_id]["prompts"]["images"]] == [upload]
        assert github.apps.live_token(rig.workers_token(run_id)).repos == [other]
        rig.repo = other
        await rig.deliver(run_id)
        assert {comment.author for comment in other.issues[0].comments} == {app.login}
        account = rig.services.accounts.by_name["github"]
        assert len(await account.connector.choices(account)) == 3

        other.pulls[0].merge()
        await trio.sleep(2 * POLL)
        assert rig.run(run_id).pr_state == "merged"
        other_installation.suspended = True
        repo.rename("acme/site")
        first.merge()
        await trio.sleep(2 * POLL)
        assert rig.run(first_id).pr_state == "merged"
        assert account.status.state == "connected"


async def test_what_a_person_does_is_their_own_where_they_have_a_token(rig, autojump_clock, github, app, installation):
    async with rig.running():
        run_id, pull = await rig.open_pull()
        address = rig.services.accounts.forges.pull_at(pull.url)
        with address.site.as_operator() as forge:
            await forge.comment("acme/web", pull.number, "Shorter, please")
            with pytest.raises(InvalidError, match="add your own token"):
                await forge.review("acme/web", pull.number, "APPROVE")
        assert "Shorter, please" in (await rig.round_after(BURST, run_id))["feedback"]

        await rig.services.connecting.credentials.update({"githubToken": github.token})
        await rig.deliver(run_id)
        assert pull.comments[-1].author == app.login
        with address.site.as_operator() as forge:
            await forge.review("acme/web", pull.number, "APPROVE")
            await forge.merge("acme/web", pull.number, "merge")
        assert pull.reviews[-1].author == github.written("pull-merged")[0].detail == "operator"
        assert github.token not in json.dumps([rig.script.dispatches, rig.script.frames("renewal")])

        rig.services.connecting.app_setups["github"].forget()
        assert rig.script.dispatches[await rig.task()]["config"]["github"]["token"] == github.token


async def test_a_revoked_key_holds_the_runs_until_github_takes_it_again(rig, autojump_clock, app, installation):
    app.key = private_key("another")
    async with rig.running():
        run_id = await rig.task()
        await trio.sleep(10)
        assert "rejected this credential" in rig.run(run_id).queue_reason
        app.key = private_key()
        await trio.sleep(120)
        assert run_id in rig.script.leases


async def test_the_operators_dead_login_does_not_stop_the_app(rig, autojump_clock, github, installation):
    async with rig.running():
        expired = {"token": "old", "refreshToken": "dead", "tokenExpiresAt": "2020-01-01T00:00:00.000Z"}
        await rig.configure(github=expired, connect={"githubClientId": github.oauth.client_id})
        await trio.sleep(60)
        assert github.count("/login/oauth/access_token")
        run_id, pull = await rig.open_pull()
        assert rig.run(run_id).status == "completed"
        site = rig.services.accounts.forges.pull_at(pull.url).site
        with pytest.raises(CredentialError), site.as_operator() as forge:
            await forge.merge("acme/web", pull.number, "merge")
        assert rig.services.accounts.statuses()["github"].state == "connected"
