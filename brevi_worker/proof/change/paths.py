"""What a file is for, going by its name."""

import posixpath
import re

_TEST_MODULE = re.compile(
    r"(^|/)(test[_-][^/]*\.\w+|tests?\.\w+)$|([._-](tests?|spec|test-d)|Tests?|Spec|IT)\.\w+$|\.(t|bats)$"
    r"|(^|/)check_\w+\.c$"
)
_TEST_SUPPORT = re.compile(
    r"(^|/)(tests?|specs?|t|__tests__|__snapshots__|__mocks__|__fixtures__|test[_-]?data|e2e|cypress)/"
    r"|(^|/)(unit|integration|functional|acceptance)[_-]?tests?/"
    r"|(^|/)(conftest\.py|setupTests\.\w+|(jest|vitest|mocha|test)[.-]setup\.\w+)$"
    r"|(^|/)_?test_?(utils?|helpers?|support|lib)(\.\w+$|/)"
    r"|\.(snap|snapshot|golden)$"
)
_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.toml|noxfile\.py|\.coveragerc|(site|user)customize\.py"
    r"|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json|\.pre-commit-config\.yaml"
    r"|(jest|vitest|vite|ava|playwright|cypress|eslint|xo)\.(config|workspace)\.[\w.]+|karma\.conf\.\w+"
    r"|\.(eslintrc|mocharc|nycrc|c8rc|taprc|golangci|rubocop)(\.\w+)?|\.eslintignore|mocha\.opts|biome\.jsonc?"
    r"|tsconfig[\w.]*\.json|\.npmrc|bunfig\.toml|\.cargo/config(\.toml)?|\.config/nextest\.toml|\.?clippy\.toml"
    r"|\.mvn/\w+\.config|CTest(Config|Custom)\.cmake|\.proverc|\.rspec|phpunit\.xml(\.dist)?)$"
)
_DEPENDENCY_LIST = re.compile(
    r"(^|/)(package\.json|pyproject\.toml|setup\.(py|cfg)|tox\.ini|go\.mod|Cargo\.toml)$|requirements.*\.(txt|in)$"
)
_CHECK_SCRIPT = re.compile(r"(^|[._-])(run)?(tests?|checks?|lint|verify|ci)([._-]|$)", re.IGNORECASE)
_CODE_SUFFIXES = frozenset(
    ".py .js .cjs .mjs .jsx .ts .cts .mts .tsx .go .rs .java .kt .c .cc .cpp .h .rb .php .pl .t .sh .bash .bats".split()  # noqa: SIM905
)


def is_test_file(path: str) -> bool:
    """Whether the file holds tests, or their helpers or data."""
    return bool(_TEST_MODULE.search(path) or _TEST_SUPPORT.search(path)) and not is_settings(path)


def is_test_module(path: str) -> bool:
    """Whether the file holds tests, so that other tests are unlikely to depend on it."""
    return bool(_TEST_MODULE.search(path)) and is_code(path)


def is_settings(path: str) -> bool:
    """Whether a runner or a linter reads the file unasked, and all of it decides what that does."""
    return bool(_SETTINGS.search(path))


def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCY_LIST.search(path))


def is_named_as_a_check(path: str) -> bool:
    """Whether the name suggests a check, as `scripts/run-tests.sh` does and `app.py` does not."""
    return bool(_CHECK_SCRIPT.search(posixpath.basename(path)))


def is_code(path: str) -> bool:
    return posixpath.splitext(path)[1] in _CODE_SUFFIXES


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
