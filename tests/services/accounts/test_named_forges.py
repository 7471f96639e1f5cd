"""Entries of `forges` that come, change and go while the host runs. Their kind is one line in the registry."""

import json

import pytest
import trio

from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.http import CredentialError
from brevi.integrations.registry import FORGE_KINDS
from brevi.protocol.errors import InvalidError
from brevi.protocol.worker.dispatch import GitAccess
from brevi.store.backup import restore_backup, write_backup
from brevi_worker.git.remote import resolve_remote
from tests.doubles.memory_forge import MemoryForge, MemorySite
from tests.services.rig import Rig, settle

POLL = 16


@pytest.fixture
def sites(monkeypatch):
    sites = {name: MemorySite(name) for name in ("alpha", "beta")}
    by_url = {site.url: site for site in sites.values()}

    class Kind(NamedForgeConnector):
        vendor = "Memory"
        pull_path = "/-/changes/"
        has_nested_groups = True
        pulls_per_poll = 50
        api_root = token_advice = ""
        choices = check_webhook = tracker = None

        async def _login_of(self, token, patience):
            if token != by_url[self.url].token:
                raise CredentialError("rejected")
            return "operator"

        def forge(self, tokens):
            return MemoryForge(by_url[self.url], tokens)

    monkeypatch.setitem(FORGE_KINDS, "memory", Kind)
    return sites


def entry(site):
    return {"kind": "memory", "url": site.url, "token": site.token}


async def deliver(rig, worker, key, repo):
    run_id = await rig.task(repo=key)
    commit = repo.commit({}, branch="work")
    result = {"summary": "Do it", "branch": "work", "commit": commit}
    await worker.complete(run_id, result=result, proof={"commit": commit, "status": "green"})
    await trio.sleep(5)
    return run_id


async def test_forges_that_are_added_deliver_and_are_watched_each_by_itself(tmp_path, autojump_clock, sites):
    first = sites["alpha"].add_repo("group/team/web")
    second = sites["beta"].add_repo("group/team/web")
    async with Rig(tmp_path).running() as rig:
        worker = await rig.worker()
        repos = {"first": {"remote": "git@alpha.test:group/team/web.git"}, "second": {"remote": second.url}}
        await rig.configure(forges={name: entry(site) for name, site in sites.items()}, repos=repos)
        sites["beta"].is_down = True
        on_second = await deliver(rig, worker, "second", second)
        on_first = await deliver(rig, worker, "first", first)
        assert rig.run(on_first).pr_url == first.pulls[0].url
        assert not second.pulls

        dispatch = worker.dispatches[on_first]
        assert sites["beta"].token not in json.dumps(dispatch)
        reached = resolve_remote(dispatch["repo"]["remote"], GitAccess.model_validate(dispatch["config"]["github"]))
        assert reached.url == f"{first.url}.git"
        assert reached.login

        sites["beta"].is_down = False
        await trio.sleep(400)
        first.pulls[0].merge()
        await trio.sleep(POLL)
        assert rig.run(on_first).pr_state == "merged"
        assert rig.run(on_second).pr_state == "open"

        rig.services.settings.update({"forges": {"beta": None}})
        second.pulls[0].merge()
        await trio.sleep(POLL)
        assert rig.run(on_second).pr_state == "open"
        assert "beta" not in rig.services.accounts.statuses()
        await rig.configure(forges={"beta": entry(sites["beta"])})
        await trio.sleep(POLL)
        assert rig.run(on_second).pr_state == "merged"


@pytest.mark.parametrize("is_running", [True, False])
async def test_a_token_does_not_follow_an_edited_url(tmp_path, autojump_clock, sites, is_running):
    alpha = sites["alpha"]
    beta = sites["beta"]
    rig = Rig(tmp_path, forges={"ours": entry(alpha)})
    async with rig.running():
        if is_running:
            rig.services.settings.update({"forges": {"ours": {"url": beta.url}}})
            assert rig.services.accounts.by_name["ours"].token == ""
    rig = Rig(tmp_path, forges={"ours": entry(alpha) | {"url": beta.url}})
    async with rig.running():
        accounts = rig.services.accounts
        assert accounts.forges.git_access(f"{beta.url}/acme/web").token == ""
        assert "brevi connect ours" in accounts.statuses()["ours"].error

        beta.token = alpha.token  # the same server, moved
        await rig.services.connecting.credentials.update({"oursToken": alpha.token})
        await settle()
        assert accounts.forges.git_access(f"{beta.url}/acme/web").token == alpha.token
        assert accounts.statuses()["ours"].error is None


async def test_a_restored_token_does_not_follow_an_edited_url(home, tmp_path, autojump_clock, sites):
    async with Rig(home, forges={"ours": entry(sites["alpha"])}).running():
        pass
    write_backup(home, tmp_path / "backup.zip")
    new_home = tmp_path / "restored"
    new_home.mkdir()
    restore_backup(tmp_path / "backup.zip", new_home)
    edited = entry(sites["alpha"]) | {"url": sites["beta"].url}
    async with Rig(new_home, forges={"ours": edited}).running() as rig:
        assert rig.services.accounts.forges.git_access(f"{edited['url']}/acme/web").token == ""


@pytest.mark.parametrize(
    ("forges", "refusal"),
    [
        ({"github": {"kind": "memory", "url": "https://x.test"}}, "already uses this name"),
        ({"Two words": {"kind": "memory", "url": "https://x.test"}}, "lower-case letters"),
        ({"ours-pull": {"kind": "memory", "url": "https://x.test"}}, "not ending in"),
        ({"new": {"kind": "svn", "url": "https://x.test"}}, "new.kind: must be one of"),
        ({"new": {"kind": "memory"}}, "new.url"),
        ({"new": {"kind": "memory", "url": "https://me:secret@x.test"}}, "with no login"),
        ({"new": {"kind": "memory", "url": "https://alpha.test/"}}, "forges.ours has the same"),
        ({"new": {"kind": "memory", "url": "https://x.test", "token": "t"}}, "brevi connect new"),
        ({"ours": {"token": None}}, "brevi connect ours"),
    ],
)
async def test_an_entry_that_cannot_work_is_refused(tmp_path, autojump_clock, sites, forges, refusal):
    async with Rig(tmp_path, forges={"ours": entry(sites["alpha"])}).running() as rig:
        with pytest.raises(InvalidError, match=refusal):
            rig.services.settings.update({"forges": forges})
        assert rig.services.settings.shown()["forges"]["ours"]["token"] == "***"
