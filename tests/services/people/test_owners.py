"""Whose a ticket is: under whom its spending is shown, and whether a personal subscription serves it."""

import json
import sqlite3
from contextlib import closing

import pytest
import trio

from brevi.integrations.discovery import Found
from brevi.protocol.management.people import Login
from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.v1.tasks import NewTask
from brevi.protocol.work.owners import Owner
from brevi.services.people.directory import actor_of
from brevi.store.schema import migrate
from tests.doubles.github import views
from tests.doubles.github.model import VIEWER
from tests.doubles.jira import JiraDouble
from tests.doubles.jira.model import COLLEAGUE
from tests.doubles.linear import LinearDouble
from tests.services.fleet.test_terminals import say, view
from tests.services.rig import HOUR, Rig, settle
from tests.services.tickets.test_holds import POLL, TrackerRig

TEAM = {"url": "https://brevi.test"}
CLAUDE = {"claudeCodeOauthToken": "sk-ant-oat01-personal", "claudeSubscription": "chosen"}
CHATGPT = {"codexAuthJson": json.dumps({"tokens": {"access_token": "personal"}})}
GROK = {"grokAuthJson": json.dumps({"https://auth.x.ai::1": {"key": "personal"}})}


def join(rig, name, **account):
    person = rig.services.people.add(name, "member").person
    fields = {"way": "oidc", "issuer": "https://id.test", "subject": name, "username": name} | account
    return rig.services.people.link(person, Login(**fields, seen_at=rig.calendar.stamp()))


async def task_of(rig, person, **fields):
    run_id = rig.services.tasks.create(NewTask(title="Do it", **fields), actor_of(person)).run_id
    await settle()
    return run_id


def cost(usd):
    return {"label": "a", "provider": "claude", "model": "sonnet", "costUsd": usd, "inputTokens": 10}


async def finish(rig, worker, run_id, usd=1):
    sandbox = {"retainedUntil": rig.calendar.stamp(HOUR)}
    await worker.complete(run_id, agentSessionId="talk", sandbox=sandbox, costs=[cost(usd)])


async def spending(rig):
    [day] = [day for machine in (await rig.services.ledger.report(7)).machines for day in machine.days]
    assert sum(each.cost_usd for each in day.people) == day.cost_usd
    assert sum(each.input_tokens for each in day.people) == day.input_tokens
    return {each.person: each.cost_usd for each in day.people}


def has_subscription(frame):
    return "personal" in json.dumps(frame["config"]["agent"])


