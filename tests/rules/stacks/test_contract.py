"""What every stack promises."""

import json
import re
import subprocess

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from brevi.protocol.settings.config import Recipe
from brevi.rules.stacks.detection import is_dependency_file
from brevi.rules.stacks.registry import STACKS
from brevi.rules.stacks.shell import is_harmful, split_commands
from brevi.rules.stacks.yaml_files import parse_yaml
from tests.rules.stacks.samples import SAMPLES, detected, workflow

each_stack = pytest.mark.parametrize("name", [stack.name for stack in STACKS])

VERSION = re.compile(r"|\d[\d.]*|[<>]=?\d[\d.]*(,[<>]=?\d[\d.]*)?")
TOOL_OF = {"npm": "node", "npx": "node", "cargo": "rust", "mvn": "maven", "bundle": "ruby", "ctest": "cmake"}
ON_EVERY_MACHINE = {"test", "cd", "mkdir", "echo", "env", "sh"}
KEYS = (
    "project name tool poetry group dependencies scripts test engines node workspaces packageManager workspace members "
    "features package jobs steps run with services image env strategy matrix include dependency-groups tox "
    "env_run_base commands deps hatch envs default pytest addopts devDependencies ports"
)
WORDS = st.sampled_from(["", "jest", "npm test", "'", "\0", "^", "3.12", "a && b", "${{ matrix.node }}", "postgres"])
TABLES = st.recursive(
    WORDS | st.integers(0, 9) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


def commands_of(detection):
    ways = [way for project in detection.projects for way in project.ways]
    return [command for way in ways for command in (*way.setup, *way.tests, *way.lints)]


@each_stack
def test_its_sample_gets_tests_and_a_valid_recipe(name):
    detection = detected(SAMPLES[name])
    [project] = detection.projects
    assert (project.stack, project.folder, project.covers) == (name, "", [])
    assert all(way.tests and way.source in SAMPLES[name] for way in project.ways)
    assert all(map(VERSION.fullmatch, detection.tools.values()))
    Recipe(tools=detection.tools, env=detection.env, setup=commands_of(detection))


@each_stack
def test_it_lists_every_tool_that_its_commands_need_and_none_is_harmful(name):
    detection = detected(SAMPLES[name])
    commands = [command for line in commands_of(detection) for command in split_commands(line)]
    needed = {TOOL_OF.get(command.program, command.program) for command in commands} - ON_EVERY_MACHINE
    assert needed <= detection.tools.keys()
    assert not any(map(is_harmful, commands))


@each_stack
def test_it_works_in_a_sub_folder_with_an_awkward_name(name):
    detection = detected({f"it's here/{path}": text for path, text in SAMPLES[name].items()})
    [project] = detection.projects
    assert project.covers == ["it's here"]
    commands = commands_of(detection)
    assert all(command.startswith("""cd 'it'"'"'s here' && """) for command in commands)
    subprocess.run(["sh", "-n", "-c", "\n".join(commands)], check=True)


@each_stack
def test_files_saved_on_windows_read_the_same(name):
    saved = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in SAMPLES[name].items()}
    assert detected(saved) == detected(SAMPLES[name])


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"make"}))
def test_its_manifest_is_part_of_the_caches_key(name):
    manifest = next(iter(SAMPLES[name]))
    assert is_dependency_file(manifest)
    assert is_dependency_file(f"deep/in/the/tree/{manifest}")


each_junk = pytest.mark.parametrize("junk", [b"", b"\xff\xfe\0[", b"[" * 5000, b"'\n\"", b"{" * 5000], ids=range(5))


@each_stack
@each_junk
def test_a_broken_file_raises_nothing(name, junk):
    files = SAMPLES[name] | workflow("steps: []")
    for path in SAMPLES[name]:
        Recipe(setup=commands_of(detected(files | {path: junk})))


@each_junk
def test_a_broken_workflow_counts_as_none(junk):
    [path] = workflow("steps: []")
    files = SAMPLES["go"]
    assert commands_of(detected(files | {path: junk})) == commands_of(detected(files))


def test_yaml_that_is_nested_far_beyond_real_use_reads_as_empty():
    assert parse_yaml("a: " + "[" * 20 + "]" * 20)
    assert parse_yaml("a: " + "[" * 100 + "]" * 100) == {}


@each_stack
@settings(max_examples=25)
@given(value=TABLES, key=st.sampled_from(KEYS.split()))
def test_values_of_the_wrong_shape_raise_nothing(name, value, key):
    document = dict.fromkeys([key, "project", "tool", "scripts", "jobs", "services"], value)
    files = SAMPLES[name] | dict.fromkeys([".github/workflows/ci.yml", ".gitlab-ci.yml", ".travis.yml"], "")
    files |= dict.fromkeys([".circleci/config.yml", "compose.yaml"], "")
    for path in files:
        if path.endswith((".json", ".yml", ".yaml", ".toml")):
            files[path] = tomli_w.dumps(document) if path.endswith(".toml") else json.dumps(document)
    detection = detected(files)
    Recipe(tools=detection.tools, env=detection.env, setup=commands_of(detection), start=detection.start)
