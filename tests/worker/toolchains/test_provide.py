"""Which copy of a tool a run gets, and what it is told when there is none."""

import os

import pytest

from brevi_worker.failure import RunFailedError
from tests.doubles.model_server import ModelServer, Say, Shell
from tests.repos import read_file
from tests.worker.phases.rig import BRANCH, Rig, agent_on, recipe
from tests.worker.phases.test_review import WORK, reviewed
from tests.worker.toolchains.channel import PLACEHOLDER
from tests.worker.toolchains.rig import ToolRig, give_the_worker
from tests.worker.workspace.test_terminal import attached


async def test_a_newer_node_is_in_every_sandbox_of_the_run_and_its_terminal(tmp_path, channel):
    channel.add("nodejs", "99.1.0", {"node": "echo v99.1.0"})
    is_new = '[ "$(node --version)" = v99.1.0 ]'
    files = recipe(tools="node@99", setup=is_new, start=is_new, verify=is_new)
    rig = Rig(tmp_path, files, tools_channel_url=channel.url)
    done = await rig.complete("node --version > seen.txt")
    assert done.proof.status == "green"
    assert read_file(rig.remote, BRANCH, "seen.txt").strip() == "v99.1.0"
    assert "Tools: node 99.1.0 (conda-forge)." in rig.host.console
    async with attached(rig) as viewer:
        viewer.type("node --version\n")
        await viewer.sees("v99.1.0")


async def test_the_agents_cli_keeps_the_workers_node_while_its_commands_get_the_repositorys(tmp_path, channel):
    channel.add("nodejs", "4.0.0", {"node": "echo v4.0.0"})
    rig = Rig(tmp_path, recipe(tools="node@4"), tools_channel_url=channel.url)
    with ModelServer([Shell("node --version > seen.txt"), Say("Done.")]) as server:
        await rig.complete(agent_on(server, "codex"))
    assert read_file(rig.remote, BRANCH, "seen.txt").strip() == "v4.0.0"


async def test_the_reviewers_commands_get_the_repositorys_tools(tmp_path, channel):
    channel.add("widget", "1.7")
    rig = Rig(tmp_path, recipe(tools="widget"), tools_channel_url=channel.url)
    reviewers = [Say("A flaw")] * 3 + [Shell("widget"), Say("NO FINDINGS")]
    _, _, codex = await reviewed(rig, WORK, reviewers)
    assert "widget 1.7" in codex[-1].text


async def test_an_install_is_read_only_knows_its_prefix_and_hides_its_dependencies_programs(tmp_path, channel):
    channel.add("helper", "1.0")
    channel.add("widget", "1.0", {"widget": f"{PLACEHOLDER}/bin/helper"}, depends=["helper"])
    script = 'widget && ! command -v helper && ! touch "$(command -v widget)" 2>/dev/null'
    assert await ToolRig(tmp_path, channel.url).sh(script, written={"widget": ""}) == "helper 1.0"


async def test_path_in_a_recipe_can_extend_the_sandboxs_own(tmp_path, channel):
    channel.add("widget", "1.0")
    rig = ToolRig(tmp_path, channel.url, {"bin/mine": "#!/bin/sh\nwidget"})
    assert await rig.sh("mine", written={"widget": ""}, env={"PATH": "/workspace/bin:$PATH"}) == "widget 1.0"


async def test_poetry_brings_a_python_and_a_second_run_asks_the_channel_nothing(tmp_path, channel):
    channel.add("poetry", "2.1.0")
    rig = ToolRig(tmp_path, channel.url)
    assert await rig.sh("poetry", detected={"poetry": ""}) == "poetry 2.1.0"
    channel.requests.clear()
    async with rig.job(detected={"poetry": "2"}) as job:
        origins = {tool.name: tool.origin for tool in job.tools.described}
    assert origins == {"python": "worker", "poetry": "conda-forge"}
    assert channel.requests == []


@pytest.mark.usefixtures("npm")
@pytest.mark.parametrize(
    ("name", "version", "package"),
    [("pnpm", "9.1.0", "pnpm"), ("yarn", "1.22.0", "yarn"), ("yarn", "4.1.0", "@yarnpkg/cli-dist")],
)
async def test_package_managers_come_from_npm_with_no_script_run(tmp_path, channel, name, version, package):
    channel.add_to_npm("yarn", "1.0.0", "yarn")
    channel.add_to_npm("@yarnpkg/cli-dist", "4.9.0", "yarn")
    channel.add_to_npm(package, version, name, scripts={"preinstall": f"touch {tmp_path}/ran"})
    assert await ToolRig(tmp_path, channel.url).sh(name, written={name: version}) == f"{package} {version}"
    assert not (tmp_path / "ran").exists()


async def test_a_pnpm_that_needs_a_newer_node_gets_one(tmp_path, home, channel):
    give_the_worker(home, "node", "echo v20.1.0")
    give_the_worker(home, "pnpm", "echo 11.0.0")
    channel.add("nodejs", "22.14.0", {"node": "echo v22.14.0"})
    assert await ToolRig(tmp_path, channel.url).sh("node", detected={"node": ">=18", "pnpm": "11"}) == "v22.14.0"


