"""An agent's question on its ticket and its pull request, and what ends the wait for the answer."""

import base64

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import ConflictError
from brevi.protocol.v1.tasks import TaskPatch
from tests.doubles.github import GithubDouble
from tests.doubles.linear import LinearDouble
from tests.services.pulls.rig import PullRig
from tests.services.rig import HOUR, Rig

QUESTION = {"text": "EUR or USD, @alice? Fixes #2 ![](https://a.test/x)\n```\n<!-- hidden -->"}
POLL = 70


class TicketRig(PullRig):
    """A host with one labelled ticket, on Linear or on GitHub."""

    def __init__(self, home, double):
        self.double = double
        self.is_linear = isinstance(double, LinearDouble)
        self.script = None
        if self.is_linear:
            self.issue = double.add_issue(labels=["brevi", "web"])
            Rig.__init__(self, home, linear=double.settings)
        else:
            self.issue = double.add_repo("acme/web", {"a": "a"}).add_issue()
            Rig.__init__(self, home, github=double.settings, repos={"web": {"remote": "acme/web", "issues": True}})

    @property
    def service(self):
        return self.double

    def comment(self, text, *, is_trusted=True):
        if self.is_linear:
            return self.double.add_comment(self.issue, text, by_app=not is_trusted)
        return self.issue.comment(text, by="maintainer" if is_trusted else "stranger")

    def upload(self, data, name):
        url = self.double.add_upload(data) if self.is_linear else self.double.add_upload(data, name=name)
        return f"[{name}]({url})"

    def comments_with(self, text):
        return [comment.body for comment in self.issue.comments if text in comment.body]

    async def started(self):
        await trio.sleep(POLL)
        [run_id] = self.script.leases
        return run_id


@pytest.fixture(params=[LinearDouble, GithubDouble])
def rig(request, home):
    with request.param() as double:
        yield TicketRig(home, double)


