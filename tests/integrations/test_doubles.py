"""The parts of the doubles that the clients' tests do not reach."""

import base64
import os
import random
import subprocess

import httpx
import pytest

from brevi.integrations.linear import queries


@pytest.fixture
def git(github, tmp_path):
    def git(*arguments, token=github.token):
        header = "Authorization: Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
        settings = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraheader", "GIT_CONFIG_VALUE_0": header}
        environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"} | (settings if token else {})
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True).returncode == 0

    return git


def test_git_needs_a_live_token_for_a_private_repository(github, git):
    private = github.add_repo("acme/web", {"a": "1"})
    public = github.add_repo("acme/open", {"a": "1"}, private=False)
    token = github.oauth.grant()["access_token"]
    assert git("ls-remote", f"{private.url}.git", token=token)
    assert git("ls-remote", public.url, token=None)

    github.advance(9 * 3600)

    assert not git("ls-remote", f"{private.url}.git", token=token)
    assert not git("ls-remote", f"{private.url}.git", token=None)
    assert set(github.git_tokens) == {token}


def test_a_push_moves_the_pull_request_and_respects_a_lease(github, git, tmp_path):
    repo = github.add_repo("acme/web", {"a": "1"})
    first = repo.commit({"a": "2"}, branch="topic")
    pull = repo.add_pull("topic")
    assert git("clone", "--branch", "topic", f"{repo.url}.git", ".")
    (tmp_path / "large").write_bytes(random.Random(0).randbytes(2 * 2**20))  # git sends this in chunks
    assert git("add", "large")
    assert git("commit", "-m", "Add a file")
    github.lose_answer("push")

    assert not git("push", f"--force-with-lease=topic:{first}")
    assert not git("push", "origin", "HEAD:refs/pull/2/head")
    assert [write.detail for write in github.writes] == [{"refs/heads/topic": pull.head_sha}]
    assert pull.head_sha != first

    ours = pull.head_sha
    theirs = repo.commit({"b": "3"}, branch="topic")
    assert not git("push", f"--force-with-lease=topic:{ours}")
    assert pull.head_sha == theirs


def test_linear_refuses_what_the_real_one_refuses(linear):
    def ask(query, authorization=linear.api_key, **variables):
        body = {"query": query, "variables": variables}
        headers = {"Authorization": authorization}
        response = httpx.post(f"{linear.url}/graphql", json=body, headers=headers, verify=False)
        return response.status_code, response.json().get("errors", [{"message": ""}])[0]["message"].partition(":")[0]

    comment = {"id": "00000000-0000-4000-8000-000000000000", "issueId": linear.add_issue().id, "body": "Hello"}
    costly = "{ issues(first: 250) { nodes { comments { nodes { id } } } } }"

    assert ask(queries.VIEWER, f"Bearer {linear.api_key}")[0] == 400
    assert ask(costly) == (400, "Query too complex")
    assert ask("{ issues(first: 251) { nodes { id } } }") == (200, "Argument Validation Error")
    assert ask(queries.CREATE_COMMENT, **comment) == (200, "")
    assert ask(queries.CREATE_COMMENT, **comment) == (200, "conflict on insert of Comment")
