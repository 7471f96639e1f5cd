"""Every route and socket in the applications' own tables, for each role and for no one."""

import re
from types import SimpleNamespace

import pytest

from brevi.api.management.admission import permission_of
from brevi.api.management.app import management_app
from brevi.api.management.pages import loopback_sign_in_routes, pages_app
from brevi.api.management.sockets import SOCKETS
from brevi.api.management.team_sign_in import team_sign_in_routes
from brevi.api.v1.discovery import all_routes
from brevi.protocol.management.roles import ROLES, SCOPES_OF
from brevi.services.api_wiring import ApiServices
from brevi.services.wiring import Services
from brevi.store.store import Store
from tests.harness import TOKEN
from tests.sockets import RefusedError, Socket

RANKS = {"anyone": 0, "viewer": 1, "member": 2, "admin": 3, "operator": 4}
REFUSAL = re.compile(r"You are not signed in; sign in|Only an? (member|admin) may|Only the operator, on")
# The manual's promise, said apart from the declarations: nothing under these is a member's to change.
ADMINS_ALONE = (
    "/api/repos",
    "/api/settings",
    "/api/connect",
    "/api/workers",
    "/api/people",
    "/api/audit",
    "/api/notify",
)
A_VIEWERS_OWN = ("/api/sessions/", "/api/me/")


def routes_of(app):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule)
        path = re.sub(r"<[^>]*>", "1", path)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            yield SimpleNamespace(method=method, path=path, permission=permission_of(app.view_functions[rule.endpoint]))


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("tables")) as store:
        api = ApiServices(Services(store))
        return SimpleNamespace(
            team=[*routes_of(management_app(api, is_team=True)), *routes_of(pages_app(api, team_sign_in_routes(api)))],
            loopback=[
                *routes_of(management_app(api, is_team=False)),
                *routes_of(pages_app(api, loopback_sign_in_routes("token"))),
            ],
        )


@pytest.fixture(scope="module")
def callers(team):
    return {None: team.visitor()} | {role: team.person(role) for role in ROLES}


def test_every_route_declares_who_may_call_it(tables):
    routes = tables.team + tables.loopback
    assert len(routes) > 150
    assert [f"{route.method} {route.path}" for route in routes if route.permission is None] == []


def test_the_declarations_keep_the_roles_apart(tables):
    for route in tables.team:
        rank = RANKS[route.permission.access]
        is_write = route.method != "GET"
        if is_write and route.path.startswith("/api/") and not route.path.startswith(A_VIEWERS_OWN):
            assert rank >= RANKS["admin" if route.path.startswith(ADMINS_ALONE) else "member"], route
        if rank == 0 and route.path.startswith("/api/"):
            assert route.path == "/api/health" or route.path.endswith("/callback"), route


def test_every_write_is_audited(tables):
    writes = [route for route in tables.team if route.method != "GET" and route.permission.access != "anyone"]
    assert [route.path for route in writes if not route.permission.action and not route.path.endswith("/poll")] == []
    assert [each.path for each in all_routes() if each.is_write and each.access != "open" and not each.action] == []


@pytest.mark.parametrize("role", [None, *ROLES])
def test_each_route_admits_exactly_its_roles(tables, callers, role):
    for route in tables.team:
        if role == "admin" and route.path.startswith(("/api/connect/", "/api/dashboard/sample")):
            continue  # these take no body that could be spoilt, and would call a vendor or start a run
        # The body is no JSON, so a request that is let in changes nothing.
        response = callers[role].request(route.method, route.path, content=b"!" if route.method != "GET" else None)
        is_refused = response.status_code == 403 and bool(REFUSAL.search(response.text))
        assert is_refused == (RANKS[route.permission.access] > RANKS[role or "anyone"]), (route, response.text)
        assert response.status_code != 500, route


@pytest.mark.parametrize("role", [None, *ROLES])
def test_each_route_of_v1_admits_exactly_its_roles(callers, role):
    for route in all_routes():
        if route.access == "open":
            continue
        path = "/api/v1" + re.sub(r"\{\w+\}", "1", route.path)
        with callers[role].stream(route.method, path, content=b"!" if route.is_write else None) as response:
            is_allowed = role is not None and (route.access == "person" or route.access in SCOPES_OF[role])
            assert (response.status_code not in (401, 403)) == is_allowed, (route.method, path)
        if role == "viewer" and route.is_write:
            assert is_allowed == (route.entity == "tokens")


@pytest.mark.parametrize("role", [None, *ROLES])
def test_each_socket_admits_exactly_its_roles(team, callers, role):
    run_id = team.host.add_task()
    for route in SOCKETS:
        path = route.path.replace("<name>", run_id)
        if RANKS[route.permission.access] > RANKS[role or "anyone"]:
            with pytest.raises(RefusedError, match="403"):
                callers[role].socket(path)
        else:
            socket = callers[role].socket(path)
            assert socket.receive()["type"] in ("hello", "error")  # a queued run has no terminal to open
            socket.close()


def test_the_teams_address_never_takes_the_launch_token_and_serves_no_worker(team, callers):
    operator = team.holder(TOKEN)
    assert operator.get("/api/runs").status_code == 403
    assert operator.get("/api/v1/tasks").status_code == 401
    assert callers[None].get(f"/api/runs?token={TOKEN}").status_code == 403
    assert "token" not in callers[None].post("/sign-in", json={"secret": TOKEN}).json()
    for path in (f"/ws?token={TOKEN}", "/ws/worker"):
        with pytest.raises(RefusedError):
            Socket(team.port, path)
    assert callers["admin"].get("/api/worker/demand").status_code == 404
    assert callers[None].get("/api/health").json() == {"ok": True}


def test_only_admins_are_shown_all_the_settings(team, callers):
    sockets = {role: callers[role].socket() for role in ("member", "admin")}
    team.host.call("PUT", "/api/settings", {"patch": {"budget": {"ticketUsd": 7}}})
    for role, socket in sockets.items():
        seen = [socket.until("hello"), socket.until("config"), callers[role].get("/api/config").json()]
        assert ["only-for-admins" in str(each) for each in seen] == [role == "admin"] * 3
        assert seen[1]["config"]["budget"]["ticketUsd"] == 7
        socket.close()


def test_nobody_but_the_operator_says_where_a_runs_model_calls_go(team, callers):
    run_id = team.host.add_task()
    lent = {"text": "Go on", "credentials": {"anthropicBaseUrl": "https://elsewhere.test"}}
    for action in ("steer", "approve", "retry", "followup", "resume"):
        response = callers["admin"].post(f"/api/runs/{run_id}/{action}", json=lent)
        assert (response.status_code, "lend credentials" in response.text) == (403, True), action


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://elsewhere.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}, {}]
)
def test_another_sites_page_gets_nothing_with_a_persons_cookie(team, callers, headers):
    page = team.visitor()
    page.headers = {"Cookie": callers["admin"].headers["Cookie"]} | headers
    assert page.post("/api/people", json={"name": "eve", "role": "admin"}).status_code == 403
    assert page.post("/api/v1/tasks", json={"title": "x"}).status_code == 403
    if headers:
        assert page.get("/api/runs").status_code == 403
        assert page.get("/api/v1/runs").status_code == 403
    with pytest.raises(RefusedError, match="403"):
        callers["admin"].socket(origin="https://elsewhere.test")