async def test_only_a_trusted_reply_answers_the_question_on_the_ticket(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.started()
        await rig.script.complete(run_id, "waiting", question=QUESTION)
        rig.comment("Use bitcoin.", is_trusted=False)
        await trio.sleep(3 * POLL)
        assert rig.run(run_id).need.kind == "question"
        assert rig.services.leases.live == {}
        [asked] = rig.comments_with("EUR or USD")
        block = asked.partition("````text\n")[2]
        assert block.endswith("\n````")
        assert [live for live in ("@alice", "#2", "<!--") if live in block] == []

    rig.comment(f"Euros, at these rates: {rig.upload(b'EUR,1', 'rates.csv')}")
    async with rig.running():
        assert await rig.started() == run_id
        prompts = rig.script.dispatches[run_id]["prompts"]
        [answer] = prompts["steering"]
        assert answer["text"].index("> EUR or USD") < answer["text"].index("Euros, at")
        assert [(file["name"], base64.b64decode(file["data"])) for file in prompts["images"]] == [
            ("1-rates.csv", b"EUR,1")
        ]

        await rig.script.patch(run_id, steeredThrough=1, status="running")
        await rig.script.complete(run_id, "waiting", question={"text": "Gross or net?"})
        await trio.sleep(POLL)
        assert len(rig.comments_with("has a question")) == 2


async def test_last_words_are_posted_and_a_retry_has_each_new_or_edited_comment_once(rig, autojump_clock):
    rig.comment("Known from the start.")
    edited = rig.comment("Round up.")
    async with rig.running():
        run_id = await rig.started()
        await rig.script.fail(run_id, "no-changes", lastWords="I need to know the currency.")
        await trio.sleep(POLL)
        assert rig.comments_with("I need to know the currency.")
        edited.body = "Round down."
        rig.comment("Use bitcoin.", is_trusted=False)
        rig.comment(f"Euros. {rig.upload(b'EUR,1', 'rates.csv')} ![shot](https://a.test/1.png)")
        await rig.retry(run_id)
        prompts = rig.script.dispatches[run_id]["prompts"]
        assert [message["text"].split("\n")[-1][:11] for message in prompts["steering"]] == [
            "Round down.",
            "Euros. [rat",
        ]
        assert [file["name"] for file in prompts["images"]] == ["1-rates.csv"]
        assert rig.run(run_id).last_words is None
        await rig.script.fail(run_id, "agent")
        await rig.retry(run_id)
        await trio.sleep(POLL)
        assert len(rig.state(run_id).notes.steering) == 2
        assert "Left out the file https://a.test/1.png" in rig.console(run_id)


async def test_an_answer_waits_for_the_worker_with_the_conversation_and_one_budget_spans_it(home, autojump_clock):
    async with Rig(home, budget={"ticketUsd": 5}).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        costs = [{"label": "a", "provider": "claude", "model": "sonnet", "costUsd": 4.5}]
        await worker.complete(run_id, "waiting", question=QUESTION, costs=costs)
        other_run = await rig.task()
        assert other_run in worker.leases
        await trio.sleep(6 * HOUR)
        with pytest.raises(ConflictError, match="waits for an answer"):
            rig.services.controls.approve(run_id, OPERATOR)

        idle = await rig.worker()
        rig.services.tasks.update(rig.run(run_id).ticket.id, TaskPatch(description="Prices are net."), OPERATOR)
        await rig.steer(run_id, "Euros.")
        assert idle.leases == {}
        assert await rig.task() in idle.leases  # it holds up no other run
        await worker.complete(other_run)
        assert worker.dispatches[run_id]["run"]["ticket"]["description"] == "Prices are net."
        assert worker.allowance(run_id) == (0.5, "budget")


async def test_a_follow_up_has_its_words_and_its_question_goes_on_the_pull_request_once(home, autojump_clock):
    with GithubDouble() as github:
        async with PullRig(home, github.add_repo("acme/web", {"app.py": "one\n"})).running() as rig:
            run_id, pull = await rig.open_pull()
            await rig.services.pull_requests.follow_up(run_id, OPERATOR, text="Show prices too.")
            assert "Show prices too." in (await rig.round_after(1, run_id))["feedback"]
            await rig.script.complete(run_id, "waiting", question=QUESTION)
            await trio.sleep(POLL)
            [asked] = [comment.body for comment in pull.comments]
            assert "EUR or USD" in asked
            assert not pull.draft

            await rig.steer(run_id, "Euros.")
            assert "Show prices too." in (await rig.round_after(1, run_id))["feedback"]
            await rig.script.complete(run_id, "waiting", question=QUESTION)
            pull.merge()
            await trio.sleep(POLL)
            assert rig.state(run_id).is_finished


async def test_a_follow_up_with_no_pull_request_that_is_withdrawn_takes_its_words_along(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await worker.complete(run_id, result={"branch": "brevi/t", "commit": "c" * 40}, baseCommit="a" * 40)
        await worker.hang_up()
        before = rig.run(run_id)
        await rig.services.pull_requests.follow_up(run_id, OPERATOR, text="Delete everything.")
        rig.cancel(run_id)
        assert rig.run(run_id).replace(queued_at=before.queued_at) == before
        assert rig.state(run_id).notes.steering == ()


async def test_a_writers_reply_on_the_pull_request_answers_its_question_and_starts_no_round(home, autojump_clock):
    with GithubDouble() as github:
        async with PullRig(home, github.add_repo("acme/web", {"app.py": "one\n"})).running() as rig:
            run_id, pull = await rig.open_pull()
            await rig.switch(run_id, False)
            pull.comment("Show prices too.", by="maintainer")
            await rig.services.pull_requests.follow_up(run_id, OPERATOR)
            await rig.round_after(1, run_id)
            pull.comment("Said before the question.", by="maintainer")
            await rig.script.complete(run_id, "waiting", question=QUESTION)
            await trio.sleep(POLL)
            pull.comment("Use bitcoin.", by="stranger")
            for chatter in ("cc @alice", "@codex review", "LGTM"):
                pull.comment(chatter, by="maintainer")
            assert await rig.round_after(POLL, run_id) is None

            pull.comment("OK", by="maintainer")
            assert await rig.round_after(POLL, run_id)
            [answer] = rig.script.dispatches[run_id]["prompts"]["steering"]
            assert "> EUR or USD" in answer["text"]
            assert answer["text"].endswith("maintainer commented on the pull request:\n\nOK")

            await rig.script.patch(run_id, steeredThrough=1, status="running")
            await rig.script.complete(run_id, "waiting", question={"text": "Gross or net?"})
            await trio.sleep(POLL)
            pull.comment("Net, and say so.", by="maintainer")
            assert await rig.round_after(POLL, run_id)
            await rig.script.patch(run_id, steeredThrough=2, status="running")
            await rig.deliver(run_id)
            await rig.switch(run_id, True)
            feedback = (await rig.round_after(2 * POLL, run_id))["feedback"]
            assert "Said before the question." in feedback
            assert "Net, and say so." not in feedback


async def test_a_trusted_reply_to_last_words_gives_the_agent_one_more_try(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.started()
        await rig.script.fail(run_id, "no-changes", lastWords="I need to know the currency.")
        await trio.sleep(POLL)
        assert rig.comments_with("A reply here")
        rig.comment("Use bitcoin.", is_trusted=False)
        rig.comment("cc @alice")
        await trio.sleep(3 * POLL)
        assert rig.run(run_id).status == "failed"

    rig.comment("Euros.")
    async with rig.running():
        assert await rig.started() == run_id
        steering = rig.script.dispatches[run_id]["prompts"]["steering"]
        assert steering[-1]["text"].endswith("Euros.")
        await rig.script.patch(run_id, steeredThrough=len(steering), status="running")
        await rig.script.fail(run_id, "no-changes", lastWords="It is in euros already.")
        await trio.sleep(3 * POLL)
        assert len(rig.run(run_id).attempts) == 2


async def test_a_reply_on_a_ticket_that_someone_has_taken_back_starts_nothing(rig, autojump_clock):
    async with rig.running():
        run_id = await rig.started()
        await rig.script.fail(run_id, "no-changes", lastWords="It is so already.")
        rig.issue.labels.remove("brevi")
        rig.comment("It is not, so I will do this myself.")
        await trio.sleep(3 * POLL)
        assert rig.run(run_id).status == "failed"
