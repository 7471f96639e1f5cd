import copy

import pytest

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Config
from brevi.rules.settings.names import with_proper_names
from brevi.rules.settings.patch import needs_restart, patched
from brevi.rules.settings.repo_entries import key_for, short_remote
from brevi.rules.settings.view import redacted

WEB = {"remote": "https://hunter-one@git.test/web", "setupSecrets": {"NPM_TOKEN": "hunter-two"}}
FILE = {
    "linear": {"apiKey": "hunter-three", "teamKeys": ["A", "B"]},
    "github": {"token": "hunter-four", "refreshToken": "hunter-five", "tokenExpiresAt": "2027-01-01T00:00:00.000Z"},
    "repos": {"web": WEB},
    "agent": {"modle": "kept"},
    "sandbox": {"concurrency": "2"},
}


def test_objects_merge_lists_replace_and_null_removes():
    before = copy.deepcopy(FILE)
    patch = {"linear": {"teamKeys": ["C"]}, "repos": {"web": None, "api": {"remote": "a/b", "verify": "true"}}}
    assert patched(FILE, patch) == FILE | {
        "linear": {"apiKey": "hunter-three", "teamKeys": ["C"]},
        "repos": {"api": {"remote": "a/b", "verify": "true"}},
    }
    assert before == FILE
    assert patched(FILE, {"agent": {"modle": None}})["agent"] == {}


@pytest.mark.parametrize(
    ("patch", "start"),
    [
        ({"agent": {"orchestratorEffort": "max"}}, "agent.orchestratorEffort: must be 'low'"),
        ({"sandbox": {"concurrency": True}}, "sandbox.concurrency: must be a whole number"),
        ({"r2": {"publicBaseUrl": "ftp://x"}}, "r2.publicBaseUrl: must be an http(s) URL"),
        ({"github": {"apiUrl": "https://x:port"}}, "github.apiUrl: the URL's host or port"),
        ({"repos": {"api": {"remote": "https://[oops"}}}, "repos.api.remote: the URL's host or port"),
        ({"repos": {"api": {"remote": "."}}}, "repos.api.remote: must be owner/name"),
        ({"repos": {"web": {"remote": "not a repo"}}}, "repos.web.remote: must be owner/name"),
        ({"repos": {"api": {"issues": True}}}, "repos.api.remote: Field required"),
        ({"fleet": {"tls": {"certFile": "a"}}}, 'fleet.tls: must be "auto"'),
        ({"agent": {"modle": "x"}}, "agent.modle: not a setting; did you mean agent.model?"),
        ({"trigger": {"lable": None}}, "trigger.lable: not a setting"),
        ({"repos": {"web": {"verfy": "x"}}}, "repos.web.verfy: not a setting; did you mean repos.web.verify?"),
        ({"nothing": {}}, "nothing: not a setting"),
        ({"linear": None}, "linear.apiKey: a credential"),
        ({"linear": []}, "linear.apiKey: a credential"),
        ({"linear": {"api_key": "hunter-new"}}, "linear.apiKey: a credential"),
        ({"github": {"tokenExpiresAt": ""}}, "github.tokenExpiresAt: a credential"),
        ({"github": {"refresh_token": None}}, "github.refreshToken: a credential"),
        ({"connect": {"linear_client_secret": " *** "}}, "connect.linearClientSecret: *** only stands"),
        ({"repos": {"web": {"setup_secrets": {"OTHER": "***"}}}}, "repos.web.setupSecrets.OTHER: *** only stands"),
        ({"repos": {"web": {"remote": "https://***@elsewhere.test/web"}}}, "repos.web.remote: *** only stands"),
        (
            {"repos": {"web": {"setupSecrets": {"a b": "hunter-new"}}}},
            "repos.web.setupSecrets: a name may have only letters",
        ),
    ],
)
def test_a_refusal_names_the_setting_and_no_value(patch, start):
    with pytest.raises(InvalidError) as refusal:
        patched(FILE, patch)
    assert str(refusal.value).startswith(start)
    assert "hunter" not in str(refusal.value)


def test_a_form_that_sends_back_what_it_was_shown_changes_nothing():
    shown = redacted(Config.model_validate(FILE))
    result = patched(FILE, {"repos": shown["repos"], "agent": shown["agent"]})
    assert Config.model_validate(result) == Config.model_validate(FILE)


@pytest.mark.parametrize(
    ("typed", "saved"),
    [
        ("https://github.com/acme/web.git", "acme/web"),
        ("https://github.com/acme/web/tree/main?tab=readme", "acme/web"),
        ("https://me:pass@github.com/acme/web", "https://me:pass@github.com/acme/web"),
        ("git@github.com:acme/web", "git@github.com:acme/web"),
        ("https://git.test/acme/web", "https://git.test/acme/web"),
    ],
)
def test_an_edited_remote_that_is_a_page_of_github_is_shortened(typed, saved):
    assert patched(FILE, {"repos": {"web": {"remote": typed}}})["repos"]["web"]["remote"] == saved
    by_hand = {"repos": {"web": {"remote": typed}}}
    assert patched(by_hand, {"repos": {"web": {"verify": "true"}}})["repos"]["web"]["remote"] == typed


def test_a_snake_case_file_gets_one_name_for_each_setting():
    document = {"linear": {"api_key": "old", "apiKey": "new"}, "repos": {"a_b": {"setup_secrets": {"api_key": "x"}}}}
    assert with_proper_names(document) == {
        "linear": {"apiKey": "new"},
        "repos": {"a_b": {"setupSecrets": {"api_key": "x"}}},
    }


def test_only_a_change_to_what_was_bound_at_start_needs_a_restart():
    def restarts(patch):
        return needs_restart(patch, Config(), Config.model_validate(patched({}, patch)))

    for change in ({"tls": "off"}, {"public_url": "https://x"}, {"host": "::"}, {"port": 1}):
        assert restarts({"fleet": change})
    assert restarts({"server": {"port": 1}})
    assert restarts({"api": {"host": "::"}})
    assert not restarts({"fleet": {"port": 4410, "heartbeatTimeoutSeconds": 60}})


@pytest.mark.parametrize(
    ("pasted", "remote", "key"),
    [
        ("https://github.com/Acme/my.site.git", "Acme/my.site", "my-site"),
        ("https://token@github.com/acme/web/", "acme/web", "web"),
        ("git@github.com:acme/web.git", "acme/web", "web"),
        ("https://github.com.test/acme/web", "https://github.com.test/acme/web", "web"),
    ],
)
def test_a_pasted_remote_gets_its_short_form_and_a_key(pasted, remote, key):
    assert short_remote(pasted, "https://github.com") == remote
    assert key_for(remote) == key
