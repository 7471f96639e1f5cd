"""Set-up, its cache, and who may reach what."""

import pytest

from tests.repos import list_files, push_commit, read_file
from tests.worker.phases.registry import HOST, Registry
from tests.worker.phases.rig import BRANCH, Rig, recipe

OTHER_HOST = "127.0.0.3"
TOKEN = "registry-token-0123456789"

# As package managers do it: download into the home unless it is there, then install into the tree.
INSTALL = """#!/bin/sh -e
mkdir -p ~/.cache/pkg node_modules build
for name in $(cat deps.lock); do
    test -f ~/.cache/pkg/$name || curl -fsS -H "authorization: $TOKEN" -o ~/.cache/pkg/$name $1/$name
    cp ~/.cache/pkg/$name node_modules/
done
"""


@pytest.fixture
def registry():
    with Registry({"/left": b"left pad", "/right": b"right pad"}) as server:
        yield server


def project(tmp_path, registry, *more_setup, verify="test -f node_modules/left", **keys):
    files = recipe(setup=[f"./install {registry.url}", *more_setup], verify=verify, **keys)
    return Rig(tmp_path, files | {"install": INSTALL, "deps.lock": "left"}, private_hosts=[HOST, OTHER_HOST])


def cached(rig):
    return {path.name: path.read_bytes() for path in rig.home.glob("caches/*/setup/**/*") if path.is_file()}


async def test_a_second_run_with_the_same_lock_files_downloads_nothing(tmp_path, registry):
    rig = project(tmp_path, registry)
    await rig.complete("touch new")
    push_commit(rig.clone, "main", {"unrelated": ""})
    await rig.complete("test -f node_modules/left && touch new", key="T-2")
    assert registry.requests == ["/left"]
    assert rig.host.phases[:3] == ["prepare", "setup", "implement"]

    push_commit(rig.clone, "main", {"deps.lock": "left right"})
    await rig.complete("touch new", key="T-3")
    assert registry.requests == ["/left", "/right"]


async def test_the_cache_holds_no_build_output_and_nothing_an_agent_wrote(tmp_path, registry):
    build = "for out in build node_modules/.cache ~/.cache/go-build; do mkdir -p $out; touch $out/built; done"
    rig = project(tmp_path, registry, build, verify="! grep -r poison node_modules ~/.cache")
    await rig.complete("echo poison | tee ~/.cache/pkg/left node_modules/left node_modules/extra; touch new")
    assert cached(rig)["left"] == b"left pad"
    assert not {"built", "extra"} & set(cached(rig))


async def test_only_the_bases_set_up_gets_the_secrets_and_the_cache_does_not_keep_them(tmp_path, registry):
    registry.token = TOKEN
    leak = 'echo "token: $TOKEN" | tee ~/.cache/login ~/.npmrc; printf "$TOKEN" | base64 > node_modules/auth'
    rig = project(tmp_path, registry, leak, verify='test -f node_modules/left -a -z "$TOKEN"')
    search = f"! grep -rs {TOKEN[:-1]}[9] ~ /workspace /proc/self/environ && touch new"
    await rig.complete(search, repo={"setup_secrets": {"TOKEN": TOKEN}})
    assert "token: ***" in rig.host.console
    assert TOKEN not in rig.host.console
    assert {"left", "login", "auth", ".npmrc"} & set(cached(rig)) == {"left"}


async def test_later_sandboxes_reach_what_set_up_reached_and_what_the_recipe_lists(tmp_path, registry):
    rig = project(tmp_path, registry)
    with Registry({"/a": b"a"}, host=OTHER_HOST) as other:
        await rig.complete("touch warm", key="T-0")
        agent = f"curl -fsS {registry.url}/right > reached; curl -fsS {other.url}/a > other; true"
        await rig.complete(agent)
        assert read_file(rig.remote, BRANCH, "reached") == "right pad"
        assert other.requests == []
        assert rig.host.patched("refused_hosts") == [[OTHER_HOST]]
        assert f"{OTHER_HOST} is not an allowed host; add it to `network`" in rig.host.console

        await rig.complete(agent, key="T-2", repo={"network": OTHER_HOST})
        assert other.requests == ["/a"]
        assert rig.host.patched("refused_hosts") == []


async def test_an_agents_set_up_script_does_not_get_the_open_network(tmp_path, registry):
    rig = project(tmp_path, registry)
    with Registry({"/a": b"a"}, host=OTHER_HOST) as other:
        done = await rig.run(f"echo 'curl -fsS {other.url}/a' >> install", rounds=0)
        assert done.error_code == "red"
        await rig.complete("grep -q 'mend that too' && sed -i '$d' install && touch new", attempt=2)
    assert other.requests == []


async def test_a_changed_script_on_the_base_refills_the_cache(tmp_path, registry):
    rig = project(tmp_path, registry)
    await rig.complete("touch new")
    with Registry({"/a": b"a"}, host=OTHER_HOST) as other:
        push_commit(rig.clone, "main", {"install": f"{INSTALL}curl -fsS {other.url}/a\n"})
        done = await rig.complete("touch new", key="T-2")
    assert done.proof.status == "green"
    assert rig.host.patched("refused_hosts")[-1] == []


async def test_a_dependency_that_the_change_drops_is_not_there_to_verify(tmp_path, registry):
    done = await project(tmp_path, registry).run("echo right > deps.lock", rounds=0)
    assert done.error_code == "red"
    assert done.proof.checks[0].command == "test -f node_modules/left"


async def test_the_cache_neither_restores_a_deleted_folder_nor_follows_the_agents_link(tmp_path):
    files = recipe(setup="mkdir -p web/node_modules && touch web/node_modules/a || true", verify="test ! -e vendor")
    rig = Rig(tmp_path, files | {"vendor/lib": "", "web/app": ""})
    outside = tmp_path / "outside"
    outside.mkdir()
    await rig.complete(f"rm -r vendor web; ln -s {outside} web")
    assert list(outside.iterdir()) == []


async def test_what_set_up_changes_is_not_delivered(tmp_path):
    setup = "echo noise | tee -a a.txt b.txt 'odd [name]*'; mkdir -p gen; touch gen/x; rm -f c.txt"
    rig = Rig(tmp_path, recipe(setup=setup) | {"b.txt": "", "c.txt": ""})
    assert (await rig.run("git add -A")).error_code == "no-changes"
    await rig.complete("echo mine > b.txt", key="T-2")
    assert list_files(rig.remote, "brevi/t-2") == list_files(rig.remote, "main")
    assert [read_file(rig.remote, "brevi/t-2", name) for name in ("a.txt", "b.txt")] == ["one", "mine"]


@pytest.mark.parametrize(
    ("setup", "says"),
    [
        ("echo no such package; exit 4", "exited with code 4 (no such package); correct `setup`"),
        ("no-such-tool sync", "install the missing program on the worker"),
        (f"curl -fsS http://{HOST}:9/", f"it was refused {HOST}"),
    ],
)
async def test_a_set_up_that_fails_on_the_base_stops_the_run_before_the_agent(tmp_path, setup, says):
    rig = Rig(tmp_path, recipe(setup=setup))
    done = await rig.run("touch new")
    assert done.error_code == "setup"
    assert rig.host.phases == ["prepare", "setup"]
    assert says in done.error
    assert not list(rig.home.glob("caches/**/manifest.json"))
