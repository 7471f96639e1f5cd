import pytest

from brevi.rules.detection import DETECTION_FILES, detect_recipe

PROJECT = '[project]\nname = "a"\n'
LOCKED = '[[package]]\nname = "pytest"\n[[package]]\nname = "ruff"\n'
PACKAGE = '{"scripts": {"test": "node --test", "build": "tsc"}}'
VENV = "python3 -m venv .venv"
CONFIGURE = "cmake -S . -B cmake-build-brevi"
IGNORE_BUILD = "echo '*' >cmake-build-brevi/.gitignore"
BUILD_AND_TEST = ' && cmake --build cmake-build-brevi --parallel "$(nproc)" && cd cmake-build-brevi && ctest'

CASES = {
    "nothing": ({}, None, None),
    "uv": (
        {"pyproject.toml": PROJECT + "[tool.ruff]\n", "uv.lock": LOCKED},
        ["uv sync --locked"],
        ["uv run --no-sync ruff check", "uv run --no-sync python -m pytest -q"],
    ),
    "uv with test extras and groups": (
        {
            "pyproject.toml": PROJECT + "optional-dependencies.dev = []\n[dependency-groups]\ntest = []\ndev = []",
            "uv.lock": "",
        },
        ["uv sync --locked --extra dev --group test"],
        None,
    ),
    "poetry": (
        {"pyproject.toml": "[tool.poetry]", "poetry.lock": LOCKED},
        ["poetry install --no-interaction"],
        ["poetry run python -m pytest -q"],
    ),
    "pip requirements, saved on Windows": (
        {"requirements.txt": "flask\r\n", "requirements-dev.txt": "\ufeffpytest>=8\r\n"},
        [VENV, ".venv/bin/pip install -r requirements.txt -r requirements-dev.txt"],
        [".venv/bin/python -m pytest -q"],
    ),
    "pip project": (
        {"pyproject.toml": PROJECT + 'optional-dependencies.test = ["pytest"]'},
        [VENV, ".venv/bin/pip install -e '.[test]'"],
        [".venv/bin/python -m pytest -q"],
    ),
    "pytest configured but never installed": (
        {"pyproject.toml": PROJECT + "[tool.pytest.ini_options]"},
        [VENV, ".venv/bin/pip install -e ."],
        None,
    ),
    "a pyproject that only configures tools": ({"pyproject.toml": "[tool.black]"}, None, None),
    "npm": ({"package.json": PACKAGE, "package-lock.json": "{}"}, ["npm ci"], ["npm run test"]),
    "npm's placeholder test": (
        {"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'},
        ["npm install --no-package-lock"],
        None,
    ),
    "a broken package.json": ({"package.json": "[", "package-lock.json": ""}, ["npm ci"], None),
    "pnpm": (
        {"package.json": '\ufeff{"scripts": {"test": "a", "lint": "b"}}', "pnpm-lock.yaml": ""},
        ["pnpm install --frozen-lockfile"],
        ["pnpm run lint", "pnpm run test"],
    ),
    "yarn 1": ({"package.json": PACKAGE, "yarn.lock": ""}, ["yarn install --frozen-lockfile"], ["yarn run test"]),
    "yarn 4": ({"package.json": PACKAGE, "yarn.lock": "__metadata:"}, ["yarn install --immutable"], ["yarn run test"]),
    "bun": ({"package.json": PACKAGE, "bun.lock": ""}, ["bun install --frozen-lockfile"], ["bun run test"]),
    "cargo and go together": (
        {"Cargo.toml": "", "Cargo.lock": "", "go.mod": "", "Makefile": "test:\n"},
        ["cargo fetch --locked", "go mod download"],
        ["cargo test --locked", "go vet ./...", "go test ./..."],
    ),
    "make": ({"Makefile": "test := 1\nall:\n\tcc a.c\ncheck: all\n"}, None, ["make check"]),
    "cmake's tests before make's": (
        {"CMakeLists.txt": "if(ON)\r\n  ENABLE_TESTING ()\r\nendif()", "Makefile": "test: demo\n"},
        [CONFIGURE, IGNORE_BUILD],
        [CONFIGURE + BUILD_AND_TEST],
    ),
    "cmake's tests behind an option": (
        {"CMakeLists.txt": 'option(SHOP_BUILD_TESTS "" OFF)\noption(BUILD_FUZZ_TESTS "" OFF)\ninclude(CTest)'},
        [f"{CONFIGURE} -DSHOP_BUILD_TESTS=ON", IGNORE_BUILD],
        [f"{CONFIGURE} -DSHOP_BUILD_TESTS=ON{BUILD_AND_TEST}"],
    ),
    "cmake with no tests": ({"CMakeLists.txt": "# enable_testing()", "Makefile": "test:\n"}, None, ["make test"]),
    "cmake beside a language's own checks": (
        {"CMakeLists.txt": "enable_testing()", "Cargo.toml": ""},
        ["cargo fetch"],
        ["cargo test"],
    ),
}


@pytest.mark.parametrize(("files", "setup", "verify"), CASES.values(), ids=CASES)
def test_detection(files, setup, verify):
    assert set(files) <= set(DETECTION_FILES)
    recipe = detect_recipe({name: text.encode() for name, text in files.items()})
    assert (recipe.setup, recipe.verify) == (setup, verify)
