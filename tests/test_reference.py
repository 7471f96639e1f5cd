"""The lists that the manual keeps in its own words name all that the code has."""

import re
from typing import get_args

import pytest

from brevi.api.management.app import management_app
from brevi.protocol.work.errands import ErrandKind
from brevi.protocol.work.runs import ErrorCode, FindingKind
from brevi.rules.recipes import _EXPECTED as RECIPE_KEYS
from brevi.services.api_wiring import ApiServices
from brevi.services.wiring import Services
from brevi.store.store import Store
from brevi_worker.toolchains.catalog import _CATALOG as TOOLS
from tests.isolation import ROOT

NAMES_BY_PAGE = {
    "brevi-toml.md": RECIPE_KEYS,
    "proof.md": get_args(FindingKind),
    "protocol.md": get_args(ErrandKind),
    "runs.md": get_args(ErrorCode),
    "toolchains.md": TOOLS,
}
ROUTES_ON_OTHER_PAGES = ("/api/connect/", "/api/forge", "/api/notify", "/api/worker/")


@pytest.mark.parametrize("page", NAMES_BY_PAGE)
def test_a_page_has_every_name_of_its_subject(page):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in NAMES_BY_PAGE[page] if f"`{name}`" not in text] == []


def test_the_management_page_has_every_word_of_every_route(tmp_path):
    with Store(tmp_path) as store:
        app = management_app(ApiServices(Services(store)), is_team=False)
    paths = [rule.rule for rule in app.url_map.iter_rules() if not rule.rule.startswith(ROUTES_ON_OTHER_PAGES)]
    in_code = set(re.findall(r"/[\w-]+", " ".join(paths)))
    on_page = set(re.findall(r"/[\w-]+", (ROOT / "docs/management-api.md").read_text()))
    assert len(in_code) > 50
    assert in_code - on_page == set()
