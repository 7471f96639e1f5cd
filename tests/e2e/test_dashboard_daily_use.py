"""A demanding day with the dashboard: double clicks, lost answers, the keyboard, a phone. One host serves it all."""

import json
import re
from datetime import date

import httpx
import pytest
import trio
from playwright.sync_api import expect

from benchmarks.dashboard import fill, finished_run
from brevi.protocol.work.runs import PartOf, Usage
from brevi.rules.lifecycle.state import RunState
from brevi.rules.memories import Memory
from brevi.store.store import Store
from brevi.store.tables.memories import save_memories
from brevi.store.tables.money import UsageKey, add_spend, set_usage
from brevi.store.tables.runs import RUNS
from tests.browser import button, confirm, go_to, lose_the_next_answer, new_page, region, serious_violations, sign_in
from tests.doubles.github import GithubDouble
from tests.harness import Host, free_port
from tests.logins import saved
from tests.sockets import STAMP, Puppet

pytest_plugins = ["tests.browser"]


async def add_history(state):
    """Two memories, a sub-task whose parent has spent more than it, and a day with an unpriced model."""
    await fill(state, 130, 1)
    with Store(state) as store:
        facts = [Memory(id=word, text=word, created_at=STAMP, updated_at=STAMP, hits=1) for word in ("One", "Two")]
        save_memories(store, "acme/web", facts)
        part = finished_run("part", 130)
        ticket = part.run.ticket.replace(part_of=PartOf(ticket_id="whole", identifier="T-0", run_id="run-1"))
        store.put(RUNS, "part", RunState(part.run.replace(ticket=ticket), part.notes))
        add_spend(store, "ticket whole", 11.25)
        today = str(date.today())
        add_spend(store, f"day {today}", 19.2)
        for model, cost in {"opus": 14.7, "homemade": None}.items():
            set_usage(store, UsageKey(today, "gone", "web", "claude", model, ""), Usage(output_tokens=9, cost_usd=cost))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.write_forever)
            await store.committed()
            nursery.cancel_scope.cancel()


@pytest.fixture(scope="module")
def github():
    with GithubDouble() as double:
        double.oauth.interval = 0
        yield double


@pytest.fixture(scope="module")
def host(tmp_path_factory, github):
    config = {
        "repos": {"shop": {"remote": "ssh://git.test/shop"}},
        "api": {"host": "127.0.0.1", "port": free_port()},
        "fleet": {"port": free_port()},
        "github": github.settings | {"token": ""},
        "connect": {"githubClientId": github.oauth.client_id},
    }
    daemon = Host(tmp_path_factory.mktemp("host"), config, local_worker=False)
    trio.run(add_history, daemon.state)
    with daemon:
        yield daemon


@pytest.fixture(scope="module")
def signed_in(browser, host):
    """Its clock is eleven hours behind UTC."""
    with new_page(browser, timezone_id="Pacific/Pago_Pago") as opened:
        sign_in(opened, host)
        yield opened


@pytest.fixture
def page(signed_in):
    signed_in.keyboard.press("Escape")  # a test that failed may have left a dialog open
    signed_in.set_viewport_size({"width": 1360, "height": 860})
    return signed_in


def open_settings(page, tab):
    go_to(page, "Settings")
    go_to(page, tab)


def test_the_checklist_ticks_no_agent_that_no_worker_has(page, host):
    go_to(page, "Home")
    worker = Puppet(host, agents=["codex"], name="bare")
    checklist = region(page, "Getting started")
    expect(checklist).to_contain_text("No worker has claude")
    expect(checklist.locator(".done h3")).to_have_text(["A sandbox"])
    host.call("DELETE", f"/api/workers/{worker.id}")
    worker.close()


