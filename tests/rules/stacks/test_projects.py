"""Which folders are projects, and which files are read."""

import pytest

from brevi.rules.stacks.detection import MAX_FILES, MAX_PROJECTS, files_to_read, is_dependency_file
from tests.rules.stacks.samples import PYTHON, SAMPLES, detected, package, workflow

NODE = {"package.json": package({"test": "jest"})}


def inside(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


CASES = {
    "nothing": ({"README.md": ""}, []),
    "nothing at the top": (
        inside("backend", PYTHON) | inside("frontend", NODE),
        [("python", "backend"), ("node", "frontend")],
    ),
    "two languages at the top": (PYTHON | NODE, [("python", ""), ("node", "")]),
    "examples, manuals, fixtures and vendored code": (
        {
            path: text
            for folder in ("examples/basic", "docs", "tests/fixtures/app", "vendor/lib", ".github/actions/a", "ui-demo")
            for path, text in inside(folder, NODE).items()
        },
        [],
    ),
    "a front end beside a project at the top": (PYTHON | inside("web", NODE), [("python", ""), ("node", "web")]),
    "a folder that CI does not run": (PYTHON | inside("editor", NODE), [("python", "")]),
    "a folder that CI runs": (
        PYTHON | inside("editor", NODE) | workflow("steps:\n- run: npm test\n  working-directory: ./editor"),
        [("python", ""), ("node", "editor")],
    ),
    "a workspace": (
        {"package.json": package(workspaces=["apps/*"])} | inside("apps/web", NODE) | inside("apps/api", NODE),
        [("node", "")],
    ),
    "Go modules in a module": (SAMPLES["go"] | inside("otel", SAMPLES["go"]), [("go", ""), ("go", "otel")]),
    "a package.json for a formatter": (PYTHON | {"package.json": package()}, [("python", "")]),
    "linters' settings at the top": (
        {"pyproject.toml": "[tool.black]"} | inside("backend", PYTHON),
        [("python", "backend")],
    ),
    "a Makefile that wraps a language's tests": (SAMPLES["go"] | {"Makefile": "test:\n\tgo test\n"}, [("go", "")]),
    "a C library with a binding": (
        PYTHON | SAMPLES["cmake"] | {"a.c": "", "b.c": ""},
        [("python", ""), ("cmake", "")],
    ),
    "Python with no manifest": ({"shop.py": "", "test_shop.py": ""}, [("python", "")]),
    "Go from before modules": ({"shop.go": "", "shop_test.go": ""}, [("go", "")]),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_projects(files, expected):
    assert [(project.stack, project.folder) for project in detected(files).projects] == expected


def test_a_project_covers_the_neighbours_that_it_depends_on():
    web = {"package.json": package({"test": "jest"}, dependencies={"shared": "file:../shared"})}
    assert detected(inside("web", web)).projects[0].covers == ["web", "shared"]
    web = {"package.json": package({"test": "jest"}, dependencies={"all": "file:../"})}
    assert detected(inside("web", web)).projects[0].covers == []


def test_the_projects_past_the_limit_are_named():
    files = {f"part{number}/package.json": NODE["package.json"] for number in range(MAX_PROJECTS + 1)}
    detection = detected(files)
    assert len(detection.projects) == MAX_PROJECTS
    assert f"nothing checks part{MAX_PROJECTS};" in detection.notes[0]


def test_few_files_of_a_huge_repository_are_read_and_the_top_comes_first():
    names = ("package.json", "yarn.lock", "pyproject.toml", "tox.ini", *(f"test_{number}.py" for number in range(6)))
    paths = [f"part{number}/{name}" for number in range(10_000) for name in names]
    wanted = files_to_read([*paths, "go.mod"])
    assert len(wanted) == MAX_FILES
    assert wanted[0] == "go.mod"


def test_only_what_decides_an_install_is_in_the_caches_key():
    assert all(map(is_dependency_file, ["api/requirements/tests.txt", "dev-requirements.txt", "composer.lock"]))
    assert not any(map(is_dependency_file, ["Makefile", "tests/test_setup.py", "notes.txt", ".travis.yml"]))


def test_an_alias_bomb_in_a_workflow_is_passed_over():
    rows = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    rows += [f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, 12)]
    for text in ("\n".join([*rows, "jobs: {test: {steps: *a11}}"]), "jobs: &loop {test: *loop}"):
        assert detected(NODE | {".github/workflows/ci.yml": text}) == detected(NODE)
