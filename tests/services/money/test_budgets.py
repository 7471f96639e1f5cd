import random

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from tests.services.rig import HOUR, Rig
from tests.sockets import frame


def cost(usd, tokens=1000, model="opus"):
    priced = {} if usd is None else {"costUsd": usd}
    return {"label": "implement", "provider": "claude", "model": model, "outputTokens": tokens, **priced}


async def test_an_allowance_is_topped_up_ahead_of_need_until_the_ticket_has_no_more(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        assert worker.allowance(run_id) == (2, None)
        await worker.patch(run_id, spentUsd=0.5)
        assert not worker.frames("lease-ack")
        await worker.patch(run_id, spentUsd=1.5)
        assert [(ack["seq"], ack["allowanceUsd"]) for ack in worker.frames("lease-ack")] == [(2, 3.5)]
        await worker.patch(run_id, spentUsd=24)
        assert worker.allowance(run_id) == (25, "budget")
        await worker.patch(run_id, spentUsd=25.25)
        await worker.fail(run_id, "budget")
        run = rig.run(run_id)
        assert run.status == "failed"
        assert "$25.25 of its $25.00 budget" in run.error
        assert f"brevi retry {run.ticket.identifier}" in run.error

        await rig.retry(run_id)
        assert worker.allowance(run_id) == (0, "budget")
        await rig.configure(budget={"ticketUsd": 26})
        assert worker.allowance(run_id) == (0.75, "budget")
        await rig.configure(budget={"ticketUsd": 0, "dailyUsd": 0})
        assert worker.allowance(run_id) == (None, None)


async def test_a_ticket_keeps_its_spend_across_runs_and_restarts(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker()
        first = await rig.task()
        await worker.patch(first, spentUsd=20)
    async with rig.running():
        await worker.connect()
        assert worker.allowance(first) == (22, None)
        await worker.patch(first, spentUsd=24.5)
        await worker.complete(first)
        second = rig.services.tickets.queue_by_hand(rig.run(first).ticket.id, OPERATOR).run.id
        await trio.sleep(1)
        assert worker.allowance(second) == (0.5, "budget")


async def test_a_worker_that_reports_only_costs_is_counted_and_no_model_is_free(home, autojump_clock):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        await worker.patch(run_id, costs=[cost(1)])
        await worker.complete(run_id, "failed", costs=[cost(1), cost(None, 100_000, "new-model")])
        assert rig.services.budgets.spent_today() == 8.5
        await rig.retry(run_id)
        await worker.complete(run_id, costs=[cost(1), cost(None, 100_000, "new-model"), cost(0.5)])
        assert rig.services.budgets.spent_today() == 9


async def test_what_a_lost_lease_may_have_spent_counts_but_not_a_refused_one(home, autojump_clock):
    async with Rig(home).running() as rig:
        unwilling = await rig.worker()
        run_id = await rig.task()
        await unwilling.send(frame(unwilling.leases.pop(run_id), "dispatch-rejected"))
        await unwilling.hang_up()
        assert rig.services.budgets.spent_today() == 0
        worker = await rig.worker()
        await worker.patch(run_id, spentUsd=0.5)
        await worker.hang_up()
        await trio.sleep(200)
        assert rig.services.budgets.spent_on(rig.run(run_id).ticket.id) == 2
        assert "may have spent $1.50 more" in rig.console(run_id)


@pytest.mark.parametrize("seed", range(5))
async def test_a_fleet_shares_the_day_and_never_holds_more_than_is_left(home, autojump_clock, seed):
    chance = random.Random(seed)
    async with Rig(home, budget={"dailyUsd": 3}).running() as rig:
        worker = await rig.worker(slots=8)
        spent = {await rig.task(): 0 for _ in range(8)}
        assert all(worker.allowance(run_id)[0] > 0.1 for run_id in spent)
        while worker.leases:
            run_id = chance.choice([*worker.leases])
            allowance, ends = worker.allowance(run_id)
            if spent[run_id] < allowance:
                spent[run_id] = min(round(spent[run_id] + chance.random() / 4, 6), allowance)
                await worker.patch(run_id, spentUsd=spent[run_id])
            elif ends:
                assert round(sum(spent.values()), 5) == 3
                await worker.fail(run_id, ends)
            promised = {each: worker.allowance(each)[0] for each in worker.leases}
            assert round(sum((spent | promised).values()), 5) <= 3
        assert {rig.run(run_id).status for run_id in spent} == {"waiting"}


async def test_a_spent_day_parks_and_holds_runs_until_midnight_or_a_higher_cap(home, autojump_clock, caplog):
    async with Rig(home, budget={"dailyUsd": 5}).running() as rig:
        worker = await rig.worker()
        parked = await rig.task()
        await worker.patch(parked, spentUsd=5)
        await worker.fail(parked, "daily-budget")
        queued = await rig.task()
        assert "budget of $5.00 is spent" in rig.run(queued).queue_reason
        await trio.sleep(HOUR)
        assert rig.run(parked).status == "waiting"
        assert caplog.text.count("is used up") == 1

        await rig.configure(budget={"dailyUsd": 6})
        assert not rig.services.alerts.standing
        [running] = worker.leases
        await worker.patch(running, spentUsd=1)
        await worker.fail(running, "daily-budget")
        assert not worker.leases
        rig.slept += 15 * HOUR
        await trio.sleep(31)
        assert worker.leases
        assert rig.run(running).status == "queued"
        assert rig.services.budgets.spent_today() == 0


async def test_the_ledger_books_running_totals_once_by_day_model_and_repository(home, autojump_clock):
    rig = Rig(home)
    async with rig.running():
        worker = await rig.worker()
        run_id = await rig.task()
        await worker.patch(run_id, costs=[cost(1, 100)])
        await worker.patch(run_id, costs=[cost(2, 300)])
    rig.slept += 24 * HOUR
    async with rig.running():
        await worker.connect()
        both = cost(3, 450) | {"breakdown": [cost(2.5, 400), cost(0.5, 50, "sonnet")]}
        await worker.complete(run_id, costs=[both])
        [machine] = (await rig.services.ledger.report(7)).machines
        assert (await rig.services.ledger.report(7)).counted_usd == {"2027-03-02": 2, "2027-03-03": 1}
        assert (await rig.services.ledger.report(1)).counted_usd == {"2027-03-03": 1}
        [today] = (await rig.services.ledger.report(1)).machines[0].days
        for _ in range(3):  # as first one day, and then both, come to be added up only once
            assert {model: usage.cost_usd for (_, model), usage in rig.services.ledger.totals().items()} == {
                "opus": 2.5,
                "sonnet": 0.5,
            }
            rig.slept += 24 * HOUR
    assert [(day.date, day.output_tokens, day.cost_usd) for day in machine.days] == [
        ("2027-03-02", 300, 2),
        ("2027-03-03", 150, 1),
    ]
    assert {row.model: row.output_tokens for row in today.models} == {"opus": 100, "sonnet": 50}
    assert [(row.repo, row.cost_usd) for row in today.repos] == [("web", 1)]
