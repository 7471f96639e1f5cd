"""What is detected, run with the real tools and no network."""

import os
import subprocess
import sys
import sysconfig

import pytest

from brevi.integrations.installer.own_package import pack_wheel
from tests.rules.stacks.samples import PYPROJECT, detected, package
from tests.worker.phases.registry import Registry, path_with_npm

BACKEND = """
import pathlib, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    name = "shop-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("shop.pth", str(pathlib.Path.cwd()))
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("shop-1.dist-info/entry_points.txt", "[console_scripts]\\nshop = shop:main\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return name
"""
SHOP = {
    "pyproject.toml": PYPROJECT + "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
    "backend.py": BACKEND,
    "shop.py": "def main():\n    print('open')\n",
}


@pytest.fixture
def run(tmp_path):
    """Writes a project, and runs one way, by default the best: set-up twice, then each project's first test."""
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    # This "pytest" puts the one that is running now on the path.
    contents = {"pytest": {"pytest.pth": sysconfig.get_path("purelib").encode()}, "helper": {"helper.py": b""}}
    for name in ("pip", "setuptools", "wheel", "pytest", "helper"):
        info = f"{name}-1.dist-info"
        files = contents.get(name, {}) | {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n".encode(),
            f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        (wheels / f"{name}-1-py3-none-any.whl").write_bytes(pack_wheel(info, files))
    tree = tmp_path / "tree"
    npm_folder, _, rest = path_with_npm(tmp_path).partition(":")
    inherited = f"{npm_folder}:{sys.base_prefix}/bin:{rest}"

    def run(files, way=0, *, is_offline=True):
        for path, text in files.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_text(text)
        detection = detected(files)
        path = detection.env.get("PATH", "$PATH").replace("/workspace", str(tree))
        env = os.environ | detection.env
        env |= {"PATH": path.replace("$PATH", inherited), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        env |= {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(wheels), "npm_config_offline": str(is_offline).lower()}

        def shell(command):
            done = subprocess.run(command, shell=True, cwd=tree, env=env, capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
            return done.stdout

        ways = [project.ways[way] for project in detection.projects]
        for command in [command for way in ways for command in way.setup] * 2:
            shell(command)
        return [shell(way.tests[0]) for way in ways]

    return run


def test_tests_find_their_requirements_and_the_projects_console_script(run):
    test = "import helper, subprocess\ndef test_it():\n    assert subprocess.check_output('shop') == b'open\\n'\n"
    [output] = run(SHOP | {"requirements/tests.txt": "helper\n", "tests/test_shop.py": test})
    assert "1 passed" in output


def test_a_makefile_that_calls_python_gets_the_virtual_environment(run):
    files = {"Makefile": "test:\n\tpython check.py\n", "check.py": "import helper\nprint('checked')\n"}
    [output] = run(files | {"requirements.txt": "helper\n"})
    assert "checked" in output


def test_a_back_end_and_a_front_end_are_each_tested_and_nothing_is_rewritten(run, tmp_path):
    files = {
        "backend/tox.ini": "[testenv]\ndeps = helper\ncommands = pytest\n",
        "backend/test_api.py": "import helper\ndef test_it(): pass\n",
        "frontend/package.json": package({"pretest": "sed -i s/a/b/ name", "test": "node --test"}),
        "frontend/name": "a",
        "frontend/page.test.js": "require('node:test')('renders', () => {})",
    }
    backend, frontend = run(files)
    assert "1 passed" in backend
    assert "renders" in frontend
    assert (tmp_path / "tree/frontend/name").read_text() == "a"


def test_a_linter_that_cannot_be_fetched_is_left_out_by_the_last_way_and_stays_in_the_manifest(run, tmp_path):
    manifest = package({"test": "gone-lint && node --test"}, devDependencies={"gone-lint": "1", "@gone/a.lint": "1"})
    [output] = run({"package.json": manifest, "a.test.js": "require('node:test')('adds', () => {})"}, way=-1)
    assert "adds" in output
    assert (tmp_path / "tree/package.json").read_text() == manifest


def test_the_last_way_widens_or_leaves_out_what_the_registry_lacks_unless_the_package_needs_it(run, tmp_path):
    with Registry() as registry:
        registry.add_npm_package("helper", "module.exports = 'helped'")
        page = registry.files["/helper"].replace(b'"1.0.0"', b'"1.0.1"')
        registry.files["/helper"] = page
        npmrc = f"registry={registry.url}"
        wanted = {"helper": "1.0.0", "@gone/rival": "^2"}
        files = {"package.json": package({"test": "node --test"}, devDependencies=wanted), ".npmrc": npmrc}
        test = "require('node:test')(require('helper'), () => {})"
        [output] = run(files | {"a.test.js": test}, way=-1, is_offline=False)
        assert "helped" in output
        assert (tmp_path / "tree/package.json").read_text() == files["package.json"]

        needy = package({"test": "node --test"}, dependencies={"gone": "^2"})
        with pytest.raises(AssertionError, match="E404"):
            run({"package.json": needy}, way=-1, is_offline=False)


def test_the_last_way_for_ruby_needs_no_registry_when_the_worker_has_the_gems(run):
    spec = "RSpec.describe('shop') { it('opens') {} }"
    [output] = run({"Gemfile": "gem 'rspec'", "spec/shop_spec.rb": spec}, way=-1)
    assert "1 example, 0 failures" in output
