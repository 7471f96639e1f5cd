"""The sub-tasks that a planning agent proposes, in a real sandbox."""

import json

import pytest

from brevi.protocol.work.splitting import SubTask
from brevi.rules.splitting import blockers_of
from tests.worker.phases.rig import Rig

GOOD = [{"title": "Add it", "repo": "lib"}, {"title": "Use it", "repo": "sample", "after": [1]}]
OFFER = {"split_repos": ["sample", "lib"]}


def with_second(**fields):
    return json.dumps([GOOD[0], GOOD[1] | fields])


# Each file, and the words that it goes back with. A run has three tries.
BAD = [
    [("[{", "not JSON"), ('{"subtasks": []}', "must hold a JSON list"), ("[" * 99_000, "not JSON")],
    [
        (with_second(repo="prod"), "unknown repository 'prod'; use one of sample, lib"),
        (json.dumps([GOOD[0] | {"after": [2]}, GOOD[1]]), "Sub-task 1 comes after 2"),
        (json.dumps([GOOD[0]] * 11), "this one has 11"),
    ],
    [
        (with_second(verify="true"), "Sub-task 2: verify: Extra inputs"),
        (with_second(title="Use\u202e it"), "invisible"),
        (with_second(description="x" * 1001), "at most 1000"),
    ],
]


def writing(*files):
    """An agent that writes the next of these files at each turn, and keeps its prompts."""
    cases = "\n".join(f"{turn}) cat > /out/subtasks.json <<'END'\n{text}\nEND\n;;" for turn, text in enumerate(files))
    return f"""turn=$(ls /out | grep -c prompt); cat > /out/prompt$turn; echo A plan > /out/plan.md
case $turn in {cases}
esac"""


@pytest.mark.parametrize("tries", BAD)
async def test_a_bad_file_goes_back_with_the_reason_until_the_run_fails(tmp_path, tries):
    rig = Rig(tmp_path)
    files, reasons = zip(*tries, strict=True)
    done = await rig.run(writing(*files), plan_only=True, prompts=OFFER)
    assert done.error_code == "agent"
    assert done.plan is None
    told = [rig.host.artifacts["prompt1"].decode(), rig.host.artifacts["prompt2"].decode(), done.error]
    for reason, words in zip(reasons, told, strict=True):
        assert reason in words


async def test_a_mended_file_is_proposed_and_one_that_was_not_asked_for_is_not(tmp_path):
    rig = Rig(tmp_path)
    done = await rig.run(writing("nonsense", json.dumps(GOOD)), plan_only=True, prompts=OFFER)
    assert done.plan.sub_tasks == [SubTask(**each) for each in GOOD]
    assert b'one of ["sample", "lib"]' in rig.host.artifacts["prompt0"]

    done = await rig.run(writing(json.dumps(GOOD), "[]"), plan_only=True, key="T-OTHER")
    assert done.outcome == "waiting"
    assert done.plan.sub_tasks is None
    assert b"subtasks.json" not in rig.host.artifacts["prompt0"]
    assert b"cannot be split" in rig.host.artifacts["prompt1"]


def test_a_sub_task_is_blocked_by_all_that_it_needs_in_its_own_repository():
    parts = [("lib", []), ("lib", [1]), ("web", [2]), ("lib", [3])]
    sub_tasks = [SubTask(title="Do it", repo=repo, after=after) for repo, after in parts]
    assert [blockers_of(sub_tasks, number) for number in (1, 2, 3, 4)] == [[], [1], [2], [1, 2, 3]]
