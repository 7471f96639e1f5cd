"""Who gets into the dashboard, and the commands that let them in."""

import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser import new_page, sign_in
from tests.harness import TOKEN, Daemon, Host, eventually, free_port
from tests.logins import install

pytest_plugins = ["tests.browser"]


@pytest.fixture
def host(home):
    with Host(home, local_worker=False) as running:
        yield running


def expect_signed_out(page):
    expect(page.get_by_text("brevi open", exact=True)).to_be_visible()
    expect(page.get_by_role("navigation")).to_have_count(0)


def test_a_link_signs_in_one_browser_once_and_leaves_no_token_behind(browser, page, host):
    link = subprocess.check_output(["brevi", "open", "--print"], text=True).strip()
    assert TOKEN not in link
    page.goto(host.url)
    expect_signed_out(page)
    page.goto(link)
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()
    assert page.url == f"{host.url}/"
    assert TOKEN not in str(page.context.storage_state())
    with new_page(browser) as stranger:
        stranger.goto(link)
        expect_signed_out(stranger)

    page.reload()
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()
    (host.state / "dashboard.key").unlink()
    page.reload()
    expect_signed_out(page)
    sign_in(page, host)
    assert page.url == f"{host.url}/"


def test_the_shell_holds_no_data_and_other_sites_are_refused(host):
    shell = httpx.get(f"{host.url}/runs/anything")
    assert shell.status_code == 200
    assert shell.text == httpx.get(host.url).text
    assert {"default-src 'none'", "script-src 'self'"} <= set(shell.headers["content-security-policy"].split("; "))
    for address in ("/api/dashboard/runs", "/api/dashboard/settings-form"):
        assert httpx.get(host.url + address).status_code == 403
    assert httpx.post(f"{host.url}/sign-in/code").status_code == 403
    assert httpx.post(f"{host.url}/sign-in", json={"passId": "9999999999.a", "proof": "0" * 64}).status_code == 403
    assert httpx.get(f"{host.url}/assets/..%2Findex.html").status_code == 404

    for headers in ({"Host": f"site.example:{host.port}"}, {"Origin": "http://site.example"}, {"Origin": "null"}):
        for address in ("/", "/api/runs", "/api/v1/tasks"):
            assert host.http.get(address, headers=headers).status_code == 403, (headers, address)
    assert host.http.get("/api/runs", headers={"Origin": host.url}).status_code == 200


def test_brevi_app_starts_a_host_opens_the_browser_and_stops_the_host_again(page, home):
    assert "brevi serve" in subprocess.run(["brevi", "open"], capture_output=True, text=True).stderr
    opened = home / "opened"
    opener = install(home, "opener", f'echo "$1" > {opened}.part; mv {opened}.part {opened}') + "/opener"
    app = Daemon(home, ["brevi", "app"], {"BROWSER": opener})
    app.configure({"server": {"port": free_port()}})
    with app:
        eventually(opened.exists, describe=lambda: app.log)
        page.goto(opened.read_text())
        expect(page.get_by_role("region", name="Getting started")).to_be_visible()
    expect(page.get_by_text("The host is not answering")).to_be_visible()
    assert not (app.state / "server.json").exists()
