"""The packages that a project's tests import, for a project that lists them nowhere."""

import re

from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.shell import unique

TEST_SAMPLES = r"(?:[^/]*/){0,2}(?:conftest|tests?|test_[^/]*|[^/]*_test)\.py"

# Only well-known packages: a module's name is no proof that the package of that name is the right one.
_SAME_NAME = (
    "aiohttp anyio attrs click django faker flask freezegun httpx hypothesis jinja2 lxml mock nose numpy packaging "
    "pandas parameterized pretend pydantic pyfakefs pytz requests responses scipy setuptools simplejson six sqlalchemy "
    "testfixtures testtools toml trio typing_extensions tzdata"
)
_PACKAGES = {name: name for name in _SAME_NAME.split()} | {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "PIL": "pillow",
    "pkg_resources": "setuptools<81",
    "pytest_asyncio": "pytest-asyncio",
    "pytest_mock": "pytest-mock",
    "requests_mock": "requests-mock",
    "yaml": "pyyaml",
}
_PLUGINS_BY_USE = {r"\bmocker[.,)]": "pytest-mock", r"mark\.asyncio": "pytest-asyncio"}
_IMPORT = re.compile(r"^(?:from|import) (\w+)", re.MULTILINE)  # an indented one is optional, or for Python 2


def imported_by_tests(folder: Folder) -> list[str]:
    text = "\n".join(folder.text(name) for name in folder.read_matching(TEST_SAMPLES))
    modules = [name for name in unique(_IMPORT.findall(text)) if name in _PACKAGES]
    own = [name for name in modules if any(map(folder.exists, (name, f"{name}.py", f"src/{name}", f"lib/{name}")))]
    plugins = [plugin for use, plugin in _PLUGINS_BY_USE.items() if re.search(use, text)]
    return unique([_PACKAGES[name] for name in modules if name not in own] + plugins)
