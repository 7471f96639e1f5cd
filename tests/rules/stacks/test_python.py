from datetime import date

import pytest

from brevi.rules.stacks.python.version import python_of_date
from tests.rules.stacks.samples import PYPROJECT, PYTEST, PYTHON, best, detected, ways, workflow

INSTALL = "uv pip install --python .venv "
LOCK = '[[package]]\nname = "pytest"\nversion = "8.0.0"\n'

INSTALLS = {
    "an extra": (
        {"pyproject.toml": PYPROJECT + "optional-dependencies = {test = [], docs = []}"},
        "-e '.[test]' pytest",
    ),
    "a group": (
        {"pyproject.toml": PYPROJECT + "[dependency-groups]\ntests = []\ndev = []"},
        "-e . --group=tests pytest",
    ),
    "only development tools": ({"dev-requirements.txt": ""}, "-e . -r dev-requirements.txt pytest"),
    "a requirements folder": (
        {"requirements/tests.txt": "", "requirements/tests.in": "", "requirements/docs.txt": ""},
        "-e . -r requirements/tests.txt pytest",
    ),
    "tox.ini": (
        {"tox.ini": "[base]\ndeps = pytz\n[testenv]\ndeps =\n {[base]deps}\n mock >= 4\n docs: sphinx\n !pypy: lxml\n"},
        "-e . pytz 'mock >= 4' lxml pytest",
    ),
    "tox.ini with a matrix of releases": (
        {"tox.ini": "[testenv]\ndeps =\n dj42: Django~=4.2\n dj50: Django~=5.0\n py27: pyobsolete\n"},
        "-e . django pytest",
    ),
    "tox.ini that names a file": (
        {"tox.ini": "[testenv]\ndeps = -r{toxinidir}/ci/pins.txt\n", "ci/pins.txt": ""},
        "-e . -r ci/pins.txt pytest",
    ),
    "tox in TOML": ({"tox.toml": "[env_run_base]\ndeps = ['pytz']"}, "-e . pytz pytest"),
    "nox": ({"noxfile.py": "def tests(session):\n    session.install('-e', '.', 'pytz')"}, "-e . pytz pytest"),
    "Hatch": ({"hatch.toml": "[envs.test]\ndependencies = ['pytz']"}, "-e . pytz pytest"),
    "Poetry with no lock file": (
        {"pyproject.toml": "[tool.poetry]\nname = 'shop'\ngroup.test.dependencies = {pytz = '^2024.1'}"},
        "-e . 'pytz>=2024.1,<2025' pytest",
    ),
    "setup.py": ({"setup.py": "setup(\n tests_require=['pytz', 'httpx[cli]'],\n)"}, "-e . pytz 'httpx[cli]' pytest"),
    "CI, less its own tools and the project's release": (
        workflow("steps:\n- run: pip install -U pip tox codecov shop pytz ${{ secrets.X }}\n- run: pytest"),
        "-e . pytz pytest",
    ),
    "what the tests import": (
        {"tests/test_shop.py": "import yaml, os\nimport unheard_of\ndef test_it(mocker): pass"},
        "-e . pyyaml pytest-mock pytest",
    ),
    "a plugin that the settings need": ({"pytest.ini": "[pytest]\naddopts = --cov"}, "-e . pytest pytest-cov"),
}


@pytest.mark.parametrize(("files", "arguments"), INSTALLS.values(), ids=INSTALLS)
def test_what_is_installed(files, arguments):
    assert best(PYTHON | files).setup[1:] == [INSTALL + arguments]


def test_ways_go_from_the_lock_file_to_a_project_that_is_not_even_built():
    found = ways(PYTHON | {"uv.lock": LOCK})
    assert [" ".join(way.setup[1].split()[:3]) for way in found] == [
        "uv sync --locked",
        "uv sync --frozen",
        "uv pip install",
        "uv pip install",
    ]
    assert len(found[0].setup) == 2
    assert "-e" not in found[-1].setup[1].split()


def test_an_applications_last_way_drops_its_pins():
    found = ways({"requirements.txt": "flask==0.1  # web\nenum34; python_version < '3'\n", "test_app.py": ""})
    assert [way.setup[1] for way in found] == [INSTALL + "-r requirements.txt pytest", INSTALL + "flask pytest"]


