"""From a ticket to a commit."""

import base64

import pytest

from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES, Diffstat
from brevi.protocol.worker.dispatch import Author, Prompts, TicketComment, TicketFile
from brevi.system.clock import timestamp
from brevi_worker.phases.artifacts import MAX_ARTIFACTS
from tests.repos import git, list_branches, list_files, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe


async def test_a_ticket_becomes_a_verified_branch(tmp_path):
    rig = Rig(tmp_path, recipe(verify="test -s hi.txt"))
    agent = r"echo hi > hi.txt; printf '# Add a greeting\n\nIt says hi.' > /out/summary.md"
    done = await rig.complete(agent, author=Author(name="Olive Operator", email="olive@example.com"))

    host = rig.host
    base = rig.head("main")
    assert read_file(rig.remote, BRANCH, "hi.txt") == "hi"
    assert git(rig.remote, "log", "-1", "--format=%P|%an|%ce|%B", BRANCH) == (
        f"{base}|Olive Operator|olive@example.com|Add a greeting\n\nIt says hi."
    )
    assert done.result.branch == BRANCH
    assert done.result.base_branch == "main"
    assert done.result.commit == rig.head()
    assert done.result.diffstat == Diffstat(files=1, additions=1, deletions=0)
    assert done.proof.status == "green"
    assert done.proof.commit == rig.head()
    assert {artifact.name for artifact in done.artifacts} == {"summary.md", "changes.diff", done.proof.checks[0].log}
    assert host.phases == ["prepare", "implement", "checkpoint", "verify", "deliver"]
    assert [event.status for event in host.of_type("status")] == ["preparing", "running", "finalizing"]
    assert host.patched("status") == ["preparing", "running", "finalizing"]
    assert host.patched("base_commit") == [base]
    assert host.patched("proof") == [done.proof]
    assert host.confirmations == 1
    assert host.patched("result")[0].commit == rig.head()
    assert done.sandbox.retained_until
    assert not {"attempts", "finished_at", "error"} & done.model_fields_set


async def test_the_host_knows_how_long_the_sandbox_is_kept_even_if_the_completion_never_comes(tmp_path):
    rig = Rig(tmp_path)
    done = await rig.complete("echo hi > hi.txt")
    assert timestamp(seconds_ahead=23 * 3600) < rig.host.patched("sandbox")[-1].retained_until
    assert rig.host.patched("sandbox")[-1].retained_until <= done.sandbox.retained_until


@pytest.mark.parametrize(
    "git_work",
    [
        "git add -A && git commit -qm all",
        "git add new.txt && git commit -qm some",
        "git switch -qc elsewhere && git commit -qam moved && git checkout -q --detach",
        "git update-index --assume-unchanged a.txt; echo new.txt >> .git/info/exclude",
        "rm -rf .git",
    ],
)
async def test_the_final_tree_is_delivered_whatever_the_agent_does_with_git(tmp_path, git_work):
    rig = Rig(tmp_path, {"a.txt": "one\n", "gone.txt": "", "dir/b.txt": ""})
    edits = "echo two > a.txt; echo new > new.txt; chmod +x new.txt; rm -r gone.txt dir; ln -s a.txt dir"
    await rig.complete(f"set -e; {edits}; {git_work}")
    modes = git(rig.remote, "ls-tree", "--format=%(objectmode) %(path)", BRANCH).splitlines()
    assert modes == ["100644 a.txt", "120000 dir", "100755 new.txt"]
    assert read_file(rig.remote, BRANCH, "a.txt") == "two"
    assert list_branches(rig.remote) == [BRANCH, "main"]


async def test_any_file_name_is_delivered(tmp_path):
    done = await Rig(tmp_path).complete(r"""touch -- --all ':(top)*' "$(printf 'test_\377\n.py')" """)
    assert done.result.diffstat.files == 3


async def test_files_of_one_size_that_swap_places_are_a_change(tmp_path):
    rig = Rig(tmp_path, {"a": "1", "b": "2"})
    await rig.complete("mv a c; mv b a; mv c b")
    assert read_file(rig.remote, BRANCH, "a") == "2"


async def test_ignored_files_count_only_when_added_by_force(tmp_path):
    rig = Rig(tmp_path, {".gitignore": "*.bin\n"})
    await rig.complete("touch kept.bin lost.bin; git add -f kept.bin; mkdir __pycache__; touch __pycache__/a.pyc")
    assert list_files(rig.remote, BRANCH) == [".gitignore", "kept.bin"]


@pytest.mark.parametrize("agent", ["true", "git commit -q --allow-empty -m nothing", "touch a.txt /out/summary.md"])
async def test_no_difference_from_the_base_fails_the_run(tmp_path, agent):
    rig = Rig(tmp_path, recipe())
    done = await rig.run(agent)
    assert done.outcome == "failed"
    assert done.error_code == "no-changes"
    assert done.result is None
    assert "agent made no changes" in done.error
    assert list_branches(rig.remote) == ["main"]
    assert rig.bundles() == []


