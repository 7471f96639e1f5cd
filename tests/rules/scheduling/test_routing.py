import pytest

from brevi.protocol.settings.config import RepoConfig
from brevi.rules.scheduling.routing import route

REPOS = {"Web": RepoConfig(remote="a/web", projects=["Storefront"]), "api": RepoConfig(remote="a/api")}


@pytest.mark.parametrize(
    ("labels", "project", "expected"),
    [
        (["web", "Repo: API"], "Storefront", "api"),
        (["API"], "Storefront", "api"),
        (["bug"], "STOREFRONT", "Web"),
        ([], "Api", "api"),
        (["repo:wbe"], "Storefront", None),
        (["bug"], None, None),
    ],
)
def test_the_first_rule_that_matches_wins(labels, project, expected):
    assert route(labels, project, REPOS) == expected
