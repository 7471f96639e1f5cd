"""Signing in with a forge, and acting there with one's own rights. Gitea is the real one."""

import json
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.people import Person
from brevi.protocol.v1.tasks import Checkout, RunOrder
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls.defuse import BREAK
from brevi.rules.pulls.relay import relayed
from brevi.rules.pulls.remarks import asks_for_work
from brevi.services.access.callers import Caller
from brevi.services.api_wiring import ApiServices
from brevi.store.tables.runs import RUNS
from tests.doubles.gitea import GiteaSite
from tests.doubles.gitea.crowd import sql
from tests.doubles.gitea.repo import GiteaPull
from tests.doubles.gitea.server import PASSWORD
from tests.harness import eventually, files_holding
from tests.services.pulls.rig import PullRig
from tests.team import running_team

PULL = "/api/pulls/web/1"


def consent(site, url, username):
    """Log in on Gitea's own pages and agree. Returns the query with which it sends the browser back."""
    asked = dict(parse_qsl(urlsplit(url).query))
    with httpx.Client(base_url=site.server.url, verify=False, timeout=90) as browser:
        browser.post("/user/login", data={"user_name": username, "password": PASSWORD}, follow_redirects=True)
        answer = browser.get(url.removeprefix(site.url))
        if not answer.is_redirect:
            form = asked | {"granted": "true", "_csrf": browser.cookies["_csrf"]}
            answer = browser.post("/login/oauth/grant", data=form)
    return dict(parse_qsl(urlsplit(answer.headers["location"]).query))


def through_gitea(site, visitor, username, **request):
    url = visitor.start(way="gitea", **request).json()["url"]
    return visitor.get("/sign-in/callback", params=consent(site, url, username))


def offer_sign_in(site, team):
    fields = {"name": "brevi", "redirect_uris": [f"{team.url}/sign-in/callback"], "confidential_client": True}
    app = site.server.call("POST", "/user/applications/oauth2", **fields)
    client = {"signInClientId": app["client_id"], "signInClientSecret": app["client_secret"]}
    team.host.call("PUT", "/api/settings", {"patch": {"forges": {"gitea": client}}})


