"""Whom the audit and a run's history name, and who has a say in the operator's own runs."""

import pytest
import trio

from brevi.api.management.app import management_app
from brevi.protocol.actors import Actor
from brevi.protocol.v1.tasks import Checkout, NewTask, RunOrder
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Ticket
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunNotes
from brevi.services.access.callers import Caller
from brevi.services.api_wiring import ApiServices
from brevi.services.tickets.intake import tracker_actor
from tests.services.pulls.rig import BURST, PullRig
from tests.services.rig import Rig, settle

TEAM = {"url": "https://brevi.test"}


async def post_as(rig, role, path, body=None):
    """The answer to a request of a new person, called Ada."""
    person = rig.services.people.add("Ada", role).person
    state = {"caller": Caller(person=person, session_id="ses_1"), "is_team": True}
    client = management_app(ApiServices(rig.services), is_team=True).test_client()
    return await client.post(path, json=body or {}, scope_base={"state": state})


async def test_a_member_cannot_queue_a_task_again_in_the_operators_checkout(home, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        order = RunOrder(checkout=Checkout(path="/home/operator/web", commit="a" * 40, branch="main"))
        state = rig.services.tasks.create_and_queue(NewTask(title="Mine", repo="web"), order)
        rig.cancel(state.id)
        answer = await post_as(rig, "member", f"/api/tickets/{state.run.ticket.id}/run")
        assert answer.status_code == 403
        assert not rig.services.runs.unfinished


@pytest.mark.parametrize("path", ["/api/checks", "/api/dashboard/sample"])
async def test_what_an_admin_starts_on_the_hosts_behalf_has_their_name(home, path):
    async with Rig(home, team=TEAM).running() as rig:
        local = rig.services.roster.enrol_local("here", "http://host")
        credential = {"kind": "credential", "workerId": local.worker_id, "secret": local.credential}
        await rig.worker(credential, features=("proof", "errands"))
        answer = await post_as(rig, "admin", path, {"repo": "web"})
        assert answer.status_code == 200, await answer.get_data()
        await rig.services.store.caught_up()
        history = rig.console((await answer.get_json())["id"])
    assert '"name":"Ada"' in history
    assert "the operator" not in history


async def test_what_people_do_on_a_forge_is_in_the_audit_under_names_that_are_no_persons(
    tmp_path, github, autojump_clock
):
    rig = PullRig(tmp_path, github.add_repo("acme/web", {"app.py": "one\n"}))
    async with rig.running():
        audit = ApiServices(rig.services).audit
        _, pull = await rig.open_pull()
        pull.merge(by="maintainer")
        await trio.sleep(BURST)
        labeller = Owner(name="Ada", tracker="GitHub", issuer="https://api.github.test", subject="7")
        ticket = Ticket(id="7", identifier="web#7", title="Fix", source="github", repo="web", updated_at="")
        runs = rig.services.runs
        run_id = runs.create(ticket.replace(owner=labeller), RunNotes(), tracker_actor("github")).id
        runs.apply(run_id, events.Steer("Mind the cache."), Actor(kind="tracker", name="Max"))
        runs.apply(run_id, events.Cancel("Its ticket was closed."), tracker_actor("github"))
        await settle()
        entries = (await audit.page(before=None, word="", limit=10)).entries
    assert [(each.by.name, each.action, each.subject) for each in reversed(entries)] == [
        ("maintainer (forge)", "merge a pull request", pull.url),
        ("Ada (GitHub)", "queue a ticket", run_id),
        ("Max (github)", "steer a run", run_id),
        ("the tracker github", "cancel a run", run_id),
    ]
