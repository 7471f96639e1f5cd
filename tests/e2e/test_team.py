"""A team in Chromium: over TLS, behind a real nginx, signing in at a real Gitea as its OpenID provider."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser import button, confirm, go_to, lose_the_next_answer, new_page, region, serious_violations
from tests.doubles.gitea.server import PASSWORD, server
from tests.harness import Host, free_port
from tests.nginx import Nginx
from tests.repos import make_remote

pytest_plugins = ["tests.browser"]


class Site:
    """The host at its team's address, and the browsers that visit it."""

    def __init__(self, host, nginx, browser, cleanup):
        self.host = host
        self.nginx = nginx
        self.url = f"https://localhost:{nginx.port}"
        self._browser = browser
        self._cleanup = cleanup

    def invitation(self, name, role):
        return self.host.post("/api/people", {"name": name, "role": role})["url"]

    def visit(self, address):
        """A browser of its own."""
        page = self._cleanup.enter_context(new_page(self._browser, ignore_https_errors=True))
        page.goto(address)
        return page

    def sign_in(self, account, address):
        """A browser whose owner has a new account at the provider, and has come back from there."""
        fields = {"email": f"{account}@gitea.test", "password": PASSWORD, "must_change_password": False}
        server().call("POST", "/admin/users", username=account, **fields)
        page = self.visit(address)
        button(page, "Sign in with Gitea").click()
        page.locator("#user_name").fill(account)
        page.locator("#password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.locator("#authorize-app").click()
        page.wait_for_url(f"{self.url}/**")
        return page


@pytest.fixture
def site(home, tmp_path, browser):
    outer_port = free_port()
    inner_port = free_port()
    url = f"https://localhost:{outer_port}"
    registration = {"name": "brevi", "redirect_uris": [f"{url}/sign-in/callback"], "confidential_client": True}
    app = server().call("POST", "/user/applications/oauth2", **registration)
    provider = {"oidcIssuer": server().url, "oidcClientId": app["client_id"], "oidcClientSecret": app["client_secret"]}
    config = {
        "repos": {"web": {"remote": str(make_remote(tmp_path / "web.git", {"notes.txt": "one\n"})[0])}},
        "agent": {"command": "exec", "args": ["echo two >> notes.txt"], "verifyRounds": 0},
        "team": {"url": url, "port": inner_port, "tls": "off", "oidcName": "Gitea"} | provider,
    }
    with Host(home, config) as host, Nginx(tmp_path / "nginx", outer_port, inner_port) as nginx, ExitStack() as cleanup:
        yield Site(host, nginx, browser, cleanup)


def status_of(page, method, path):
    """What the host answers a script on that page, which goes round whatever the page hides."""
    return page.evaluate("async ([method, path]) => (await fetch(path, { method })).status", [method, path])


def expect_signed_out(page):
    expect(page.get_by_role("heading", name="Sign in to brevi")).to_be_visible()
    assert status_of(page, "GET", "/api/runs") == 403


def test_three_people_each_do_what_their_role_allows_and_nobody_else_gets_in(site, tmp_path):
    used_invitation = site.invitation("Ada", "admin")
    ada = site.sign_in("team-ada", used_invitation)
    go_to(ada, "Settings")
    go_to(ada, "Team")
    button(ada, "Invite").click()
    ada.get_by_role("dialog").get_by_label("Name").fill("Max")
    ada.get_by_role("dialog").get_by_label("Role").select_option("member")
    lose_the_next_answer(ada, "**/api/people")
    confirm(ada, "Make the link")
    link = ada.locator("dialog .copyable code").inner_text()
    confirm(ada, "Done")

    max_page = site.sign_in("team-max", link)
    button(max_page, "New task").click()
    max_page.get_by_role("dialog").get_by_label("Title").fill("Add a line")
    max_page.keyboard.press("Control+Enter")
    expect(max_page.get_by_text("Queued by Max.")).to_be_visible()
    run_id = site.host.finished(site.host.get("/api/runs")[0]["id"])["id"]
    expect(max_page.get_by_role("link", name="Settings")).to_have_count(0)
    assert status_of(max_page, "PUT", "/api/settings") == 403
    go_to(max_page, "Terminal")
    button(max_page, "Open terminal").click()
    expect(max_page.locator(".xterm-rows")).to_contain_text("$")
    max_page.keyboard.type("echo $((6 * 7))\n")
    expect(max_page.locator(".xterm-rows")).to_contain_text("42")
    assert "Max opened its terminal." in site.host.console(run_id)

    # The link leads on to the page that it was for.
    vic = site.sign_in("team-vic", site.invitation("Vic", "viewer").replace("/#", f"/runs/{run_id}#"))
    expect(vic.get_by_role("heading", name="Add a line")).to_be_visible()
    expect(vic.locator(".header button")).to_have_count(0)
    expect(vic.get_by_role("link", name="Terminal")).to_have_count(0)
    assert status_of(vic, "POST", f"/api/runs/{run_id}/archive") == 403
    ada.reload()
    region(ada, "Vic").get_by_label("Role").select_option("member")
    expect(button(vic, "Archive")).to_be_visible()
    assert serious_violations(ada) == []

    second_tab = max_page.context.new_page()
    second_tab.goto(f"{site.url}/account")
    expect(second_tab.get_by_text("This browser")).to_be_visible()
    assert serious_violations(second_tab) == []
    button(region(ada, "Max"), "Remove").click()
    confirm(ada, "Remove")
    expect_signed_out(max_page)
    expect_signed_out(second_tab)
    button(second_tab, "Sign in with Gitea").click()  # the provider still knows him
    expect(second_tab.get_by_text("team-max is not in this team")).to_be_visible()

    eve = site.sign_in("team-eve", site.url)
    expect(eve.get_by_text("team-eve is not in this team")).to_be_visible()
    eve.goto(used_invitation)
    button(eve, "Sign in with Gitea").click()
    expect(eve.get_by_text("This invitation has been used")).to_be_visible()
    eve.goto(f"{site.url}/sign-in/callback?code=made-up&state=wrong")
    expect(eve.get_by_text("not started in this browser")).to_be_visible()
    eve.get_by_role("link", name="Back to brevi").click()
    expect_signed_out(eve)

    # A page on another port is another origin of the same site, so the browser does send Ada's cookie along.
    elsewhere = ada.context.new_page()
    with Nginx(tmp_path / "neighbour", free_port(), urlsplit(server().url).port) as neighbour:
        elsewhere.goto(f"https://localhost:{neighbour.port}/api/v1/version")
    forged = {"method": "POST", "mode": "no-cors", "credentials": "include", "body": '{"name":"Eve","role":"admin"}'}
    elsewhere.evaluate("([url, options]) => fetch(url, options).catch(() => {})", [f"{site.url}/api/people", forged])
    assert '"POST /api/people HTTP/1.1" 403' in site.nginx.access_log.read_text()

    go_to(ada, "Audit")
    ada.get_by_label("Search the audit").fill("terminal")
    expect(ada.locator(".audit-entry").last).to_contain_text("MaxUse a terminal")
    go_to(ada, "Ada")
    button(ada, "Sign out").click()
    expect_signed_out(ada)
    assert used_invitation.partition("=")[2] not in site.nginx.access_log.read_text()
