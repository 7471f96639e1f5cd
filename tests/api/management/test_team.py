"""Signing in, and what a change of role, a removal and the audit do, through a real host."""

import base64
import json
from contextlib import suppress

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from brevi.cli.commands.doctor.team import examine_team
from brevi.protocol.settings.config import TeamConfig
from tests.cli.shell import Shell
from tests.doubles.oidc import CLIENT_SECRET
from tests.harness import files_holding, free_port
from tests.team import running_team


def unsigned(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims))
    return b".".join([*parts, b""]).decode()


def test_an_invitation_works_once_and_the_account_signs_in_ever_after(team):
    code = team.invite("Ada Lovelace", "member")
    ada = team.visitor()
    arrival = ada.sign_in("ada", invitation=code)
    assert ada.get("/api/me").json()["person"]["name"] == "Ada Lovelace"
    cookie = next(each for each in arrival.headers.get_list("Set-Cookie") if "session" in each)
    assert all(part in cookie for part in ("__Host-", "Secure", "HttpOnly", "SameSite=Lax"))
    assert "has been used" in team.visitor().sign_in("eve", invitation=code).text
    again = team.visitor()
    again.sign_in("ada")
    assert again.role() == "member"
    assert not files_holding(team.host.home, code)
    assert not files_holding(team.host.home, ada.jar["__Host-brevi-session"])


def test_of_two_who_set_out_with_one_invitation_only_the_first_gets_in(team):
    code = team.invite("raced", "admin")
    visitors = {name: team.visitor() for name in ("first", "second")}
    urls = {name: visitor.start(invitation=code).json()["url"] for name, visitor in visitors.items()}
    for name, visitor in visitors.items():
        visitor.get("/sign-in/callback", params=team.provider.approve(urls[name], name))
    assert [visitor.role() for visitor in visitors.values()] == ["admin", None]


def test_an_uninvited_account_gets_nothing_and_is_in_the_audit(team):
    stranger = team.visitor()
    answer = stranger.sign_in("<b>mallory", groups=["designers"])
    assert (answer.status_code, stranger.role()) == (403, None)
    assert "&lt;b&gt;mallory is not in this team" in answer.text
    [entry] = team.host.get("/api/audit?q=mallory")["entries"]
    assert entry["by"]["kind"] == "stranger"
    assert "not in this team" in entry["refusal"]


def test_a_group_gives_a_role_until_the_person_leaves_it_or_is_removed(team):
    grace = team.visitor()
    grace.sign_in("grace", groups=["developers", "ops"])
    assert grace.role() == "admin"
    team.visitor().sign_in("grace", groups=["developers"])
    assert grace.role() == "member"
    team.visitor().sign_in("grace")
    assert grace.role() is None
    grace.sign_in("grace", groups=["ops"])
    team.host.call("DELETE", "/api/people/grace")
    assert grace.sign_in("grace", groups=["ops"]).status_code == 403
    grace.sign_in("grace", invitation=team.invite("grace", "viewer"), groups=["ops"])
    assert grace.role() == "viewer"


def test_a_chosen_username_cannot_pass_for_someone_else(team):
    team.invite("linus", "viewer")
    names = []
    for username in ("Linus", "the operator"):
        visitor = team.visitor()
        visitor.sign_in(username, groups=["developers"])
        names.append(visitor.get("/api/me").json()["person"]["name"])
    assert names == ["Linus-2", "the operator-2"]


@pytest.mark.parametrize(
    "spoiling",
    [
        {"claims": {"iss": "https://elsewhere.test"}},
        {"claims": {"aud": "another-app"}},
        {"claims": {"aud": "another-app", "azp": "brevi"}},
        {"claims": {"nonce": "of-another-sign-in"}},
        {"claims": {"exp": 1_000_000_000}},
        {"sign": unsigned},
        {"sign": lambda claims: None},
        {"sign": lambda claims: jwt.encode({"alg": "ES256"}, claims, ECKey.generate_key("P-256"))},
        {"sign": lambda claims: jwt.encode({"alg": "HS256"}, claims, OctKey.import_key(CLIENT_SECRET * 3))},
    ],
)
def test_an_id_token_that_is_not_the_providers_for_this_sign_in_is_refused(team, spoiling):
    visitor = team.visitor()
    assert visitor.sign_in("forger", groups=["ops"], **spoiling).status_code == 403
    assert visitor.role() is None


