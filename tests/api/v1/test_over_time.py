"""What takes hours or many events, through the real services on a mock clock."""

import json
from contextlib import asynccontextmanager

import pytest
import trio

from brevi.protocol.actors import OPERATOR
from brevi.protocol.v1.problems import ProblemError
from brevi.protocol.v1.tasks import NewTask, TaskPatch
from brevi.protocol.v1.timeline import Delivery, NewWebhook
from brevi.services.access.rate_limits import RateLimiter
from brevi.services.access.webhook_sender import RETRY_SECONDS
from brevi.services.api_wiring import ApiServices
from brevi.services.feeds import timeline
from brevi.services.wiring import Services
from brevi.store.store import Store
from brevi.store.tables import webhooks
from tests.api.agents import CONFIG, subscriber


@asynccontextmanager
async def services(home):
    async def inline(write):
        write()

    (home / "config.json").write_text(json.dumps(CONFIG))
    with Store(home, inline) as store:
        api = ApiServices(Services(store))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_forever)
            nursery.start_soon(api.webhook_sender.send_forever)
            yield api
            nursery.cancel_scope.cancel()


async def test_a_quota_is_per_caller_and_comes_back_each_minute(autojump_clock):
    limiter = RateLimiter()
    assert [limiter.spend("a", 2).is_granted for _ in range(3)] == [True, True, False]
    await trio.sleep(45)
    assert limiter.spend("a", 2) == (False, 2, 0, 15)
    assert limiter.spend("b", 2) == (True, 2, 1, 60)
    await trio.sleep(15)
    assert limiter.spend("a", 2) == (True, 2, 1, 60)
    assert limiter.spend("b", 2) == (True, 2, 0, 45)


async def test_an_address_is_checked_at_each_attempt_until_the_webhook_is_given_up(home, autojump_clock):
    with subscriber() as target:
        async with services(home) as api:
            hook = await api.webhooks.create(api.tokens.operator, NewWebhook(url=target.url))
            api.core.settings.update({"sandbox": {"privateHosts": []}})
            api.core.tasks.create(NewTask(title="x", repo="web"), OPERATOR)
            await api.webhooks.changed.until(lambda: not api.webhooks.all[hook.id].active)
            assert trio.current_time() == sum(RETRY_SECONDS)
            await api.core.store.caught_up()
            log = [*map(Delivery.model_validate_json, webhooks.delivery_page(api.core.store, hook.id, None, 99).bodies)]
            assert [each.outcome for each in log] == ["failed"] + ["retrying"] * len(RETRY_SECONDS)
            assert "loopback" in api.webhooks.all[hook.id].disabled_reason
    assert target.received == []


async def test_a_delivery_log_is_bounded_and_goes_with_its_webhook(home, autojump_clock):
    with subscriber() as target:
        async with services(home) as api:
            store = api.core.store
            hook = await api.webhooks.create(api.tokens.operator, NewWebhook(url=target.url))
            for number in range(webhooks.KEPT_DELIVERIES + 5):
                fields = {"event_id": "e", "event_type": "t", "attempt": 1, "outcome": "failed", "attempted_at": ""}
                webhooks.log_delivery(store, hook.id, Delivery(id=str(number), **fields))
            await store.caught_up()
            kept = webhooks.delivery_page(store, hook.id, None, 999).bodies
            assert len(kept) == webhooks.KEPT_DELIVERIES
            assert json.loads(kept[-1])["id"] == "5"
            api.webhooks.delete(hook)
            await trio.sleep(1)
            assert webhooks.delivery_page(store, hook.id, None, 999).bodies == []


async def test_the_timeline_is_pruned_and_says_so_to_a_reader_it_left_behind(home, autojump_clock, monkeypatch):
    monkeypatch.setattr(timeline, "KEPT_EVENTS", 100)
    async with services(home) as api:
        task = api.core.tasks.create(NewTask(title="x", repo="web", status="blocked"), OPERATOR)
        for _ in range(timeline.PRUNE_EVERY):
            api.core.tasks.update(task.id, TaskPatch(), OPERATOR)
        assert api.timeline.committed == 0  # nothing is shown before it is on disk
        await api.core.store.caught_up()
        assert api.core.store.query("SELECT min(position), max(position) FROM timeline") == [(901, 1001)]
        assert api.timeline.position_of("evt_900") == 900
        for since in ("evt_899", "2000-01-01T00:00:00Z"):
            with pytest.raises(ProblemError) as refused:
                api.timeline.position_of(since)
            assert refused.value.code == "cursor_expired"
