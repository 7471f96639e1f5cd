"""Files that the agent leaves behind, and files that the remote refuses."""

import tracemalloc

import pytest

from brevi_worker.git.push import refusal_kind
from brevi_worker.phases.tidy.stray_rules import is_worth_reading, judge_by_content
from tests.doubles.model_server import ModelServer
from tests.repos import git, list_branches, list_files, push_commit, read_file, write_files
from tests.worker.phases.rig import BRANCH, Rig, agent_on, call_model, recipe

WRITE_ENV = "echo DB_PASSWORD=hunter22 > .env"
KEY_HEADER = "-----BEGIN OPENSSH " + "PRIVATE KEY-----"
PRIVATE_KEY = f"{KEY_HEADER}\n{'b3Bl' * 17}\n"
CORE = b"\x7fELF" + bytes(12) + b"\4\0"
SQL_HEADER = "--\n-- PostgreSQL database dump\n--\nCREATE TABLE users ();\n"
SIZE_REFUSALS = {
    "GitHub": "error: File $path is 120.00 MB; this exceeds GitHub's file size limit of 100.00 MB",
    "GitLab": "GitLab: one or more blobs which exceed the 100.0MiB limit: - $id (223 MiB)",
    "a hook": "Sorry, a file is too large",
}
SECRET_REFUSALS = {
    "GitHub": "- Push cannot contain secrets; path: $path:1",
    "GitLab": "PUSH BLOCKED: Secrets detected in code changes -- $path:1 GitLab Personal Access Token",
    "a hook": "leaks found: 1",
}


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, recipe(verify="true"))


def turns(first, later):
    """An agent that keeps its last prompt, and does `later` in every turn but its first."""
    return f"cat > /out/prompt.txt; if test -f ~/began; then {later}; else touch ~/began; {first}; fi"


def ever_pushed(rig):
    """The name of every file in any commit that the remote has been given."""
    listing = git(rig.remote, "cat-file", "--batch-all-objects", "--batch-check").splitlines()
    commits = [line.split()[0] for line in listing if " commit " in line]
    return {name for commit in commits for name in list_files(rig.remote, commit)}


def refuse(rig, condition, message):
    """Have the remote refuse a push with any new file for which the shell `condition` on `$id` holds."""
    hook = f"""#!/bin/sh
        read old new ref
        echo "$new" >> attempts
        git rev-list --objects "$new" --not --all | while read id path; do
            if test "$(git cat-file -t "$id")" = blob && {condition}; then echo "{message}" >&2; exit 1; fi
        done"""
    write_files(rig.remote, {"hooks/pre-receive": hook})


def refuse_large(rig, message=SIZE_REFUSALS["GitHub"]):
    refuse(rig, 'test "$(git cat-file -s "$id")" -gt 50000', message)


def refuse_tokens(rig, message):
    refuse(rig, 'git cat-file blob "$id" | grep -q tok_live', message)


def judge(path, content):
    data = content if isinstance(content, bytes) else content.encode()
    return judge_by_content(path, data) if is_worth_reading(path, len(data)) else None


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        (".env", "DB_PASSWORD=hunter22\n", "password"),
        ("api/.env.production", '\ufeffexport STRIPE_KEY = "abc123def" # live\r\n', "password"),
        (".env", "DB_PASSWORD=hunter22\r\n".encode("utf-16"), "password"),
        ("prod.env", "DATABASE_URL=postgres://app:hunter22@db/app\n", "password"),
        (".npmrc", "//registry.example/:_authToken=abc123def\n", "password"),
        (".netrc", "machine a login b password c\n", "password"),
        ("deploy_key", PRIVATE_KEY, "private key"),
        ("account.json", repr(PRIVATE_KEY), "private key"),
        ("backup.sql", SQL_HEADER + "COPY users FROM stdin;\n" + "1\n" * 99999, "database"),
        ("app.db", "SQLite format 3\0", "database"),
        ("tests/core.1234", CORE + bytes(99999), "memory dump"),
    ],
    ids=lambda value: value[:20],
)
def test_a_stray_file_is_known_by_its_content(path, content, reason):
    assert reason in judge(path, content)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (".env.example", "DB_PASSWORD=hunter22\n"),
        ("example.env", "DB_PASSWORD=hunter22\n"),
        (".env.test", "DB_PASSWORD=hunter22\n"),
        (".env", "PORT=3000\nAPI_KEY=\nPASSWORD=changeme\nTOKEN=${TOKEN}\n# SECRET=hunter22\nTOKEN_TTL=3600\n"),
        (".npmrc", "//registry.example/:_authToken=${NPM_TOKEN}\n"),
        ("tests/fixtures/server.key", PRIVATE_KEY),
        ("pkg/testdata/app.db", "SQLite format 3\0"),
        ("tls_test.go", PRIVATE_KEY),
        ("pem.py", f'HEADER = "{KEY_HEADER}"\n'),
        ("db/tables.sql", SQL_HEADER),
        ("db/0001.sql", "INSERT INTO roles VALUES (1);\n"),
        ("bin/core", "#!/bin/sh\n"),
    ],
    ids=lambda value: value[:20],
)
def test_examples_fixtures_and_lookalikes_raise_no_alarm(path, content):
    assert judge(path, content) is None