def test_esc_and_back_find_the_filter_the_place_and_the_row_and_archiving_shows(page):
    go_to(page, "Runs")
    go_to(page, "Completed")
    box = page.locator("main .scroller")
    row = page.get_by_role("link", name="Raise the limit of part 5 ")
    page.locator("main a.row").first.wait_for()
    box.evaluate("(box) => box.scrollTo(0, box.scrollHeight)")
    expect(box.locator(".window")).to_have_css("height", f"{118 * 44}px")
    box.evaluate("(box) => box.scrollTo(0, box.scrollHeight)")
    row.click()
    for come_back in (lambda: page.keyboard.press("Escape"), page.go_back):
        expect(page.get_by_role("heading", level=1)).to_have_text("Raise the limit of part 5")
        come_back()
        expect(page).to_have_url(re.compile("filter=completed"))
        expect(row).to_be_focused()
        expect(row).to_be_in_viewport()
        page.keyboard.press("Enter")
    button(page, "Archive").click()
    expect(page.locator(".summary")).to_contain_text("Archived")
    page.keyboard.press("Escape")
    expect(row).to_contain_text("Archived")


def test_money_adds_up_and_stale_figures_say_so(page, host):
    go_to(page, "Usage")
    expect(page.locator(".figures strong")).to_have_text(["$19.20", "$19.20", "$25.00"])
    by_model = page.locator(".card", has_text="By model").locator(".row")
    expect(by_model).to_contain_text([re.compile(words) for words in ("opus.*14.70", "No price", "itemised.*4.50")])
    page.route("**/api/usage*", lambda route: route.fulfill(status=503, json={"error": "Not now."}), times=1)
    go_to(page, "Home")
    go_to(page, "Usage")
    expect(page.get_by_text("This may be out of date. Not now.")).to_be_visible()
    expect(by_model).to_have_count(3)
    button(page, "Refresh").click()
    expect(button(page, "Refresh")).to_have_count(0)

    go_to(page, "Runs")
    page.get_by_role("link", name="part 130").click()
    expect(region(page, "Details")).to_contain_text("$11.25 of $25.00")


def test_a_token_comes_once_with_its_url_and_pin_though_an_answer_is_lost(page, host):
    open_settings(page, "API tokens")
    dialog = page.get_by_role("dialog")
    button(page, "New token").click()
    dialog.get_by_label("Name").fill("planner")
    dialog.get_by_label("See the workers").check()
    assert serious_violations(page) == []
    page.keyboard.press("Escape")
    expect(button(page, "New token")).to_be_focused()
    page.keyboard.press("Enter")
    lose_the_next_answer(page, "**/api/v1/tokens")
    confirm(page, "Create")
    expect(dialog).to_contain_text("cannot be reached")
    button(dialog, "Create").dblclick(delay=150)
    expect(dialog).to_contain_text("--pinnedpubkey")
    page.mouse.click(5, 5)
    page.keyboard.press("Control+k")
    token, url, pin = dialog.locator(".copyable code").all_inner_texts()
    assert pin.startswith("sha256//")
    assert httpx.get(f"{url}/workers", headers={"Authorization": f"Bearer {token}"}, verify=False).status_code == 200
    assert [each["name"] for each in host.get("/api/v1/tokens")["items"]] == ["planner"]
    confirm(page, "Done")
    expect(button(page, "New token")).to_be_focused()
    assert "planner" not in str(page.context.storage_state())


def test_pairing_shows_the_worker_joining_and_a_double_click_or_a_held_key_acts_once(page, host):
    go_to(page, "Workers")
    dialog = page.get_by_role("dialog")
    Puppet(host, name="attic").close()
    expect(region(page, "attic")).to_contain_text("Offline")
    button(page, "Pair a worker").click()
    expect(dialog).to_contain_text(re.compile("only this machine can join.*Waiting for the worker"))
    token = dialog.locator("code").inner_text().split()[-1]
    worker = Puppet(host, {"kind": "pairing", "token": token}, name="attic")
    expect(dialog).to_contain_text("attic is paired")
    confirm(page, "Revoke the old one")
    expect(page.locator("main .card h2", has_text="attic")).to_have_count(1)
    confirm(page, "Done")

    button(page, "Drain").dblclick(delay=150)
    button(page, "Enable").focus()
    page.keyboard.down("Enter")
    expect(button(page, "Drain")).to_have_attribute("aria-busy", "false")
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")

    button(page, "Set up over SSH").click()
    dialog.get_by_label("Listen on").fill("127.0.0.1")
    confirm(page, "Turn it on")
    expect(dialog).to_contain_text("when the host is restarted")
    confirm(page, "Done")
    assert saved(host)["fleet"]["host"] == "127.0.0.1"
    assert len(host.get("/api/audit?q=drain a worker")["entries"]) == 1
    worker.close()

    open_settings(page, "Memories")
    button(page, "Forget this").first.dblclick(delay=150)
    expect(button(page, "Forget this")).to_have_count(1)
    assert len(host.get("/api/memories")["repos"]["acme/web"]) == 1


