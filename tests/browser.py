"""Real Chromium, pointed at a real host's dashboard."""

import re
import shutil
from contextlib import contextmanager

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
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: re.search("Security Policy|Trusted", line.text) and faults.append(line.text))
        yield page
    assert not faults


def printed_link(host):
    """The one that `brevi serve` printed at its latest start."""
    return eventually(lambda: re.findall(r"Dashboard: (\S+)", host.log), describe=lambda: host.log)[-1]


def sign_in(page, host, address="/"):
    page.goto(printed_link(host).replace("/#", f"{address}#"))
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def go_to(page, name):
    """Follow a link of the sidebar, or a tab, whatever count it shows."""
    page.get_by_role("navigation").get_by_role("link", name=re.compile(rf"^{name}( ?\d+)?$")).last.click()


def serious_violations(page):
    expect(page.get_by_role("status", name="Loading")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")["violations"]
    return [
        f"{page.url}: {each['id']}: {node['html'][:200]}: {node.get('failureSummary')}"
        for each in found
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:3]
    ]
