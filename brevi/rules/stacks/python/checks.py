"""The commands that run a Python project's tests and lints. Each starts with `python`, or with `make` or `sh`."""

import re
import shlex

from brevi.rules.stacks.folder import Folder, strings
from brevi.rules.stacks.makefile import Makefile
from brevi.rules.stacks.python.declared import Declared
from brevi.rules.stacks.python.needs import PackagingFacts
from brevi.rules.stacks.shell import Command, is_harmful, split_commands, unique, values_of

TEST_SCRIPTS = r"(?:(?:scripts?|bin)/)?(?:run[-_]?)?tests?(?:\.sh)|(?:scripts?|bin)/(?:run[-_]?)?tests?"

_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_ODD_TEST_FILE = re.compile(r"(?:^|/)(?:tests?|test[^/_][^/]*|tests?_[^/]*|[^/]*_tests|[^/]*Tests?)\.py$")
_NOT_THE_SUITE = re.compile(r"(?:\.|(?:docs?|examples?|bench\w*|scripts|tools|vendor|third_party)/)")
_RUNNER_SCRIPT = re.compile(r"(?:.*/)?(?:run_?tests?|tests?|test_all|alltests)\.py")
_KEPT_OPTIONS = ("-m", "--ignore", "--ignore-glob", "--deselect", "--ds", "--import-mode", "-c")
_PATH_OPTIONS = {*_KEPT_OPTIONS, "--cov", "--cov-config", "--rootdir", "--source", "--rcfile"}
_MANAGERS = {"tox", "nox", "detox", "hatch", "pdm", "pipenv", "poetry", "uv", "uvx"}
_UNKNOWN = re.compile(r"[${}`|<>]")


def test_commands(manifest: PackagingFacts, declared: list[Declared]) -> list[str]:
    folder = manifest.folder
    commands = [command for one in declared for command in one.commands]
    own = unique([_other_runner(folder, command) for command in commands if not is_harmful(command)])[:2]
    own += _conventional_runners(folder)
    pytest = _pytest(manifest, commands)
    is_pytest_project = (
        bool(manifest.pytest_settings)
        or any(_pytest_arguments(command) is not None for command in commands)
        or (manifest.mentions("pytest") and not folder.has("manage.py"))
        or manifest.mentions("pytest-django")
    )
    wrappers = _wrappers(folder)
    if is_pytest_project:
        return unique(pytest + own + wrappers)
    # pytest would import a file such as tests/run.py, and take its helpers for tests.
    has_usual_tests = any(map(_TEST_FILE.search, folder.below()))
    return unique(own + (pytest + wrappers if has_usual_tests else wrappers + pytest))


def _pytest(manifest: PackagingFacts, commands: list[Command]) -> list[str]:
    folder = manifest.folder
    settings = manifest.pytest_settings
    files = [path for path in folder.below() if path.endswith(".py") and not _NOT_THE_SUITE.match(path)]
    usual = [path for path in files if _TEST_FILE.search(path)]
    odd = [path for path in files if _ODD_TEST_FILE.search(path)]
    pytest = ["python", "-m", "pytest", "-q"]
    if not (usual or odd or settings):
        homes = [name for name in ("tests", "test") if any(path.startswith(f"{name}/") for path in files)]
        if homes:
            return [shlex.join([*pytest, "-o", "python_files=*.py", *homes])]
        return [shlex.join(pytest)] if manifest.mentions("pytest") else []
    options = " ".join(strings(settings, "addopts")).split()
    if any(option.startswith("--cov") for option in options):
        pytest.append("--no-cov")  # coverage is slow, and its gate fails when a test is skipped here
    if len(odd) > 2 * len(usual) and "python_files" not in settings:
        pytest += ["-o", "python_files=test*.py *_test.py *_tests.py *Test.py *Tests.py"]
    runs = [arguments for command in commands if (arguments := _pytest_arguments(command)) is not None]
    kept = _kept_options(runs[0]) if runs else []
    paths = [] if "testpaths" in settings else _suite_paths(folder, runs, usual + odd)
    return [shlex.join(pytest + kept + paths), shlex.join(pytest)]