def test_a_device_sign_in_goes_on_after_done_and_a_reload(page, github):
    open_settings(page, "Connectors")
    button(region(page, "GitHub"), "Connect").click()
    code = page.get_by_role("dialog").locator("code").inner_text()
    confirm(page, "Done")
    page.reload()
    expect(region(page, "GitHub").locator(".badge")).to_have_text("Waiting for your approval")
    github.oauth.decide(code)
    expect(region(page, "GitHub").locator(".badge")).to_have_text("Connected")


def test_a_refusal_comes_into_view_and_a_hand_edit_gets_a_banner(page, host):
    open_settings(page, "Agent")
    form = page.get_by_role("form", name="Agent and models")
    first_number = form.locator(".is-number input").first
    first_number.fill("many")
    for _ in range(2):
        form.locator(".field").last.evaluate("(field) => field.scrollIntoView()")
        button(form, "Save").click()
        expect(first_number).to_be_focused()
        expect(form.get_by_role("alert")).to_be_in_viewport()
    button(form, "Discard").click()
    expect(form.get_by_role("alert")).to_have_count(0)

    go_to(page, "Repositories")
    page.get_by_role("link", name="git.test/shop").click()
    page.get_by_label("Variables", exact=True).fill("SOUND")
    page.get_by_label("Variables, name 2").fill("1 b")
    button(page, "Save").click()
    expect(page.get_by_label("Variables, name 2")).to_be_focused()
    button(page, "Discard").click()

    go_to(page, "Budgets")
    page.get_by_label("Per day, in dollars").fill("50")
    sound = saved(host)
    host.configure(sound | {"memory": {"maxEntries": "many"}})
    expect(page.locator(".banners")).to_contain_text("memory.maxEntries")
    button(page, "Save").click()
    expect(page.locator(".unsaved")).to_contain_text("hand edit")
    host.configure(sound)
    expect(page.locator(".banners")).to_be_empty()
    lose_the_next_answer(page, "**/api/settings")
    button(page, "Save").click()
    expect(button(page, "Save")).to_have_count(0)
    expect(page.get_by_role("main").get_by_role("alert")).to_have_count(0)
    assert saved(host)["budget"] == {"dailyUsd": 50}


def test_a_page_whose_code_could_not_be_fetched_opens_once_the_host_is_back(page, host):
    sound = saved(host)
    host.configure(sound | {"memory": {"maxEntries": "many"}})
    expect(page.locator(".banners")).to_contain_text("memory.maxEntries")
    host.kill()
    host.configure(sound)
    go_to(page, "Train")
    expect(page.get_by_text("The host is down")).to_be_visible()
    host.start()
    expect(page.get_by_role("heading", name="Train")).to_be_visible()
    expect(page.locator(".banners")).to_be_empty()


def test_a_dialog_keeps_its_words_but_no_login_and_a_phone_can_sign_out(page, host):
    open_settings(page, "Repositories")
    button(page, "Add a repository").click()
    page.get_by_label("Remote").fill("https://me:hunter2@git.test/blog")
    page.get_by_label("Name in brevi").fill("journal")
    assert "hunter2" not in json.dumps(page.context.storage_state())
    page.reload()
    button(page, "Add a repository").click()
    expect(page.get_by_label("Name in brevi")).to_have_value("journal")
    page.keyboard.press("Escape")

    page.set_viewport_size({"width": 375, "height": 700})
    button(page, "Sign out").click()
    expect(page.get_by_role("dialog")).to_contain_text("discard your drafts")
    confirm(page, "Sign out")
    expect(page.get_by_text("brevi open", exact=True)).to_be_visible()
    assert "journal" not in json.dumps(page.context.storage_state())
    sign_in(page, host)
