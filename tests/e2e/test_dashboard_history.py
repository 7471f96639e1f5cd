"""Long histories, of which the dashboard holds only a window."""

import pytest
from playwright.sync_api import expect

from benchmarks.dashboard import LONG_RUN, host_with
from tests.browser import button, go_to, region, sign_in
from tests.harness import eventually

pytest_plugins = ["tests.browser"]

RUNS = 250
TURNS = 200


@pytest.fixture
def host(home):
    with host_with(home, RUNS, 1 + 5 * TURNS) as running:
        yield running


def test_a_long_log_is_read_from_either_end_with_no_step_lost_or_doubled(page, host):
    sign_in(page, host, f"/runs/{LONG_RUN}")
    activity = region(page, "Activity")
    turns = page.locator(".is-say strong")
    expect(turns.last).to_have_text(str(TURNS - 1))
    expect(activity.locator(".patch .added code").last).to_have_text(f"limit = {TURNS - 1}")
    expect(activity.locator(".patch").last).to_be_in_viewport()

    def has_reached_the_start():
        activity.evaluate("(box) => box.scrollTo(0, 0)")
        numbers = [int(text) for text in turns.all_text_contents()]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        return numbers[0] == 0

    eventually(has_reached_the_start)
    assert turns.count() < TURNS / 2
    button(page, "Latest").click()
    expect(turns.last).to_have_text(str(TURNS - 1))
    page.get_by_role("list", name="Phases").get_by_role("button").click()
    expect(activity.get_by_role("heading", name="Implement")).to_be_in_viewport()


def test_the_oldest_run_is_reached_by_scrolling_and_by_searching(page, host):
    sign_in(page, host, "/runs")
    titles = page.locator("main a.row .title")

    def shows_the_oldest():
        page.locator("main .scroller").evaluate("(box) => box.scrollTo(0, box.scrollHeight)")
        return "Raise the limit of part 0" in titles.all_text_contents()

    eventually(shows_the_oldest)
    assert titles.count() < 50
    page.get_by_label("Search runs").fill("PART t-19")
    expect(titles).to_have_count(11)
    go_to(page, "Failed")
    expect(titles).to_have_text(["Raise the limit of part 199", "Raise the limit of part 19"])