def test_on_gitea_each_person_has_their_own_rights_and_no_more(home):
    with GiteaSite() as site:
        repo = site.add_repo({"app.py": "one\n"})
        repo.commit({"app.py": "two\n"}, branch="change")
        pull = GiteaPull(repo, repo.call("POST", "/pulls", head="change", base="main", title="Change")["number"])
        repo.grant("visitor", "write")
        mergers = {"enable_merge_whitelist": True, "merge_whitelist_usernames": ["operator", "maintainer"]}
        repo.call("POST", "/branch_protections", rule_name="main", **mergers)
        org = repo.name.partition("/")[2]
        site.server.call("POST", "/orgs", username=org)
        platform = site.server.call(
            "POST", f"/orgs/{org}/teams", name="platform", permission="read", units=["repo.code"]
        )
        site.server.call("PUT", f"/teams/{platform['id']}/members/maintainer")
        sql("REPLACE INTO email_address (uid, email, lower_email, is_activated, is_primary) "
            "SELECT id, 'ceo@acme.test', 'ceo@acme.test', 0, 0 FROM user WHERE name = 'maintainer'")  # fmt: skip
        config = {"forges": {"gitea": site.settings}, "repos": {"web": {"remote": repo.url}}}
        with running_team(home, config, memberGroups=[f"gitea:{org}/platform"]) as team:
            host = team.host
            tokens_file = host.state / "forge-tokens.json"
            junior = team.person("member")
            assert "forges.gitea.signInClientId" in junior.get(PULL).json()["missingLink"]["advice"]
            offer_sign_in(site, team)

            # With no linked account, only words go out.
            assert junior.get(PULL).json()["missingLink"]["way"] == "gitea"
            assert "missingLink" not in host.get(PULL)
            body = {"method": "merge", "event": "APPROVE", "threadId": "1", "resolved": True}
            for action in ("merge", "review", "close", "reopen", "ready", "resolve-thread"):
                refused = junior.post(f"{PULL}/{action}", json=body)
                assert refused.status_code == 403
                assert "link it on your account's page" in refused.text
            assert junior.post(f"{PULL}/comment", json={"body": "/merge"}).is_success
            assert pull.comments[0].user["login"] == "operator"
            assert pull.comments[0].body.startswith(f"**{junior.name}** wrote in brevi:\n\n> {BREAK}/")

            # A group lets one person in. The other links an account that may write, but not merge.
            assert through_gitea(site, team.visitor(), "visitor").status_code == 403
            assert not tokens_file.exists()
            senior = team.visitor()
            assert through_gitea(site, senior, "maintainer").status_code == 303
            [login] = senior.get("/api/me").json()["person"]["logins"]
            assert {f"gitea:{org}", f"gitea:{org}/platform"} <= set(login["groups"])
            assert [login["email"], *login["otherEmails"]] == ["maintainer@gitea.test"]
            assert through_gitea(site, junior, "visitor", purpose="link").status_code == 303
            assert "missingLink" not in junior.get(PULL).json()
            eventually(lambda: pull.fields["mergeable"])
            assert "not allowed to merge" in junior.post(f"{PULL}/merge", json=body).text
            assert junior.post(f"{PULL}/review", json={"event": "APPROVE", "body": "Good"}).is_success
            assert junior.post(f"{PULL}/comment", json={"body": "/mine"}).is_success
            assert pull.reviews[0].user["login"] == "visitor"
            assert (pull.comments[1].user["login"], pull.comments[1].body) == ("visitor", "/mine")

            # An admin cannot borrow those rights, by a token in their name or by inviting them anew.
            minted = host.post("/api/v1/tokens", {"name": "borrowed", "user": "maintainer"})
            assert "no token may use" in team.holder(minted["token"]).post(f"{PULL}/merge", json=body).text
            invitation = host.post(f"/api/people/{junior.name}/invite")["url"].partition("#invitation=")[2]
            impostor = team.visitor()
            assert impostor.sign_in("impostor", invitation=invitation).status_code == 303
            assert impostor.post(f"{PULL}/close").status_code == 403
            assert (pull.fields["state"], pull.fields["merged"]) == ("open", False)

            # A token outlasts a restart, and is renewed once it has expired.
            host.stop()
            [stored] = json.loads(tokens_file.read_text())
            tokens_file.write_text(json.dumps([stored | {"expiresAt": "2020-01-01T00:00:00Z", "accessToken": "old"}]))
            host.start()
            assert senior.post(f"{PULL}/merge", json=body).is_success
            assert pull.fields["merged_by"]["login"] == "maintainer"
            assert not [each for each in site.requests if each.headers.get("authorization") == "token old"]
            [renewed] = json.loads(tokens_file.read_text())
            for secret in (renewed["accessToken"], renewed["refreshToken"]):
                assert files_holding(home, secret) == [tokens_file]
                assert secret not in host.log + str(host.get("/api/people")) + str(host.get("/api/audit"))

            # It goes to no other address, and one that Gitea has revoked leaves brevi's own account alone.
            with GiteaSite() as other:
                moved = {
                    "forges": {"gitea": {"url": other.url}},
                    "repos": {"web": {"remote": f"{other.url}/{repo.name}"}},
                }
                host.call("PUT", "/api/settings", {"patch": moved})
                assert senior.post(f"{PULL}/close").status_code == 403
                assert not other.requests
            host.call(
                "PUT", "/api/settings", {"patch": {"forges": {"gitea": {"url": site.url}}, "repos": config["repos"]}}
            )
            sql("DELETE FROM oauth2_grant")
            assert "link your account again" in senior.post(f"{PULL}/comment", json={"body": "Hello"}).text
            assert senior.get(PULL).json()["missingLink"]["way"] == "gitea"
            assert through_gitea(site, senior, "maintainer", purpose="link").status_code == 303
            assert len(json.loads(tokens_file.read_text())) == 1
            host.call("DELETE", "/api/people/maintainer")
            assert json.loads(tokens_file.read_text()) == []


async def test_brevi_passes_on_no_words_to_a_run_in_the_operators_checkout(home, github, autojump_clock):
    rig = PullRig(home, github.add_repo("acme/web", {"app.py": "one\n"}))
    async with rig.running():
        run_id, _ = await rig.open_pull()
        services = rig.services
        rights = ApiServices(services).forge_rights
        member = Caller(person=Person(id="usr_1", name="Ana", role="member", created_at=rig.calendar.stamp()))
        address = services.accounts.forges.pull_at(rig.run(run_id).pr_url)
        with rights.speaking(member, address, "Rename it") as (_, text):
            assert text.endswith("> Rename it")

        checkout = Checkout(path="/home/operator/web", commit="a" * 40)
        state = rig.state(run_id)
        in_checkout = RunState(state.run, state.notes.replace(order=RunOrder(checkout=checkout)))
        services.store.put(RUNS, run_id, in_checkout)
        with (
            pytest.raises(ForbiddenError, match="checkout of their own"),
            rights.speaking(member, address, "Rename it"),
        ):
            pass


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("/merge", "/merge"),
        ("Fine.\r/approve\n  /label ~x", "/approve"),
        ("Please /deploy it", "/deploy"),
        ("`@dependabot merge`", "@dependabot"),
        ("```\n@bors r+\n```", "@bors"),
        ("Fine.\nbors r+", "\nbors"),
        ("Fine.\u2028atlantis apply", "\u2028atlantis"),
        ("!build", "!build"),
        ("<!-- brevi:round-1 -->", "\n<!--"),
    ],
)
def test_words_that_brevi_passes_on_give_no_order(text, order):
    assert order not in relayed("Ana", text)


def test_words_that_brevi_passes_on_keep_their_links_and_their_meaning():
    assert "https://acme.test/a/b.py and src/app.py" in relayed("Ana", "See https://acme.test/a/b.py and src/app.py")
    assert "@bors" not in relayed("Ana @bors", "Hello")
    assert asks_for_work(relayed("Ana", "Rename this."))
    assert not asks_for_work(relayed("Ana", "Thanks!"))