def test_an_answer_counts_only_in_the_browser_that_asked_and_only_once(team):
    visitor = team.visitor()
    query = team.provider.approve(visitor.start().json()["url"], "once", groups=["ops"])
    other = team.visitor()
    assert other.get("/sign-in/callback", params=query).status_code == 403
    other.start()
    assert other.get("/sign-in/callback", params=query).status_code == 403
    assert visitor.get("/sign-in/callback", params=query | {"state": "wröng"}).status_code == 403
    other.headers["Cookie"] = visitor.headers["Cookie"]
    assert visitor.get("/sign-in/callback", params=query).status_code == 303
    assert other.get("/sign-in/callback", params=query).status_code == 403


@pytest.mark.parametrize(
    ("asked", "reached"), [("/runs/1?tab=proof", "/runs/1?tab=proof"), ("//evil.test", "/"), ("/\\evil.test", "/")]
)
def test_a_sign_in_leads_back_only_to_a_page_of_brevis(team, asked, reached):
    visitor = team.visitor()
    query = team.provider.approve(visitor.start(next=asked).json()["url"], "roamer", groups=["developers"])
    assert visitor.get("/sign-in/callback", params=query).headers["Location"] == reached


@pytest.mark.parametrize("change", ["role", "removal", "sign-out"])
def test_a_loss_of_rights_reaches_open_sockets_and_streams(team, change):
    person = team.person("admin")
    bystander = team.person("viewer")
    sockets = [person.socket(), person.socket()]
    for socket in sockets:
        socket.until("hello")
    with person.stream("GET", "/api/v1/events/stream") as stream:
        if change == "role":
            team.host.call("PUT", f"/api/people/{person.name}/role", {"role": "viewer"})
        elif change == "removal":
            team.host.call("DELETE", f"/api/people/{person.name}")
        else:
            team.host.call("DELETE", f"/api/sessions/{person.get('/api/sessions').json()['current']}")
        for socket in sockets:
            socket.rest()  # returns once the host has hung up
            socket.close()
        with suppress(httpx.TransportError):
            stream.read()
    assert person.role() == ("viewer" if change == "role" else None)
    assert bystander.role() == "viewer"


def test_a_person_ends_their_own_sessions_and_nobody_elses(team):
    one = team.person("member")
    two = team.person("member")
    own = one.get("/api/sessions").json()
    assert [session["id"] for session in own["sessions"]] == [own["current"]]
    assert two.delete(f"/api/sessions/{own['current']}").status_code == 404
    assert one.delete(f"/api/sessions/{own['current']}").status_code == 200
    assert [one.role(), two.role()] == [None, "member"]


def test_a_token_never_exceeds_its_persons_role_and_ends_with_them(team):
    person = team.person("member")

    def issue(**fields):
        return person.post("/api/v1/tokens", json={"name": "laptop"} | fields)

    assert issue(scopes=["webhooks:write"]).status_code == 403
    assert issue(user=team.person("viewer").name).status_code == 403
    whole = team.holder(issue().json()["token"])
    narrow = team.holder(issue(scopes=["tasks:write"]).json()["token"])
    assert {token["user"] for token in person.get("/api/v1/tokens").json()["items"]} == {person.name}

    def files_a_task(holder, key):
        return holder.post("/api/v1/tasks", json={"title": "x"}, headers={"Idempotency-Key": key}).status_code

    assert [files_a_task(whole, "a"), files_a_task(narrow, "a")] == [201, 201]
    assert [whole.get("/api/runs").status_code, narrow.get("/api/runs").status_code] == [200, 403]
    assert whole.get("/api/people").status_code == 403
    team.host.call("PUT", f"/api/people/{person.name}/role", {"role": "viewer"})
    assert [files_a_task(whole, "b"), files_a_task(narrow, "b")] == [403, 403]
    team.host.call("DELETE", f"/api/people/{person.name}")
    assert [files_a_task(whole, "c"), files_a_task(narrow, "c")] == [401, 401]
    assert person.name not in team.host.http.get("/api/v1/tokens").text