@pytest.mark.parametrize("removal", ["rm .env", "echo .env > .gitignore"])
async def test_a_secret_that_the_agent_removes_is_in_no_pushed_commit(rig, removal):
    done = await rig.complete(turns(f"touch work; {WRITE_ENV}", removal))
    assert b"- .env: it looks like it holds a password" in rig.host.artifacts["prompt.txt"]
    assert "work" in list_files(rig.remote, BRANCH)
    assert ".env" not in ever_pushed(rig)
    assert done.result.stray_files is None
    assert done.proof.commit == rig.head()
    assert git(rig.remote, "log", "--reverse", "--format=%s", f"main..{BRANCH}").startswith("Do the thing")


async def test_nor_is_the_password_that_it_takes_out_of_the_file(rig):
    await rig.complete(turns(WRITE_ENV, "echo DB_PASSWORD= > .env"))
    assert read_file(rig.remote, BRANCH, ".env") == "DB_PASSWORD="
    assert "hunter22" not in git(rig.remote, "log", "--patch", BRANCH)


async def test_what_stays_goes_back_once_and_is_named_even_after_a_retry(rig):
    done = await rig.complete(WRITE_ENV)
    assert rig.host.phases.count("implement") == 2
    assert [note.path for note in done.result.stray_files] == [".env"]
    done = await rig.complete("touch more", attempt=2)
    assert rig.host.phases.count("implement") == 1
    assert [note.path for note in done.result.stray_files] == [".env"]


async def test_files_that_the_base_has_are_not_stray_even_when_moved(rig):
    push_commit(rig.clone, "main", {".env": "PASSWORD=hunter22\n", "old.key": PRIVATE_KEY})
    done = await rig.complete("echo PORT=1 >> .env; mv old.key new.key")
    assert rig.host.phases.count("implement") == 1
    assert done.result.stray_files is None


