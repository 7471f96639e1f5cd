"""A pytest plugin that is handed to each new configuration.

It is named in no variable or option, so no script can leave pytest with a plugin that it cannot import.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress
from typing import Any

from pluggy import HookimplMarker

from . import lenient_imports
from .failures import check_assertions, describe, report_fatal_import
from .report import ONLY_FILES, Failure, Report, claim, from_top, is_selected

hookimpl = HookimplMarker("pytest")

_NO_TESTS_COLLECTED = 5
_FINISHED = (0, 1, _NO_TESTS_COLLECTED)  # pytest's exit codes


def install(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_config_with_plugin(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        config.pluginmanager.register(Starter())
        return config

    config_module.get_config = get_config_with_plugin


class Starter:
    """Decides what this run is: the outermost, one of its xdist workers, or a run inside a test."""

    def __init__(self) -> None:
        self._is_outermost = False

    @hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        lenient_imports.install()
        self._is_outermost = claim.take()
        outcome = yield
        if not self._is_outermost:
            return
        if outcome.excinfo is None:
            early_config.add_cleanup(claim.release)
            return
        claim.release()
        error = outcome.excinfo[1]
        if type(error).__name__ == "ConftestImportFailure":
            report_fatal_import("pytest", from_top(error.path), error.__cause__ or error)

    @hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        if not self._is_outermost and not getattr(config, "workerinput", {}).get("brevi"):
            return
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Annotator())
        if ONLY_FILES is not None:
            has_pathlib_hooks = hasattr(config, "stash")  # both came with pytest 7
            config.pluginmanager.register(Selector() if has_pathlib_hooks else Pytest6Selector())
        if self._is_outermost:
            config.pluginmanager.register(Reporter(config))


class Annotator:
    """Notes on each report what only the process that ran the test knows. xdist carries the notes across."""

    @hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is not None:
            return
        with suppress(Exception):  # the test's doubles are still in place, and no fault here may fail it
            report = outcome.get_result()
            report.brevi_file = _file_of(item)
            report.brevi_declared_as = _declared_as(item)
            if call.excinfo is not None:
                error = call.excinfo.value
                failure = describe(error, call.excinfo.tb, "", is_assertion=_is_assertion(error))
                report.brevi_cause = [failure.message, failure.is_assertion]

    @hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None:
            outcome.get_result().brevi_file = _file_of(collector)


class BaseSelector:
    """Runs only the tests in ONLY_FILES."""

    @hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """For the files that the command line names, which pytest never offers to ignore."""
        items[:] = [item for item in items if is_selected(_file_of(item))]

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == _NO_TESTS_COLLECTED:
            session.exitstatus = 0


class Selector(BaseSelector):
    """Keeps pytest 7 and later from collecting the files that were not selected."""

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """None leaves it to the other plugins."""
        if collection_path.is_dir() or collection_path.name == "__init__.py":
            return None
        return None if is_selected(from_top(collection_path)) else True


class Pytest6Selector(BaseSelector):
    """The same for pytest 6, whose hook takes another kind of path."""

    def pytest_ignore_collect(self, path: Any) -> bool | None:
        if path.isdir() or path.basename == "__init__.py":
            return None
        return None if is_selected(from_top(path)) else True


class Reporter:
    """Joins the reports of a test's set-up, call, subtests and tear-down into one result."""

    def __init__(self, config: Any) -> None:
        self._root = getattr(config, "rootpath", None) or config.rootdir
        self._phases: dict[tuple[str, object], list[Any]] = {}  # by node id and xdist worker
        self._finished = 0

    @hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["brevi"] = True

    @hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._report = Report("pytest")

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed:
            return
        file = self._file(report)
        if report.failed:
            failure = Failure(_error_lines(report.longreprtext), report.longreprtext)
            self._report.add_failure(file, file, (), failure, is_load_failure=True)
        else:
            self._report.add(file, "skipped", file)

    def pytest_runtest_logreport(self, report: Any) -> None:
        key = (report.nodeid, getattr(report, "node", None))
        if report.when == "setup" or report.outcome not in ("passed", "failed", "skipped"):
            self._phases[key] = []  # each retry starts afresh
        self._phases.setdefault(key, []).append(report)
        if report.when in ("setup", "call"):
            return
        phases = self._phases.pop(key)  # the tear-down is over, or an xdist worker has crashed
        if all(phase.outcome != "rerun" for phase in phases):
            with suppress(Exception):  # a report that is not understood leaves the run cut short
                self._add(phases)
                self._finished += 1

    @hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        check_assertions(self._report)
        expected = 0 if session.config.option.collectonly else session.testscollected
        self._report.close(tried_every_test=exitstatus in _FINISHED and self._finished >= expected)

    def _add(self, phases: list[Any]) -> None:
        file = self._file(phases[0])
        _, separator, names = phases[0].nodeid.partition("::")
        test_id = file + separator + names
        declared_as = getattr(phases[0], "brevi_declared_as", ())
        failed = [phase for phase in phases if phase.failed]
        if failed:
            self._report.add_failure(test_id, file, declared_as, _failure(failed))
            return
        # A subtest's report has a context.
        calls = [phase for phase in phases if phase.when == "call"]
        own_calls = [call for call in calls if not hasattr(call, "context")] or calls
        has_passed = any(call.passed and not hasattr(call, "wasxfail") for call in own_calls)
        self._report.add(test_id, "passed" if has_passed else "skipped", file, declared_as)

    def _file(self, report: Any) -> str:
        return getattr(report, "brevi_file", None) or from_top(f"{self._root}/{report.nodeid.partition('::')[0]}")


def _file_of(node: Any) -> str:
    return from_top(getattr(node, "path", None) or node.fspath)


def _declared_as(item: Any) -> list[str]:
    if not hasattr(item, "originalname"):  # only a test function has one
        return []
    classes = [node.name for node in item.listchain() if any(kind.__name__ == "Class" for kind in type(node).__mro__)]
    return [*classes, item.originalname or item.name]


def _is_assertion(error: BaseException) -> bool:
    """`pytest.raises` and `pytest.fail` raise Failed. So does pytest-timeout, which is no verdict on the code."""
    kind = type(error).__name__
    if kind == "Failed":
        return not str(error).startswith("Timeout")
    return isinstance(error, AssertionError) or kind in ("DocTestFailure", "MultipleDoctestFailures")


def _failure(failed: list[Any]) -> Failure:
    texts = [phase.longreprtext for phase in failed]
    prints = [f"--- {title} ---\n{text}" for title, text in failed[-1].sections]
    message, is_assertion = getattr(failed[0], "brevi_cause", (_error_lines(texts[0]), False))
    return Failure(message, "\n".join(texts + prints), is_assertion=is_assertion)


def _error_lines(text: str) -> str:
    """pytest marks the error's own words in a traceback with an E."""
    return "\n".join(line for line in text.splitlines() if line.startswith("E ")) or text
