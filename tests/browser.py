"""Real Chromium, pointed at a real host's dashboard. Tests name it in `pytest_plugins` to get its fixtures.

PYTEST_DONT_REWRITE: they have imported it by then.
"""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import eventually
from tests.isolation import ROOT, scratch_environment

AXE = ROOT / "dashboard/node_modules/axe-core/axe.min.js"
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium(home):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is missing; run the tests with scripts/test"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, env=scratch_environment(home))
        yield browser
        browser.close()


@contextmanager
def new_page(browser, **options):
    """In a profile of its own. A script error, or anything that the page's policy blocked, is a failure."""
    options = {"viewport": {"width": 1360, "height": 860}, "reduced_motion": "reduce"} | options
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: re.search("Security Policy|Trusted", line.text) and faults.append(line.text))
        yield page
    assert not faults, faults


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as running:
        yield running


@pytest.fixture
def page(browser):
    with new_page(browser) as opened:
        yield opened


def printed_link(host):
    """The one that `brevi serve` printed at its latest start."""
    return eventually(lambda: re.findall(r"Dashboard: (\S+)", host.log), describe=lambda: host.log)[-1]


def sign_in(page, host, address="/"):
    page.goto(printed_link(host).replace("/#", f"{address}#"))
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def region(scope, name):
    return scope.get_by_role("region", name=name, exact=True)


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()


def save(page, card, fields):
    """Fill in one card of the settings, by the labels of its fields."""
    form = page.get_by_role("form", name=card, exact=True)
    for label, text in fields.items():
        form.get_by_label(label, exact=True).fill(text)
    button(form, "Save").click()
    expect(button(form, "Save")).to_have_count(0)


def go_to(page, name):
    """Follow a link of the sidebar, or a tab, whatever count it shows."""
    link = page.get_by_role("navigation").get_by_role("link", name=re.compile(rf"^{name}( ?\d+)?$")).last
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def lose_the_next_answer(page, pattern):
    """The host gets the next request that changes something, and the page an error."""
    lost = []

    def lose(route):
        if lost or route.request.method == "GET":
            route.fallback()
            return
        lost.append(route.fetch())
        route.abort()

    page.route(pattern, lose)


def serious_violations(page, *, only_contrast=False):
    expect(page.get_by_role("status", name="Loading")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    options = {"resultTypes": ["violations"], "preload": False} | (
        {"runOnly": ["color-contrast"]} if only_contrast else {}
    )
    found = page.evaluate("async (options) => (await axe.run(options)).violations", options)
    return [
        f"{page.url}: {each['id']}: {node['html'][:200]}: {node.get('failureSummary')}"
        for each in found
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:3]
    ]
