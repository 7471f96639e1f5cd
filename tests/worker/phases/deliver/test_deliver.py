"""Pushes, and the people who push beside us."""

import pytest

from brevi.protocol.settings.config import RepoConfig
from brevi.protocol.worker.dispatch import GitAccess
from brevi.protocol.worker.frames import RepoQuery
from brevi_worker.controls import Controls
from brevi_worker.phases.deliver import pushing
from tests.repos import (
    PERSON,
    commit,
    git,
    is_ancestor,
    list_branches,
    list_files,
    push_commit,
    read_file,
    write_files,
)
from tests.worker.phases.rig import BRANCH, Host, Rig, recipe


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, recipe(verify="true"))


@pytest.mark.parametrize("base", ["trunk", "release/#1(final)@x", "naïve"])
async def test_any_base_branch_that_git_accepts_works(tmp_path, base):
    rig = Rig(tmp_path, branch=base)
    assert (await rig.complete("git rev-parse --verify 'origin/" + base + "' > new")).result.base_branch == base
    done = await rig.complete("touch new", key="T-2", repo={"default_branch": base})
    assert git(rig.remote, "rev-parse", f"{done.result.commit}^") == rig.head(base)


async def test_a_rerun_builds_on_what_a_person_pushed_before_it(rig):
    await rig.complete("touch first")
    theirs = push_commit(rig.clone, BRANCH, {"theirs": ""})
    await rig.complete("test -f theirs && touch second", attempt=2)
    assert git(rig.remote, "rev-parse", f"{BRANCH}^") == theirs


@pytest.mark.parametrize("when", ["implement", "verify"])
async def test_a_push_during_the_run_is_kept_and_verified(rig, when):
    await rig.complete("touch first")
    theirs = []
    push = {when: lambda: theirs.append(push_commit(rig.clone, BRANCH, {"theirs": ""}))}
    done = await rig.complete("touch second", attempt=2, at=push)
    assert is_ancestor(rig.remote, theirs[0], BRANCH)
    assert {"first", "second", "theirs"} <= set(list_files(rig.remote, BRANCH))
    assert done.proof.commit == done.result.commit == rig.head()


async def test_the_agent_sees_a_persons_commits_when_it_has_to_fix_the_merge(tmp_path):
    rig = Rig(tmp_path, recipe(verify="test ! -f theirs -o -f fixed"))
    push = {"verify": lambda: push_commit(rig.clone, BRANCH, {"theirs": ""})}
    await rig.complete("touch ours; test ! -f theirs || touch fixed", at=push)
    assert {"ours", "theirs", "fixed"} <= set(list_files(rig.remote, BRANCH))


def push_a_conflict(rig):
    push_commit(rig.clone, BRANCH, {"a.txt": "theirs\n"})


def rewrite(rig):
    git(rig.clone, "push", "--quiet", "--force", "origin", f"{rig.head('main')}:refs/heads/{BRANCH}")


@pytest.mark.parametrize(("act", "says"), [(push_a_conflict, "conflict with ours in a.txt"), (rewrite, "rewrote")])
async def test_a_push_that_cannot_be_merged_stops_the_run_and_both_sides_are_kept(rig, act, says):
    await rig.complete("touch first")
    theirs = []
    done = await rig.run(
        "echo ours > a.txt", attempt=2, at={"implement": lambda: (act(rig), theirs.append(rig.head()))}
    )
    assert done.error_code == "conflict"
    assert says in done.error
    assert [rig.head()] == theirs
    assert read_file(rig.clone, rig.unbundle(*rig.bundles()), "a.txt") == "ours"


async def test_a_branch_whose_work_is_merged_starts_again_from_the_base(rig):
    await rig.complete("touch first")
    base = push_commit(rig.clone, "main", {"first": "", "later": ""}, "Squashed, with more")
    await rig.complete("touch second", attempt=2)
    assert git(rig.remote, "rev-parse", f"{BRANCH}^") == base


async def test_a_refused_push_keeps_the_work_and_a_retry_pushes_it_without_the_agent(rig):
    write_files(rig.remote, {"hooks/pre-receive": "#!/bin/sh\necho 'frozen for release' >&2; exit 1"})
    done = await rig.run("echo work > new")
    assert done.error_code == "git"
    assert "frozen for release" in done.error
    kept = rig.unbundle(*rig.bundles())

    write_files(rig.remote, {"hooks/pre-receive": None})
    await rig.complete("exit 1", attempt=2)
    assert rig.head() == kept
    assert not list(rig.workspace().glob("*.bundle"))


async def test_a_push_that_fails_once_is_tried_again_under_a_fresh_lease(rig, monkeypatch):
    monkeypatch.setattr(pushing, "RETRY_SECONDS", (0, 0))
    write_files(rig.remote, {"hooks/pre-receive": '#!/bin/sh\nrm "$0"; kill -9 $PPID'})
    await rig.complete("touch new")
    assert rig.host.confirmations == 2
    assert "new" in list_files(rig.remote, BRANCH)


