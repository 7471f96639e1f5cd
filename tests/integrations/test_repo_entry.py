"""What a person pastes as a repository."""

import pytest

from brevi.integrations.forges.repo_entry import new_repo
from brevi.protocol.settings.config import Config

FORGES = {
    "gitea": {"kind": "gitea", "url": "https://example.test/git"},
    "lab": {"kind": "gitlab", "url": "https://lab.test"},
}


@pytest.mark.parametrize(
    ("pasted", "remote"),
    [
        ("https://example.test/git/acme/web/src/branch/main", "https://example.test/git/acme/web"),
        ("https://example.test/git/acme/web/issues?state=open", "https://example.test/git/acme/web"),
        ("https://lab.test/acme/src/web/-/merge_requests/1#note_2", "https://lab.test/acme/src/web"),
        ("https://lab.test/acme/src/web?ref_type=heads", "https://lab.test/acme/src/web"),
        ("https://github.com/acme/web/tree/main", "acme/web"),
        ("https://github.com/acme/web?tab=readme-ov-file#web", "acme/web"),
        ("https://elsewhere.test/scm/acme/web", "https://elsewhere.test/scm/acme/web"),
        ("https://example.test/other/acme/web", "https://example.test/other/acme/web"),
        ("https://example.test/git/scm/acme/web.git", "https://example.test/git/scm/acme/web"),  # no page
    ],
)
def test_any_page_of_a_repository_on_a_forge_stands_for_it(pasted, remote):
    assert new_repo(pasted, None, Config(forges=FORGES), here=None) == ("web", {"remote": remote})