def test_who_did_it_is_in_the_runs_history_and_in_the_audit(team):
    member = team.person("member")
    viewer = team.person("viewer")
    admin = team.person("admin")
    task = member.post("/api/v1/tasks", json={"title": "Audited"}).json()
    run_id = task["run_id"]
    viewer.post(f"/api/runs/{run_id}/cancel")
    member.post(f"/api/runs/{run_id}/cancel")
    admin.put("/api/settings", json={"patch": {"repos": {"web": {"setupSecrets": {"hunter2": "hunter2"}}}}})
    statuses = [(each["status"], each["by"]["name"]) for each in team.host.events(run_id) if each["type"] == "status"]
    assert statuses == [("queued", member.name), ("cancelled", member.name)]
    entries = admin.get("/api/audit?limit=4").json()["entries"]
    assert [(each["by"]["name"], each["action"], each["subject"], "refusal" in each) for each in entries] == [
        (admin.name, "change settings", "repos.web.setupSecrets", False),
        (member.name, "cancel a run", run_id, False),
        (viewer.name, "cancel a run", run_id, True),
        (member.name, "add a task", task["id"], False),
    ]


def test_the_audit_says_in_whose_name_a_token_was_made(team):
    admin = team.person("admin")
    member = team.person("member")
    token = admin.post("/api/v1/tokens", json={"name": "laptop", "user": member.name}).json()
    [entry] = admin.get("/api/audit?limit=1").json()["entries"]
    assert (entry["by"]["name"], entry["subject"]) == (admin.name, f"{token['id']} (laptop) of {member.name}")


def test_a_new_invitation_ends_the_sessions_of_whoever_had_the_name(team):
    former = team.person("member")
    code = team.host.post(f"/api/people/{former.name}/invite")["url"].partition("#invitation=")[2]
    successor = team.visitor()
    successor.sign_in("successor", invitation=code)
    assert (former.role(), successor.role()) == (None, "member")


def test_linear_is_not_sent_back_to_the_loopback_of_an_admin_who_is_elsewhere(team):
    team.host.call("PUT", "/api/settings", {"patch": {"connect": {"linearClientId": "ours"}}})
    step = team.person("admin").post("/api/connect/linear", json={"environment": {}}).json()
    assert step["status"] == "manual"
    assert "personal API key" in step["reason"]
    assert team.host.post("/api/connect/linear", {"environment": {}})["status"] == "redirect"


def test_the_command_line_manages_a_team_that_outlasts_a_restart_from_another_machine(home, tmp_path):
    with running_team(home) as team, Shell(home) as local, Shell(tmp_path) as remote:
        invitation = local.json("user", "add", "Ada", "--role", "admin")
        ada = team.visitor()
        ada.sign_in("ada", invitation=invitation["url"].partition("=")[2])
        secret = local("token", "create", "--user", "ada").stdout.strip()
        team.host.stop()
        team.host.start()
        assert ada.role() == "admin"
        remote.env |= {"BREVI_REMOTE": team.url, "BREVI_REMOTE_TOKEN": secret}
        remote("task", "add", "From afar")
        assert "From afar" in remote("runs").stdout
        assert "ada at oidc" in remote("user", "list").stdout
        assert "Ended 1 session" in remote("user", "sign-out", "ada").stdout
        assert [each["action"] for each in remote.json("audit", "Ada (token")] == [
            "end a session",
            "add a task",
        ]
        assert "unset BREVI_REMOTE" in remote("backup", "x", code=2).stderr
        remote("user", "role", "ada", "viewer")
        assert "Only an admin may" in remote("audit", code=1).stderr
        assert not (tmp_path / ".brevi").exists()


def test_doctor_tries_the_address_and_the_provider(team):
    def findings(**changed):
        team.host.call("PUT", "/api/settings", {"patch": {"team": team.provider.settings | changed}})
        return examine_team(TeamConfig(url=team.url))

    assert "see team.oidcIssuer" in findings(oidcIssuer=f"{team.provider.url}/keys?")[0][2]
    assert "no way to sign in" in findings(oidcIssuer="")[0][2]
    assert findings() == [("team", "ok", f"people can sign in at {team.url}")]
    assert "does not lead to this host" in examine_team(TeamConfig(url=f"http://127.0.0.1:{free_port()}"))[0][2]
