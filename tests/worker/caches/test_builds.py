"""Compilers' caches: that they warm other trees, and never stand in for a test or for a changed source."""

import hashlib
import io
import json
import re
import tarfile

import pytest

from tests.repos import git, push_commit, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe

# As a compiler with a cache does it. The output says what was there beforehand.
COMPILE = "mkdir -p ~/.cache/ccache; echo found: $(ls ~/.cache/ccache); cp a.txt ~/.cache/ccache/$(cat a.txt)"
LOOK = "ls ~/.cache/ccache > seen; true"


def stored(rig):
    return {path.name for path in rig.home.glob("caches/*/builds/*/home/.cache/ccache/*")}


async def test_the_bases_cache_warms_the_change_the_next_agent_and_the_next_base(tmp_path):
    rig = Rig(tmp_path, recipe(verify=COMPILE))
    await rig.complete("echo agents > a.txt")
    assert "found: one" in rig.host.console
    assert stored(rig) == {"one"}

    push_commit(rig.clone, "main", {"a.txt": "two\n"})
    await rig.complete(f"{LOOK}; echo poison > ~/.cache/ccache/one", key="T-2")
    assert read_file(rig.remote, "brevi/t-2", "seen") == "one"
    assert "found: one two" in rig.host.console
    assert {path.read_text() for path in rig.home.glob("caches/*/builds/*/home/.cache/ccache/one")} == {"one\n"}


@pytest.mark.parametrize("way", ["as the base branch", "as the operator's HEAD"])
async def test_a_base_that_an_agent_wrote_serves_only_its_own_run(tmp_path, way):
    setup = "mkdir -p node_modules; cp a.txt node_modules/$(cat a.txt)"
    rig = Rig(tmp_path, recipe(setup=setup, verify=COMPILE))
    await rig.complete("echo agents > a.txt; touch deps.lock")
    git(rig.clone, "fetch", "--quiet", "origin", f"{BRANCH}:{BRANCH}")
    if way == "as the base branch":
        options = {"repo": {"default_branch": BRANCH}}
    else:
        options = {"repo": {"path": str(rig.clone), "setup": setup, "verify": COMPILE}, "base_commit": rig.head()}
    await rig.complete("touch new", key="T-2", **options)
    assert "found: agents one" in rig.host.console
    assert not list(rig.home.glob("caches/**/agents"))


async def test_a_cache_is_cut_down_to_its_share_of_the_disk_and_old_ones_go(tmp_path):
    fill = "mkdir -p ~/.cache/ccache; head -c 150k /dev/zero > ~/.cache/ccache/$(cat a.txt)"
    rig = Rig(tmp_path, recipe(verify=fill), max_disk_gib=2**-10)
    for name in ("two", "three", "four", "five"):
        push_commit(rig.clone, "main", {"a.txt": name})
        await rig.complete("touch new", key=f"T-{name}")
    assert stored(rig) == {"four", "five"}


async def test_go_compiles_from_the_cache_but_runs_every_test(tmp_path):
    files = {
        "go.mod": "module example.com/shop\n\ngo 1.19\n",
        "till/till.go": "package till\nfunc One() int { return 1 }\n",
        "till/till_test.go": 'package till\nimport "testing"\nfunc TestOne(t *testing.T) { One() }\n',
    }
    # By its full path, go is out of reach of the flags that brevi adds.
    rig = Rig(tmp_path, recipe(verify="/usr/bin/go build -v ./... && /usr/bin/go test -vet=off ./...") | files)
    await rig.complete("touch new")
    lines = rig.host.console.splitlines()
    assert "example.com/shop/till" not in lines  # which -v prints when it compiles the package
    assert any(re.fullmatch(r"ok\s+example.com/shop/till\s+[0-9.]+s", line) for line in lines)


async def test_go_starts_afresh_when_a_header_outside_the_package_changes(tmp_path):
    files = {
        "go.mod": "module example.com/shop\n\ngo 1.19\n",
        "include/price.h": "#define PRICE 1\n",
        "till.go": 'package till\n// #include "include/price.h"\nimport "C"\nconst Price = C.PRICE\n',
    }
    rig = Rig(tmp_path, recipe(verify="go build ./...") | files)
    done = await rig.run("echo '#error no price' > include/price.h", rounds=0)
    assert done.error_code == "red"


def crate_registry():
    """The files of a registry that holds the crate `units`. Cargo unpacks it into its home, like a download."""
    archive = io.BytesIO()
    sources = {"Cargo.toml": '[package]\nname = "units"\nversion = "1.0.0"\n', "src/lib.rs": "pub const ONE: u8 = 1;"}
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in sources.items():
            member = tarfile.TarInfo(f"units-1.0.0/{path}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    checksum = hashlib.sha256(archive.getvalue()).hexdigest()
    line = json.dumps({"name": "units", "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}})
    return {
        "registry/index/un/it/units": line,
        "registry/units-1.0.0.crate": archive.getvalue(),
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "own"\n[source.own]\nlocal-registry = "registry"\n',
    }


async def test_cargo_reuses_downloaded_crates_and_nothing_built_from_the_tree(tmp_path):
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nunits = "1"\n',
        "src/main.rs": 'fn main() { println!("price {}", units::ONE); }',
        ".gitignore": "target\nCargo.lock\n",
    }
    # Sources that look older than every output are what would deceive Cargo.
    verify = "touch -d 2001-01-01 src/main.rs; cargo run"
    rig = Rig(tmp_path, recipe(setup="cargo fetch", verify=verify) | files | crate_registry())
    await rig.complete("sed -i s/price/cost/ src/main.rs")
    assert "cost 1" in rig.host.console
    assert "Compiling shop" in rig.host.console
    assert "Compiling units" not in rig.host.console
    assert not list(rig.home.glob("caches/*/builds/*/tree/target/debug/deps/*shop*"))