def test_poetry_is_asked_for_and_its_own_environment_can_be_used():
    files = PYTHON | {"poetry.lock": LOCK}
    assert "poetry" in detected(files).tools
    assert best(files).tests == [PYTEST, "poetry run python -m pytest -q"]


TESTS = {
    "no coverage gate": ({"setup.cfg": "[tool:pytest]\naddopts = --cov --cov-fail-under=100"}, f"{PYTEST} --no-cov"),
    "CI's choice of tests": (
        workflow("steps:\n- run: coverage run -m pytest -v -m 'not network' --cov shop.py tests/"),
        f"{PYTEST} -m 'not network' tests",
    ),
    "not the examples": ({"examples/test_demo.py": ""}, f"{PYTEST} tests"),
    "unittest": (
        {"tox.ini": "[testenv]\ncommands = coverage run -m unittest discover {posargs:-s tests}"},
        ".venv/bin/python -m unittest discover -s tests",
    ),
    "Django": ({"manage.py": ""}, ".venv/bin/python manage.py test"),
    "the runner in a target that also formats": ({"Makefile": "test: fmt\n\tpytest\nfmt:\n\tblack .\n"}, PYTEST),
}


@pytest.mark.parametrize(("files", "command"), TESTS.values(), ids=TESTS)
def test_the_first_candidate(files, command):
    assert best(PYTHON | files).tests[0] == command


def test_ruff_is_the_projects_own_release_and_never_fixes():
    files = PYTHON | {
        "ruff.toml": "fix = true\n",
        "Makefile": "test:\n\truff check\n\tpytest\n",
        ".pre-commit-config.yaml": "repos:\n- repo: https://example.com/ruff-pre-commit\n  rev: v0.6.9\n",
    }
    way = best(files)
    assert way.setup[-1] == INSTALL + "ruff==0.6.9"
    assert way.lints == [".venv/bin/python -m ruff check --no-fix --no-fix-only"]
    assert way.tests == [PYTEST]


VERSIONS = {
    "nothing": ({}, ">=3.8"),
    "a pin, whose patch may not exist here": ({".python-version": "# ours\n3.12.4\n"}, "3.12"),
    "asdf": ({".tool-versions": "nodejs 20.1.0\npython 3.11.2 3.10.1\n"}, "3.11"),
    "mise": ({"mise.toml": "[tools]\npython = { version = '3.13' }"}, "3.13"),
    "requires-python": ({"pyproject.toml": PYPROJECT + "requires-python = '>=3.10,<3.13'"}, ">=3.10,<3.13"),
    "CI's matrix": (
        workflow("strategy:\n  matrix:\n    python: [3.9, 3.10, pypy-3.11, 3.14-dev]\nsteps: []"),
        ">=3.9,<3.11",
    ),
    "Travis, long ago": ({".travis.yml": "python: [2.7, 3.5]"}, "3.8"),
    "classifiers": ({"setup.py": "'Programming Language :: Python :: 3.6', 'Python :: 3.9'"}, ">=3.8,<3.10"),
    "the locked wheels": ({"uv.lock": "a-1-cp311-cp311-any.whl a-1-cp312-cp312-any.whl"}, ">=3.8,<3.13"),
}


@pytest.mark.parametrize(("files", "version"), VERSIONS.values(), ids=VERSIONS)
def test_the_version(files, version):
    assert detected(PYTHON | files).tools["python"] == version


@pytest.mark.parametrize(
    ("requirement", "day", "narrowed"),
    [
        (">=3.8,<3.13", date(2023, 7, 4), ">=3.8,<3.12"),
        (">=3.9", date(2024, 1, 2), ">=3.9,<3.13"),
        ("", date(2016, 1, 1), "3.8"),
        (">=3.8,<3.10", date(2025, 1, 1), ">=3.8,<3.10"),
        ("3.12", date(2023, 7, 4), "3.12"),
    ],
)
def test_dated_dependencies_can_have_a_python_of_their_time(requirement, day, narrowed):
    assert python_of_date(requirement, day) == narrowed
