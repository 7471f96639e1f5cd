"""Small projects, and detection run on them as the worker runs it."""

import json
from textwrap import dedent

from brevi.rules.stacks.detection import detect, files_to_read

PYPROJECT = '[project]\nname = "shop"\nversion = "1"\n'
PYTHON = {"pyproject.toml": PYPROJECT, "shop.py": "", "tests/test_shop.py": "def test_it(): pass\n"}
PYTEST = ".venv/bin/python -m pytest -q"


def package(scripts=None, **more):
    return json.dumps({"name": "shop", "scripts": scripts or {}, **more})


def workflow(job):
    """One GitHub job, from its body."""
    body = "".join(f"    {line}\n" for line in dedent(job).strip().splitlines())
    return {".github/workflows/test.yml": f"on: push\njobs:\n  test:\n{body}"}


def read(files):
    contents = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    return {path: contents[path] for path in files_to_read(files)}


def detected(files):
    return detect(files, read(files))


def ways(files):
    [project] = detected(files).projects
    return project.ways


def best(files):
    return ways(files)[0]


SAMPLES = {
    "python": PYTHON
    | {
        "tox.ini": "[tox]\nenvlist = py311,py312\n[testenv]\ndeps =\n  pytest\n  -rrequirements/tests.txt\n",
        "noxfile.py": "def tests(session):\n    session.install('freezegun')\n",
        "requirements/tests.txt": "hypothesis\n",
        "setup.cfg": "[options]\npython_requires = >=3.9\n",
        ".python-version": "3.12.4\n",
    },
    "node": {
        "package.json": package({"test": "xo && ava", "lint": "xo", "build": "tsc"}, engines={"node": ">=18"}),
        "pnpm-lock.yaml": "lockfileVersion: '9.0'\n",
        "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
        ".nvmrc": "v20.11.0\n",
    },
    "go": {"go.mod": "module shop\n\ngo 1.22\n", "shop_test.go": ""},
    "rust": {"Cargo.toml": '[package]\nname = "shop"\nedition = "2021"\n', "Cargo.lock": "", "src/lib.rs": ""},
    "jvm": {"pom.xml": "<project><properties><java.version>17</java.version></properties></project>\n"},
    "ruby": {"Gemfile": "gem 'rspec'\n", "spec/shop_spec.rb": "", ".ruby-version": "3.3.0\n"},
    "cmake": {"CMakeLists.txt": 'project(shop)\noption(SHOP_BUILD_TESTS "" OFF)\nenable_testing()\n', "shop.c": ""},
    "make": {"Makefile": "test: shop\n\t./shop --test\n", "shop.c": ""},
}