async def test_a_large_file_goes_back_without_being_read(rig):
    tracemalloc.start()
    try:
        await rig.complete(turns("touch work; truncate -s 40M data", "rm data"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert b"- data: it is large, at 40 MiB" in rig.host.artifacts["prompt.txt"]
    assert "data" not in ever_pushed(rig)
    assert peak < 20 * 2**20


async def test_what_cannot_be_delivered_goes_back_once_and_is_named(rig):
    done = await rig.complete(turns("touch work; mkdir venv; touch venv/pyvenv.cfg venv/lib.py", "true"))
    assert b"these will not be delivered" in rig.host.artifacts["prompt.txt"]
    assert rig.host.phases.count("implement") == 2
    assert [note.path for note in done.result.left_out] == ["venv/"]


async def test_each_candidate_of_a_race_hears_of_its_own_strays(rig):
    await rig.complete(turns(f"touch work; {WRITE_ENV}", "rm .env"), race=["exec", "exec"])
    assert ".env" not in ever_pushed(rig)


async def test_unfinished_work_is_pushed_without_a_secret_or_a_workflow(rig):
    spent = {"lease": {"allowance_usd": 0, "allowance_ends": "budget"}}
    with ModelServer() as server:
        agent = agent_on(server, "exec", args=[f"touch work; {WRITE_ENV}; {call_model()}"])
        done = await rig.run(agent, **spent)
        assert done.error_code == "budget"
        assert "work" in list_files(rig.remote, BRANCH)
        agent = agent_on(server, "exec", args=[f"test -f .env && touch .travis.yml; {call_model()}"])
        done = await rig.run(agent, attempt=2, **spent)
    assert done.result.diffstat.files == 2
    assert ".travis.yml" not in list_files(rig.remote, BRANCH)
    assert ".env" not in ever_pushed(rig)


async def test_the_work_is_not_lost_when_the_agent_fails_while_tidying(rig):
    done = await rig.run(turns(f"touch work; {WRITE_ENV}", "exit 1"))
    assert done.error_code == "agent"
    assert "work" in list_files(rig.remote, BRANCH)
    assert ".env" not in ever_pushed(rig)


@pytest.mark.parametrize("remote", [*SIZE_REFUSALS, "maxInputSize"])
@pytest.mark.parametrize("answer", ["rm data.bin", "true", "head -c 99999 /dev/urandom > data.bin"])
async def test_a_file_that_is_too_large_for_the_remote_leaves_every_commit(rig, remote, answer):
    if remote == "maxInputSize":
        git(rig.remote, "config", "receive.maxInputSize", "50000")
    else:
        refuse_large(rig, SIZE_REFUSALS[remote])
    done = await rig.complete(turns("touch work; head -c 99999 /dev/urandom > data.bin", answer))
    assert b"- data.bin: the remote refuses it as too large" in rig.host.artifacts["prompt.txt"]
    assert rig.host.phases.count("implement") == 2
    assert "work" in list_files(rig.remote, BRANCH)
    assert "data.bin" not in ever_pushed(rig)
    assert [note.path for note in done.result.left_out or ()] == ([] if answer.startswith("rm") else ["data.bin"])
    assert done.proof.commit == rig.head()


async def test_a_change_that_is_nothing_but_a_refused_file_stops_the_run(rig):
    refuse_large(rig)
    done = await rig.run("seq 99999 > data.bin")
    assert "refuses data.bin, which is the whole change" in done.error
    done = await rig.run("seq 99999 > data.bin", attempt=2)
    assert done.error_code == "no-changes"
    assert list_branches(rig.remote) == ["main"]


@pytest.mark.parametrize("remote", SECRET_REFUSALS)
async def test_a_secret_that_push_protection_refuses_leaves_every_commit(rig, remote):
    refuse_tokens(rig, SECRET_REFUSALS[remote])
    await rig.complete(turns("echo tok_live > a.txt", "echo from-the-environment > a.txt"))
    assert b"The push was refused" in rig.host.artifacts["prompt.txt"]
    assert read_file(rig.remote, BRANCH, "a.txt") == "from-the-environment"


async def test_a_retry_goes_to_the_agent_rather_than_push_a_refused_commit_again(rig):
    refuse_tokens(rig, SECRET_REFUSALS["a hook"])
    done = await rig.run("touch work; echo tok_live > token")
    assert "leaks found" in done.error
    await rig.complete("rm token", attempt=2)
    attempts = (rig.remote / "attempts").read_text().split()
    assert len(attempts) == len(set(attempts)) == 2


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("error: RPC failed; HTTP 413 curl 22 The requested URL returned error: 413", "size"),
        ('remote: GitLab: File "a.zip" is larger than the allowed size of 10 MiB. Use Git LFS.', "size"),
        ("remote: Push contains files exceeding the size limit:", "size"),
        ("remote: warning: File a.zip is 61 MB; this is larger than GitHub's recommended maximum file size", None),
        ("remote: Push rejected for repository size exceeds limit.", None),
        ("remote: API rate limit exceeded, and the limit resets soon", None),
        ("remote: error: GH006: Protected branch update failed for refs/heads/secret-sauce.", None),
    ],
)
def test_only_a_refusal_that_the_agent_can_mend_is_its_business(said, kind):
    assert refusal_kind(said) == kind
