"""A host with two forges: GitHub, and one that a single registry line adds."""

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import InvalidError
from tests.doubles.memory_forge import MemorySite, registered
from tests.services.pulls.rig import BURST, POLL, PullRig


@pytest.fixture
def site():
    site = MemorySite()
    with registered(site):
        yield site


@pytest.fixture
def other_repo(site):
    return site.add_repo("acme/api")


@pytest.fixture
def rig(tmp_path, github, site):
    return PullRig(tmp_path, github.add_repo("acme/web", {"app.py": "one\n"}))


async def deliver_to(rig, repo, run_id):
    commit = repo.commit({"app.py": run_id}, branch="work")
    result = {"summary": "Do it", "branch": "work", "commit": commit}
    await rig.script.complete(run_id, result=result, proof={"commit": commit, "status": "green"})
    await trio.sleep(5)


async def test_one_forge_goes_on_while_the_other_is_disconnected(rig, autojump_clock, github, site, other_repo):
    async with rig.running():
        await rig.configure(repos={"api": {"remote": other_repo.url}})
        on_github = await rig.task(repo="web")
        on_other = await rig.task(repo="api")
        sent = {run_id: rig.script.dispatches[run_id]["config"]["github"] for run_id in (on_github, on_other)}
        assert sent == {
            on_github: {"webUrl": github.url, "user": "x-access-token", "token": github.token},
            on_other: {"webUrl": site.url, "user": "token", "token": site.token},
        }

        await rig.configure(github={"token": ""})
        await deliver_to(rig, rig.repo, on_github)
        await deliver_to(rig, other_repo, on_other)
        assert "brevi connect github" in rig.run(on_github).wait.reason
        [pull] = other_repo.pulls
        assert pull.state == "open"

        listing = await rig.services.pull_requests.listing()
        assert [each.url for each in listing.pulls] == [pull.url]
        assert [error.repo for error in listing.errors] == ["web"]

        pull.comment("Rename it")
        assert (await rig.round_after(BURST, on_other))["headRemote"] == other_repo.url


async def test_a_waiting_delivery_follows_its_repository_to_another_forge(rig, autojump_clock, other_repo):
    async with rig.running():
        run_id = await rig.task()
        await rig.configure(github={"token": ""})
        await deliver_to(rig, other_repo, run_id)
        await rig.configure(repos={"web": {"remote": other_repo.url}})
        await trio.sleep(POLL)
        assert rig.run(run_id).status == "completed"
        assert rig.run(run_id).pr_url == other_repo.pulls[0].url


async def test_a_waiting_delivery_fails_once_its_repository_is_on_no_forge(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.task()
        await rig.configure(github={"token": ""})
        await deliver_to(rig, rig.repo, run_id)
        await rig.configure(repos={"web": {"remote": "ssh://git.test/web"}})
        assert rig.run(run_id).error_code == "pull-request"


async def test_no_forge_is_asked_about_a_pull_request_of_another_site(rig, autojump_clock, github):
    async with rig.running():
        run_id, _ = await rig.open_pull()
        await rig.configure(github={"webUrl": "https://elsewhere.test"})
        polls = github.count("PollPulls")
        await trio.sleep(3 * POLL)
        assert github.count("PollPulls") == polls
        with pytest.raises(InvalidError, match="on no forge"):
            await rig.services.pull_requests.follow_up(run_id, OPERATOR)


async def test_the_repositories_are_asked_for_their_pull_requests_side_by_side(rig, autojump_clock, site):
    async with rig.running():
        await rig.configure(repos={f"part{n}": {"remote": site.add_repo(f"acme/part{n}").url} for n in range(16)})
        site.latency = lambda: 1  # each way
        started = trio.current_time()
        listing = await rig.services.pull_requests.listing()
        assert listing.errors == []
        assert trio.current_time() - started == pytest.approx(4)  # eight at a time