async def test_a_push_that_fails_after_landing_is_not_repeated(rig):
    hook = '#!/bin/sh\ncat >/dev/null; test "$1" != committed || { touch killed; kill -9 $PPID; }'
    write_files(rig.remote, {"hooks/reference-transaction": hook})
    done = await rig.complete("touch new")
    assert (rig.remote / "killed").exists()
    assert done.result.commit == rig.head()
    assert rig.host.confirmations == 1


async def test_nothing_is_pushed_without_the_lease(rig):
    class LostError(Exception):
        pass

    class Fenced(Host):
        async def confirm_lease(self):
            raise LostError

    dispatch = rig.dispatch("touch new")
    with pytest.raises(LostError):
        await rig.executor.execute(dispatch, Fenced(), Controls(dispatch))
    assert list_branches(rig.remote) == ["main"]


async def test_a_local_repositorys_working_tree_and_current_branch_are_never_touched(rig):
    local = rig.clone
    git(local, "config", "receive.denyCurrentBranch", "updateInstead")
    first = await rig.complete("touch first", repo={"remote": str(local)})
    assert git(local, "log", "-1", "--format=%an %ae", BRANCH) == " ".join(PERSON)
    git(local, "switch", "--quiet", BRANCH)

    second = await rig.complete("touch second", attempt=2, repo={"remote": str(local)})
    assert second.result.branch == f"{BRANCH}.2"
    assert second.result.base_branch == "main"
    assert git(local, "rev-parse", "HEAD", f"{BRANCH}.2^").split() == [first.result.commit] * 2
    assert git(local, "status", "--porcelain") == ""

    third = await rig.complete("touch third", attempt=3, repo={"remote": str(local)}, run={"result": second.result})
    assert git(local, "rev-parse", f"{third.result.branch}^") == second.result.commit


async def test_a_given_commit_of_the_operators_checkout_is_the_base(rig):
    unpushed = commit(rig.clone, {"unpushed": "", "brevi.toml": "broken, but replaced by the dispatch's"})
    commit(rig.clone, {"later": ""})
    done = await rig.complete("touch new", base_commit=unpushed, repo={"path": str(rig.clone), "verify": "true"})
    assert git(rig.remote, "rev-parse", f"{BRANCH}^") == unpushed
    assert done.result.diffstat.files == 1
    assert done.proof.status == "green"


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda path: path.mkdir(), "is not a git repository"),
        (lambda path: git(path.parent, "init", "--quiet", path), "has no commits yet"),
    ],
)
async def test_a_path_that_is_no_usable_repository_is_named(rig, make, says):
    make(rig.folder / "other")
    done = await rig.run("touch new", repo={"remote": str(rig.folder / "other")})
    assert done.error_code == "git"
    assert done.error.startswith(f"{rig.folder / 'other'} {says}")


async def test_a_query_names_the_base_and_the_commits_that_have_reached_it(rig):
    merged, waiting = [(await rig.complete(f"touch {name}", key=name)).result.commit for name in ("one", "two")]
    base = push_commit(rig.clone, "main", {"one": ""}, "Squashed")
    query = RepoQuery(
        request_id="q",
        repo=RepoConfig(remote=str(rig.remote)),
        github=GitAccess(),
        commits=[merged, waiting, "0" * 40],
    )
    answer = await rig.new_executor(rig.folder / "other-worker").answer(query)
    assert answer.base_commit == base
    assert answer.merged == [merged]
    assert answer.error is None

    query.repo.default_branch = "nope"
    assert "no branch named nope" in (await rig.executor.answer(query)).error


async def test_the_diff_is_the_whole_change_at_the_last_pushed_head(tmp_path):
    rig = Rig(tmp_path, recipe(verify="test -f second"))
    token = "ghp_" + "x7" * 18
    agent = f"if test -f first; then echo {token} > second; else echo two > a.txt; touch first; fi"
    push_commit(rig.clone, "main", {"leaked": token})  # or the commit would not be pushed at all
    await rig.complete(f"{agent}; echo forged > /out/changes.diff", config={"github": {"token": token}})
    expected = git(rig.remote, "diff", f"main...{BRANCH}").replace(token, "***")
    assert rig.host.artifacts["changes.diff"].decode().strip() == expected
    assert [event.artifact.name for event in rig.host.of_type("artifact")].count("changes.diff") == 2


async def test_a_huge_diff_is_cut_between_lines(tmp_path):
    rig = Rig(tmp_path)
    await rig.complete("seq 400000 > a-large-file; for n in 1 2 3 4 5 6; do seq 140000 > part$n; done")
    diff = rig.host.artifacts["changes.diff"]
    assert b"Binary files /dev/null and b/a-large-file differ" in diff
    assert diff.endswith(b"\n\\ The diff is cut here, at 4 MiB.\n")
    assert len(diff) < 4 * 2**20 + 100
