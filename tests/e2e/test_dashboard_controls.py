"""Settings, accounts, workers and the keyboard, in real Chromium against a real host."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from brevi.protocol.settings.config import Config, RepoConfig
from brevi.rules.settings.form import NOT_IN_FORMS
from brevi.rules.settings.marks import is_credential
from tests.browser import button, confirm, go_to, region, save, sign_in
from tests.doubles.github import GithubDouble
from tests.doubles.jira import JiraDouble
from tests.doubles.linear import LinearDouble
from tests.doubles.model_keys import ModelKeysDouble
from tests.harness import Daemon, Host, eventually, free_port
from tests.logins import install_gh, saved
from tests.network import git_daemon
from tests.repos import make_remote
from tests.sshd import Sshd, fingerprint, make_key

pytest_plugins = ["tests.browser"]


@pytest.fixture
def host(home):
    config = {"repos": {"web": {"remote": "acme/web"}}, "fleet": {"host": "127.0.0.1", "port": free_port()}}
    with Host(home, config, local_worker=False) as running:
        yield running


def setting_paths():
    for name, value in Config().model_dump().items():
        keys = RepoConfig(remote="acme/web").model_dump() if name == "repos" else value
        prefix = "repos.web" if name == "repos" else name
        yield from (f"{prefix}.{key}" for key in keys) if isinstance(keys, dict) else [name]


def test_every_setting_has_a_field(page, host):
    sign_in(page, host, "/settings/repositories/web")
    expect(page.locator(".tabs")).to_be_visible()
    fields = set()
    for tab in [None, *page.locator(".tabs a").all()]:
        if tab:
            tab.click()
        expect(page.locator(".card").first).to_be_visible()
        fields.update(page.locator(".field label").evaluate_all("(labels) => labels.map((label) => label.htmlFor)"))
    overrides = {f"repos.web.commits.{key}" for key in Config().commits.model_dump()}
    assert overrides <= fields
    fields -= overrides
    not_credentials = {path for path in setting_paths() if not is_credential(path.split("."))}
    assert fields == not_credentials - {path.replace("repos.", "repos.web.") for path in NOT_IN_FORMS}


def test_a_bad_value_is_refused_at_its_field_and_a_secret_is_not_shown_again(page, host):
    sign_in(page, host, "/settings/advanced")
    field = page.get_by_label("Seconds of silence")
    field.fill("3")
    field.press("Enter")
    expect(field).to_have_accessible_description(re.compile("at least 30"))
    assert "heartbeatTimeoutSeconds" not in saved(host)["fleet"]
    host.call("PUT", "/api/settings", {"patch": {"fleet": {"reconnectGraceSeconds": 77}}})
    expect(page.get_by_label("Seconds to come back")).to_have_value("77")
    save(page, "Remote workers", {"Seconds of silence": "60"})
    assert saved(host)["fleet"].items() >= {"heartbeatTimeoutSeconds": 60, "reconnectGraceSeconds": 77}.items()

    go_to(page, "Repositories")
    page.get_by_role("link", name="acme/web").click()
    save(page, "web", {"Checks": "make lint", "Checks 2": "make test"})
    save(page, "web", {"Set-up secrets": "FIRST", "Set-up secrets, value 1": "hunter=1"})
    expect(page.get_by_label("Set-up secrets, value 1")).to_be_empty()
    save(page, "web", {"Set-up secrets, name 2": "SECOND", "Set-up secrets, value 2": "hunter2"})
    save(page, "Commits here", {"Branch prefix": "bots/"})
    repo = saved(host)["repos"]["web"]
    assert repo["commits"] == {"branchPrefix": "bots/"}
    assert repo["verify"] == ["make lint", "make test"]
    assert repo["setupSecrets"] == {"FIRST": "hunter=1", "SECOND": "hunter2"}
    button(page, "Remove").click()
    confirm(page, "Remove")
    expect(page.get_by_text("No repositories yet")).to_be_visible()


def test_accounts_connect_by_discovery_key_code_and_redirect(page, home):
    with GithubDouble() as github, LinearDouble() as linear, JiraDouble() as jira, ModelKeysDouble() as models:
        github.oauth.interval = 0
        config = {
            "github": github.settings | {"token": ""},
            "linear": linear.settings | {"apiKey": ""},
            "jira": {"gatewayUrl": jira.url},
            "agent": models.settings,
            "connect": {"githubClientId": github.oauth.client_id, "linearClientId": linear.oauth.client_id},
        }
        env = {"PATH": install_gh(home, github, "") + ":/usr/bin:/bin", "XAI_API_KEY": "a-good-key"}
        with Host(home, config, local_worker=False, env=env) as host:
            sign_in(page, host, "/settings")
            dialog = page.get_by_role("dialog")
            button(region(page, "Grok"), "Connect").click()

            button(region(page, "Claude"), "Connect").click()
            dialog.get_by_label("Key").fill("a-bad-key")
            confirm(page, "Save the key")
            expect(dialog.get_by_role("alert")).to_contain_text("Anthropic rejected this credential")
            dialog.get_by_label("Key").fill("a-good-key")
            confirm(page, "Save the key")

            button(region(page, "Jira"), "Connect").click()
            for label, value in {"Site": jira.url, "email": jira.email, "Project": "shop", "token": jira.token}.items():
                dialog.get_by_label(label).fill(value)
            confirm(page, "Save the key")

            button(region(page, "GitHub"), "Connect").click()
            github.oauth.decide(dialog.locator("code").inner_text())

            button(region(page, "Linear"), "Connect").click()
            dialog.get_by_role("link", name="Open Linear").click()
            for name in ("Grok", "Claude", "Jira", "GitHub", "Linear"):
                expect(region(page, name).locator(".badge")).to_have_text("Connected")

            button(region(page, "Claude"), "Disconnect").click()
            confirm(page, "Disconnect")
            expect(button(region(page, "Claude"), "Connect")).to_be_visible()
            assert saved(host)["agent"]["anthropicApiKey"] == ""


def test_an_api_token_is_shown_once_and_revoked(page, host):
    sign_in(page, host, "/settings/tokens")
    button(page, "New token").click()
    page.get_by_label("Name").fill("planner")
    confirm(page, "Create")
    token = page.get_by_role("dialog").locator(".copyable code").first.inner_text()
    confirm(page, "Done")

    def status():
        return httpx.get(f"{host.url}/api/v1/tasks", headers={"Authorization": f"Bearer {token}"}).status_code

    assert status() == 200
    assert token not in page.content()
    button(page, "Revoke").click()
    confirm(page, "Revoke")
    expect(page.get_by_text("No tokens yet")).to_be_visible()
    assert status() == 401


def test_a_worker_is_paired_takes_the_queue_leaves_a_memory_and_is_renamed_drained_and_revoked(page, home, tmp_path):
    make_remote(tmp_path / "web.git")
    port = free_port()
    agent = {"command": "exec", "args": ["echo '- Tests need no network.' > /out/memories.md; touch new"]}
    config = {"repos": {"web": {"remote": f"git://127.0.0.1:{port}/web.git"}}, "agent": agent}
    with git_daemon(tmp_path, port), Host(home, config, local_worker=False) as host:
        sign_in(page, host)
        run = host.wait_for(host.add_task(), lambda run: run.get("queueReason"))
        expect(region(page, "Queued")).to_contain_text("No workers are connected; add one in Workers.")
        go_to(page, "Workers")
        button(page, "Pair a worker").click()
        command = page.get_by_role("dialog").locator(".copyable code").inner_text()
        confirm(page, "Done")
        with Daemon(tmp_path / "worker", [*command.split(), "--name", "attic"]) as worker:
            expect(region(page, "attic")).to_contain_text("Online")
            assert host.finished(run["id"])["status"] == "completed"
            go_to(page, "Settings")
            go_to(page, "Memories")
            expect(region(page, "Memories")).to_contain_text("Tests need no network.")
            button(page, "Forget this").click()
            expect(page.get_by_text("Nothing remembered yet")).to_be_visible()

            go_to(page, "Workers")
            button(page, "Rename").click()
            page.get_by_role("textbox", name="Name").fill("cellar")
            confirm(page, "Rename")
            button(region(page, "cellar"), "Drain").click()
            expect(region(page, "cellar")).to_contain_text("Draining")
            assert [(each["name"], each["state"]) for each in host.online_workers()] == [("cellar", "draining")]
            button(page, "Enable").click()
            expect(button(page, "Drain")).to_be_visible()
            button(page, "Revoke").click()
            confirm(page, "Revoke")
            expect(page.get_by_text("No workers yet")).to_be_visible()
            eventually(lambda: worker.process.poll() is not None, describe=lambda: worker.log)


def test_a_pool_enrols_an_ephemeral_worker_and_takes_it_along_when_revoked(page, host, tmp_path):
    sign_in(page, host, "/workers")
    button(page, "New pool").click()
    page.get_by_label("Name").fill("cluster")
    confirm(page, "Create")
    command = page.get_by_role("dialog").locator(".copyable code").first.inner_text()
    confirm(page, "Done")
    with Daemon(tmp_path / "pod", ["env", *command.split(), "--name", "pod"]):
        expect(region(page, "pod").locator(".badge")).to_have_text(["Online", "Ephemeral, in cluster"])
        expect(region(page, "Pool cluster")).to_contain_text("1 worker")
        button(region(page, "Pool cluster"), "Revoke").click()
        confirm(page, "Revoke")
        expect(page.get_by_text("No workers yet")).to_be_visible()
        expect(region(page, "Pool cluster")).to_have_count(0)


def test_setting_up_over_ssh_shows_the_key_first_and_names_what_is_missing(page, host, tmp_path):
    key = make_key(tmp_path / "id_ed25519")
    with Sshd(tmp_path, key) as machine:
        sign_in(page, host, "/workers")
        button(page, "Set up over SSH").click()
        dialog = page.get_by_role("dialog")
        for label, value in {
            "Host": "127.0.0.1",
            "Port": machine.port,
            "User": machine.user,
            "Identity file": key,
        }.items():
            dialog.get_by_label(label, exact=True).fill(str(value))
        confirm(page, "Continue")
        expect(dialog.locator("code")).to_have_text(fingerprint(machine.host_key))
        assert "Accepted publickey" not in machine.log
        confirm(page, "Trust it and install")
        expect(dialog.get_by_role("alert")).to_contain_text("sudo")


def test_the_keyboard_and_the_palette_reach_pages_runs_and_commands(page, host):
    first = host.run(host.add_task("Mend the roof"))
    host.add_task("Paint the fence")
    sign_in(page, host, f"/runs/{first['ticket']['identifier']}/proof")
    expect(page).to_have_url(f"{host.url}/runs/{first['id']}/proof")
    page.keyboard.press("2")
    expect(region(page, "Overview")).to_be_visible()
    page.keyboard.type("gr")
    expect(page.locator("main a.row")).to_have_count(2)
    page.keyboard.type("jj\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Mend the roof")

    def command(words):
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.keyboard.press("Control+k")
        page.get_by_role("combobox").fill(words)
        expect(page.get_by_role("option")).to_have_count(1)
        page.keyboard.press("Enter")

    command("fence")
    expect(page.get_by_role("heading", level=1)).to_have_text("Paint the fence")
    page.go_back()
    command("cancel")
    confirm(page, "Cancel the run")
    assert host.finished(first["id"])["status"] == "cancelled"
    command("dark theme")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