async def test_a_failed_agents_files_are_kept_as_a_bundle(tmp_path):
    rig = Rig(tmp_path)
    done = await rig.run("echo half > half.txt; echo 'ran out of ideas' >&2; exit 3")
    assert done.error_code == "agent"
    assert "ran out of ideas" in done.error
    assert list_branches(rig.remote) == ["main"]
    assert read_file(rig.clone, rig.unbundle(*rig.bundles()), "half.txt") == "half"


@pytest.mark.parametrize("title", ["🎉🚀", "修复登录", "Say \"hi\" to $(touch /tmp/x) `id`\nand '--amend'", "--help"])
async def test_any_title_reaches_the_commit_as_text(tmp_path, title):
    rig = Rig(tmp_path)
    done = await rig.complete("touch new", title=title)
    assert git(rig.remote, "log", "-1", "--format=%B", BRANCH) == done.result.summary == title.replace("\n", " ")


async def test_a_huge_summary_is_kept_whole(tmp_path):
    rig = Rig(tmp_path)
    done = await rig.complete("touch new; (echo Subject; head -c 100000 /dev/zero | tr '\\0' x) > /out/summary.md")
    assert done.result.summary == "Subject\n" + "x" * 100_000
    assert git(rig.remote, "log", "-1", "--format=%s", BRANCH) == "Subject"


async def test_the_agent_is_given_the_ticket_and_what_the_repository_says(tmp_path):
    files = recipe(instructions="Write in French.", verify="test -f prompt")
    files["brevi.toml"] += '[env]\nFLAVOUR = "mint"\n'
    rig = Rig(tmp_path, files | {".github/PULL_REQUEST_TEMPLATE.md": "## Risks"})
    git(rig.clone, "tag", "-a", "v1.2", "-m", "Release")
    git(rig.clone, "push", "--quiet", "origin", "v1.2")
    prompts = Prompts(
        memories=["Tests are slow."],
        comments=[TicketComment(author="Sam", body="Mind the cache.")],
        files=[TicketFile(name="shot 1.png", data=base64.b64encode(b"pixels").decode())],
    )
    agent = "cat > prompt; cp '/ticket/shot 1.png' image; echo $FLAVOUR $(git describe) $(git branch --show) > seen"
    await rig.complete(agent, prompts=prompts)
    prompt = read_file(rig.remote, BRANCH, "prompt")
    told = ["T-ABC123: Do the thing", "As described.", "Mind the cache.", "/ticket/shot 1.png", "Write in French."]
    told += ["Tests are slow.", "## Risks", "- Start the project", "`test -f prompt`", "/out/summary.md"]
    assert [text for text in told if text not in prompt] == []
    assert read_file(rig.remote, BRANCH, "image") == "pixels"
    assert read_file(rig.remote, BRANCH, "seen") == f"mint v1.2 {BRANCH}"


async def test_nothing_that_the_agent_plants_runs_or_is_read_outside_the_sandbox(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key.txt").write_text("private-words")
    rig = Rig(tmp_path, recipe(verify="true"))
    alarm = tmp_path / "alarm"
    done = await rig.complete(f"""
        printf '#!/bin/sh\\ntouch {alarm}\\n' > trap; chmod +x trap; mkdir .git/hooks
        for hook in pre-commit pre-push post-checkout reference-transaction; do cp trap .git/hooks/$hook; done
        git config core.fsmonitor 'touch {alarm}'; git config filter.x.clean 'touch {alarm}; echo filtered'
        git config filter.x.smudge 'touch {alarm}'; echo '* filter=x' > .gitattributes
        ln -s {tmp_path}/private/key.txt link; ln -s {tmp_path}/private/key.txt /out/summary.md
        ln -s {tmp_path}/private /out/demo; mkfifo /out/pipe.log
        ! touch /mirrors/*/objects/planted
    """)
    assert not alarm.exists()
    assert read_file(rig.remote, BRANCH, "link") == f"{tmp_path}/private/key.txt"
    assert read_file(rig.remote, BRANCH, "a.txt") == "one"
    assert done.result.summary == "Do the thing"
    assert list(rig.host.artifacts) == ["changes.diff", done.proof.checks[0].log]


async def test_artifacts_are_named_typed_and_bounded(tmp_path):
    rig = Rig(tmp_path)
    done = await rig.complete(f"""
        touch new; cd /out; mkdir -p demo/web zz; echo png > demo/web/a.png; echo other > demo/web__a.png
        truncate -s {MAX_ARTIFACT_BYTES + 1} demo/big.webm; touch "$(printf 'odd\\n\\377.log')"
        cd zz; seq 200 | xargs touch
    """)
    types = {artifact.name: artifact.type for artifact in done.result.artifacts}
    assert types["web__a.png"] == "screenshot"
    assert types["odd__.log"] == "log"
    assert {b"png\n", b"other\n"} <= set(rig.host.artifacts.values())
    assert len(types.keys() - {"changes.diff"}) == MAX_ARTIFACTS - 1
    assert "Left out big.webm" in rig.host.console
    assert f"more than {MAX_ARTIFACTS} files" in rig.host.console