def _pytest_arguments(command: Command) -> list[str] | None:
    for index, word in enumerate(command.words):
        if word.rpartition("/")[2] in ("pytest", "py.test") and command.words[index - 1] != "--with":
            return command.words[index + 1 :]
    return None


def _kept_options(arguments: list[str]) -> list[str]:
    """Those that choose or configure tests. The rest are about reports, coverage or speed."""
    kept = []
    for option in _KEPT_OPTIONS:
        for value in values_of(arguments, option):
            is_narrowing = option == "-m" and not value.startswith("not ")
            if not (_UNKNOWN.search(value) or is_narrowing):
                kept += [f"{option}={value}"] if option.startswith("--") else [option, value]
    return kept


def _suite_paths(folder: Folder, runs: list[list[str]], test_files: list[str]) -> list[str]:
    """Left to itself, pytest also imports the examples and benchmarks, and stops at the first that cannot load."""
    named = [
        word.removeprefix("./").rstrip("/")
        for arguments in runs
        for previous, word in zip(["", *arguments], arguments, strict=False)
        if previous not in _PATH_OPTIONS and folder.exists(word)
    ]
    homes = unique([path.partition("/")[0] for path in test_files])
    if folders := unique([name for name in named if not folder.has(name)]):
        inside = [name for name in folders if any(path.startswith(f"{name}/") for path in test_files)]
        if inside:
            return [name for name in inside if not any(name.startswith(f"{other}/") for other in inside)]
    has_strays = any(_NOT_THE_SUITE.match(path) and _TEST_FILE.search(path) for path in folder.below())
    return homes if has_strays and len(homes) <= 5 else []


def _other_runner(folder: Folder, command: Command) -> str:
    """The command as a check, if it runs unittest, Django's runner or a script of the project's. Else empty."""
    words = command.words
    for index, word in enumerate(words):
        arguments = [argument for argument in words[index + 1 :] if not _UNKNOWN.search(argument)]
        script = word.removeprefix("./")
        is_django_test = arguments[:1] == ["test"]
        if word == "unittest" and words[index - 1] == "-m":
            return shlex.join(["python", "-m", "unittest", *arguments])
        if word.rpartition("/")[2] in ("django", "django-admin", "django-admin.py") and is_django_test:
            return shlex.join(["python", "-m", "django", *arguments])
        is_runner = _RUNNER_SCRIPT.fullmatch(script) or (script.endswith("manage.py") and is_django_test)
        if is_runner and folder.has(script) and _pytest_arguments(command) is None and _is_python(words[:index]):
            return shlex.join(["python", script, *arguments])
    return ""


def _is_python(launcher: list[str]) -> bool:
    return not launcher or any("python" in word or word == "run" for word in launcher)


def _conventional_runners(folder: Folder) -> list[str]:
    runners = ["python manage.py test"] if folder.has("manage.py") else []
    script = folder.first("runtests.py", "run_tests.py", "tests/runtests.py")
    return runners + ([f"python {script}"] if script else [])


def _wrappers(folder: Folder) -> list[str]:
    """The project's own Makefile target or shell script."""
    makefile = Makefile(folder)

    def suits(commands: list[Command]) -> bool:
        """tox and its like would install other Pythons and environments in every check."""
        return makefile.is_safe(commands) and not any(_MANAGERS.intersection(one.words) for one in commands)

    wrappers = [f"make {target}" for target in makefile.test_targets()[:1] if suits(makefile.commands(target))]
    for name in folder.read_matching(TEST_SCRIPTS):
        if suits(split_commands(folder.text(name))):
            interpreter = re.match(r"#!.*\b(bash|python)", folder.text(name))
            wrappers.append(f"{interpreter[1] if interpreter else 'sh'} {name}")
    return wrappers
