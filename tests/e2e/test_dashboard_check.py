"""Adding a repository in real Chromium checks it, on a real worker."""

import json

from playwright.sync_api import expect

from tests.browser import button, confirm, region, serious_violations, sign_in
from tests.cli.calculator import CHECK, fix_half, make_calculator, unit_tests
from tests.harness import Host

pytest_plugins = ["tests.browser"]


def test_an_added_repository_shows_its_check_and_can_be_checked_again(page, home, tmp_path):
    tests = unit_tests(add="calc.add(1, 2) == 3", half="calc.half(1) == 0.5, '<b>bold</b>'")
    recipe = f'setup = "true"\nverify = {json.dumps(CHECK)}\n'
    repo = make_calculator(tmp_path / "app", {"test_calc.py": tests, "brevi.toml": recipe})
    with Host(home) as host:
        sign_in(page, host)
        button(page, "Add a repository").click()
        page.get_by_label("Remote").fill(str(repo))
        confirm(page, "Add")
        checklist = region(page, "Getting started")
        expect(checklist).to_contain_text("Check failed")

        checklist.get_by_role("link", name="app").click()
        main = page.get_by_role("main")
        expect(main).to_contain_text("fails in 1 test that known_failures does not list")
        expect(main).to_contain_text("<b>bold</b>")
        assert serious_violations(page) == []

        fix_half(repo)
        button(page, "Check again").click()
        expect(main).to_contain_text("2 tests pass")
        page.reload()
        expect(main).to_contain_text("2 tests pass")