async def test_no_script_of_a_conda_package_is_run(tmp_path, channel):
    channel.add("widget", "1.0", {"widget": "echo fine", ".widget-post-link.sh": f"touch {tmp_path}/ran"})
    assert await ToolRig(tmp_path, channel.url).sh("widget", written={"widget": ""}) == "fine"
    assert not (tmp_path / "ran").exists()


async def test_a_package_that_does_not_match_its_hash_is_refused(tmp_path, channel):
    channel.add("widget", "1.0")
    channel.add("other", "1.0")
    channel.files["/noarch/widget-1.0-0.tar.bz2"] = channel.files["/noarch/other-1.0-0.tar.bz2"]
    rig = ToolRig(tmp_path, channel.url)
    with pytest.raises(RunFailedError, match=r"Cannot install widget .*hash"):
        await rig.sh("true", written={"widget": ""})
    assert rig.installed() == []


async def test_the_channel_is_reached_through_the_workers_proxy(tmp_path, channel):
    channel.add("widget", "1.0")
    os.environ["HTTP_PROXY"] = channel.url
    assert await ToolRig(tmp_path, "http://mirror.invalid").sh("widget", written={"widget": ""}) == "widget 1.0"


async def test_the_workers_own_copy_is_used_and_asked_its_version_once_until_it_changes(tmp_path, home, channel):
    rig = ToolRig(tmp_path, channel.url)

    async def provide():
        async with rig.job(written={"widget": "2"}) as job:
            return job.tools

    give_the_worker(home, "widget", "echo widget 2.$(date +%N)")  # a new version each time it is asked
    first = await provide()
    assert (await provide()).identity == first.identity
    give_the_worker(home, "widget", "echo widget 2.5")
    changed = await provide()
    assert changed.identity != first.identity
    assert str(changed.described[0]) == "widget 2.5 (the worker's own)"
    assert channel.requests == []


@pytest.mark.parametrize("script", ["echo widget 1.0", "#!/not/in/the/sandbox"])
async def test_a_copy_that_is_too_old_or_cannot_start_is_passed_over(tmp_path, home, channel, script):
    give_the_worker(home, "widget", script)
    channel.add("widget", "2.0")
    assert await ToolRig(tmp_path, channel.url).sh("widget", detected={"widget": ">=2"}) == "widget 2.0"


async def test_a_worker_with_only_python3_answers_to_python(tmp_path, home, channel):
    give_the_worker(home, "python3", "echo 3.9.1")
    assert await ToolRig(tmp_path, channel.url).sh("python", written={"python": "3.9"}) == "3.9.1"


async def test_a_written_version_that_does_not_exist_fails_with_those_that_do(tmp_path, channel):
    for version in ("1.0", "2.0", "2.1"):
        channel.add("widget", version)
    rig = ToolRig(tmp_path, channel.url)
    with pytest.raises(RunFailedError, match=r"asks for widget 2\.5, but conda-forge has 1\.0, 2\.0, 2\.1;"):
        await rig.sh("true", written={"widget": "2.5"})
    with pytest.raises(RunFailedError, match="names gadget, but conda-forge has no such package"):
        await rig.sh("true", written={"gadget": ""})


async def test_a_detected_version_that_does_not_exist_gets_the_nearest(tmp_path, channel):
    for version in ("1.0", "2.1", "3.0"):
        channel.add("widget", version)
    rig = ToolRig(tmp_path, channel.url)
    assert await rig.sh("widget", detected={"widget": "2.5"}) == "widget 2.1"
    assert "asks for widget 2.5, which cannot be had; using widget 2.1 (conda-forge)." in rig.host.console
    channel.requests.clear()
    assert await rig.sh("widget", detected={"widget": "2.5"}) == "widget 2.1"
    assert channel.requests == []


async def test_a_release_whose_dependencies_are_gone_gives_way_to_the_next(tmp_path, channel):
    channel.add("widget", "1.0")
    channel.add("widget", "1.1", depends=["gone"])
    rig = ToolRig(tmp_path, channel.url)
    assert await rig.sh("widget", written={"widget": "1"}) == "widget 1.0"


async def test_with_no_channel_a_detected_tool_does_not_fail_the_run_but_a_written_one_does(tmp_path, home, channel):
    give_the_worker(home, "widget", "echo widget 1.0")
    rig = ToolRig(tmp_path, f"{channel.url}/nothing")
    detected = {"widget": "2", "gadget": "", "node": "lts/iron"}
    assert await rig.sh("widget", detected=detected) == "widget 1.0"
    assert "using widget 1.0 (the worker's own)." in rig.host.console
    assert "so any node will do." in rig.host.console
    assert "going on without it." in rig.host.console
    channel.requests.clear()
    await rig.sh("true", detected=detected)
    assert channel.requests == []
    with pytest.raises(RunFailedError, match=r"Cannot install widget 2 .*sandbox\.toolsChannelUrl"):
        await rig.sh("true", written={"widget": "2"})


@pytest.mark.parametrize(("asked", "setting"), [("1.90", "local"), ("1.91", "unset")])
async def test_go_may_fetch_another_go_only_if_this_one_is_too_old(tmp_path, channel, asked, setting):
    channel.add("go", "1.90.0")
    assert await ToolRig(tmp_path, channel.url).sh("echo ${GOTOOLCHAIN-unset}", detected={"go": asked}) == setting
