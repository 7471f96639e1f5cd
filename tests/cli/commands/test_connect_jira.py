"""Connecting Jira from the command line, and what is said of it afterwards."""

import subprocess
import sys

from brevi.cli.commands.doctor.services import examine_services
from brevi.protocol.settings.config import Config, JiraConfig
from tests.doubles.jira import JiraDouble
from tests.harness import Host


def test_the_site_comes_before_the_token_which_then_goes_nowhere_else(brevi, home):
    with (
        JiraDouble() as jira,
        JiraDouble() as other,
        Host(home, {"jira": {"gatewayUrl": jira.url}}, local_worker=False) as host,
    ):
        paste = ["connect", "jira", "--key"]
        assert "Jira needs --url" in brevi(*paste, stdin=jira.token, code=2).stderr
        where = ["--url", f"{jira.url}/", "--email", jira.email]
        assert (
            "no project with the key SHIP"
            in brevi(*paste, *where, "--project", "ship", stdin=jira.token, code=1).stderr
        )
        assert "Connected as Ada" in brevi(*paste, "--project", "shop", stdin=jira.token).stdout
        assert host.get("/api/config")["jira"]["site"] == jira.url
        assert [project["key"] for project in host.get("/api/jira/projects")] == ["SHOP"]

        host.call("PUT", "/api/settings", {"patch": {"jira": {"site": other.url}}})
        assert "The saved token is for" in brevi("status").stdout
        assert host.http.get("/api/jira/projects").status_code == 400
        assert other.requests == []


async def test_doctor_tries_the_token_and_each_project(home):
    async def examine(**changes):
        return await examine_services(home, Config.model_validate({"jira": jira.settings | changes}))

    with JiraDouble() as jira:
        assert await examine(apiToken="") == []
        assert await examine() == [("jira", "ok", f"Ada sees SHOP on {jira.url}")]
        [(_, status, detail)] = await examine(projects=["SHOP", "OPS"])
        assert status == "note"
        assert "no project with the key OPS" in detail


def test_any_address_copied_from_jira_names_its_site():
    copied = ["acme.atlassian.net", " https://Acme.atlassian.net/jira/software/projects/SHOP/boards/1?x=1 "]
    assert {JiraConfig(site=each).site for each in copied} == {"https://acme.atlassian.net"}


def test_the_host_loads_no_more_of_jira_than_its_connector():
    program = "import sys, brevi.services.wiring; print(*(name for name in sys.modules if '.jira.' in name))"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["brevi.integrations.jira.connector"]