async def test_what_was_spent_before_there_were_owners_is_the_operators(home, autojump_clock):
    rig = Rig(home, team=TEAM)
    with closing(sqlite3.connect(home / "brevi.db", isolation_level=None)) as database:
        migrate(database, home, target=3)
        row = (str(rig.calendar.today()), "w", "web", "claude", "sonnet", 5, 0, 0, 0, 8)
        database.execute("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
    async with rig.running():
        assert await spending(rig) == {"the operator": 8}


async def test_spending_is_the_filers_or_the_terminals_users(home, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        ana = join(rig, "Ana")
        bo = join(rig, "Bo")
        worker = await rig.worker()
        await finish(rig, worker, await rig.task(), 1)
        run_id = await task_of(rig, ana)
        await finish(rig, worker, run_id, 2)
        await view(rig, run_id, Owner(person_id=bo.id))
        await say(worker, "attach-cost", entry=cost(0.5), spentUsd=0.5)
        rig.services.people.remove("Bo")
        assert await spending(rig) == {"the operator": 1, "Ana": 2, "Bo (removed)": 0.5}


async def test_a_trackers_ticket_is_matched_by_linked_account_or_by_an_email_that_one_person_has(
    home, github, autojump_clock
):
    repo = github.add_repo("acme/web")
    repo.add_issue("labelled", labelled_by="maintainer")
    repo.add_issue("own", labelled_by=VIEWER)
    with JiraDouble() as jira, LinearDouble() as linear:
        linear.add_issue("assigned", labels=["brevi", "web"], assignee="Ana Lima")
        jira.add_issue("on Jira", labels=["brevi", "web"], assignee=COLLEAGUE)
        trackers = {"linear": linear.settings | {"anyMember": True}, "jira": jira.settings | {"anyMember": True}}
        repos = {"web": {"remote": "acme/web", "issues": True}}
        rig = TrackerRig(home, jira, linear, github, **trackers, github=github.settings, repos=repos, team=TEAM)

        def owners():
            tickets = [state.run.ticket for state in rig.services.runs.unfinished.values()]
            return {ticket.title: rig.services.owners.spender(ticket.owner).name for ticket in tickets}

        async with rig.polling(2):
            unmatched = owners()
            assert unmatched.pop("on Jira").endswith(" (Jira)")
            assert unmatched == {
                "labelled": "maintainer (GitHub)",
                "own": "the operator",
                "assigned": "Ana Lima (Linear)",
            }
            subject = str(views.user("maintainer")["id"])
            join(rig, "Namesake", subject=subject, username="maintainer")
            join(rig, "Max", issuer=github.settings["apiUrl"], subject=subject)
            join(rig, "Ana", other_emails=["Ana.Lima@acme.test"])
            assert owners().items() >= {"labelled": "Max", "assigned": "Ana"}.items()
            join(rig, "Double", email="ana.lima@acme.test")
            assert owners()["assigned"] == "Ana Lima (Linear)"


async def test_a_linear_for_any_member_is_shared_and_a_queued_ticket_follows_its_assignee(home, autojump_clock):
    with LinearDouble() as linear:
        issue = linear.add_issue("Theirs", labels=["brevi", "web"], assignee="Bo")
        rig = TrackerRig(home, linear, linear=linear.settings | {"anyMember": True}, agent=CLAUDE)
        async with rig.polling(1):
            worker = await rig.worker(slots=2)
            [run_id] = rig.services.runs.unfinished
            assert "serves only the operator, and this is for Bo (Linear)" in rig.run(run_id).queue_reason
            issue.assignee = "Cy"
            issue.updated_at = "2099-01-01T00:00:00.000Z"
            await trio.sleep(2 * POLL)
            assert "this is for Cy (Linear)" in rig.run(run_id).queue_reason
            linear.add_issue("Mine", labels=["brevi", "web"])
            await trio.sleep(2 * POLL)
            [dispatch] = worker.dispatches.values()
            assert dispatch["run"]["ticket"]["title"] == "Mine"
            assert has_subscription(dispatch)


@pytest.mark.parametrize(
    ("command", "connector", "login", "key", "setting"),
    [
        ("claude", "anthropic", CLAUDE, "anthropicApiKey", "claudeOwner"),
        ("codex", "codex", CHATGPT, "codexApiKey", "chatgptOwner"),
        ("grok", "grok", GROK, "xaiApiKey", "grokOwner"),
    ],
)
async def test_a_subscription_serves_its_owner_and_others_wait_for_a_key(
    home, autojump_clock, command, connector, login, key, setting
):
    async with Rig(home, team=TEAM | {setting: "ana"}, agent=login | {"command": command}).running() as rig:
        worker = await rig.worker(slots=4, agents=[command])
        others = [await task_of(rig, join(rig, "Bo")), await rig.task()]
        ana = join(rig, "Ana")
        own = await task_of(rig, ana)
        assert [*worker.dispatches] == [own]
        assert has_subscription(worker.dispatches[own])
        assert "serves only ana, and this is for Bo; connect an API key" in rig.run(others[0]).queue_reason

        rig.services.accounts.models.save(connector, Found(AgentCredentials(**{key: "company"}), "a key"), {})
        await settle()
        for run_id in others:
            assert worker.dispatches[run_id]["config"]["agent"][key] == "company"
            assert not has_subscription(worker.dispatches[run_id])
        later = worker.dispatches[await task_of(rig, ana)]
        assert has_subscription(later)
        assert not later["config"]["agent"][key]


async def test_a_gateways_key_ends_the_subscription_and_an_unshared_host_keeps_one_credential(home, autojump_clock):
    for settings, fields in (({"team": TEAM}, {"anthropicBaseUrl": "https://gateway.test"}), ({}, {})):
        async with Rig(home, agent=CLAUDE, **settings).running() as rig:
            found = Found(AgentCredentials(anthropicApiKey="company", **fields), "a key")
            rig.services.accounts.models.save("anthropic", found, {})
            assert not rig.services.settings.config.agent.claude_code_oauth_token


async def test_no_reviewer_rival_or_shell_command_gets_someone_elses_subscription(home, autojump_clock):
    agent = {"anthropicApiKey": "company", "args": ["true"]} | CHATGPT | GROK
    async with Rig(home, team=TEAM, agent=agent).running() as rig:
        worker = await rig.worker(slots=8, agents=["claude", "codex", "grok", "exec"])
        bo = join(rig, "Bo")
        for command, labels in (("claude", []), ("claude", ["race:3"]), ("exec", [])):
            await rig.configure(agent={"command": command})
            own = worker.dispatches[await rig.task(labels=labels)]
            other = worker.dispatches[await task_of(rig, bo, labels=labels)]
            assert has_subscription(own)
            assert not has_subscription(other)
            assert ("codex" in own["race"]) == bool(labels)
            assert set(other["race"]) <= {"claude"}


async def test_a_terminal_has_the_subscription_only_for_its_owner(home, autojump_clock):
    async with Rig(home, team=TEAM, agent=CLAUDE).running() as rig:
        worker = await rig.worker()
        bo = Owner(person_id=join(rig, "Bo").id)
        run_id = await rig.task()
        await finish(rig, worker, run_id)
        assert "this is for Bo" in (await view(rig, run_id, bo)).heard[0]["message"]
        await view(rig, run_id)
        assert "someone else's subscription" in (await view(rig, run_id, bo)).heard[0]["message"]
        assert [has_subscription(frame) for frame in worker.frames("attach-open")] == [True]
