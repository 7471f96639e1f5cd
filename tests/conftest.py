import gc
import logging
import shutil
import signal

import pytest
from hypothesis import settings

from tests.doubles.github import GithubDouble
from tests.harness import Daemon
from tests.isolation import isolate_this_process

SLOW_FOLDERS = ["manual", "simulation", "e2e", "worker", "cli", "store", "integrations", "services", "api"]
TEST_IDS = pytest.StashKey()
HAS_FAILED = pytest.StashKey()

isolate_this_process("/nonexistent")  # before any test module is imported
Daemon.may_fork = True
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# `nohup` and `&` make us ignore these, and so would every process that a test starts and then signals.
for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(stop) == signal.SIG_IGN:
        signal.signal(stop, lambda *_: None)


def pytest_collection_modifyitems(items):
    """Start with the slow folders, so that no core idles while a last long test ends."""

    def rank(item):
        folder = item.nodeid.split("/")[1]
        return SLOW_FOLDERS.index(folder) if folder in SLOW_FOLDERS else len(SLOW_FOLDERS)

    items.sort(key=rank)


def pytest_itemcollected(item):
    """Refuse tests that share an id: xdist would run one of them, and say nothing of the others."""
    seen = item.config.stash.setdefault(TEST_IDS, set())
    if item.nodeid in seen:
        raise pytest.UsageError(f"More than one test is called {item.nodeid}.")
    seen.add(item.nodeid)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the collector every module and test that is loaded, as the host does with its own."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Delete the HOME of a test that passed, as pytest does its `tmp_path`. Those of a whole run take gigabytes."""
    report = yield
    if report.failed:
        item.stash[HAS_FAILED] = True
    if report.when == "teardown" and HAS_FAILED not in item.stash and "home" in item.funcargs:
        shutil.rmtree(item.funcargs["home"], ignore_errors=True)
    return report


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """Each test's own empty HOME."""
    path = tmp_path_factory.mktemp("home")
    isolate_this_process(path)
    return path


@pytest.fixture(autouse=True)
def contained_faults():
    """The faults that the host logged and survived. A test fails unless it takes them out of this list."""
    faults = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: faults.append(handler.format(record)) if record.exc_info else None
    loggers = [logging.getLogger(name) for name in ("brevi.system.reactions", "brevi.store")]
    for logger in loggers:
        logger.addHandler(handler)
    yield faults
    for logger in loggers:
        logger.removeHandler(handler)
    assert not faults, faults[0]


@pytest.fixture
def github():
    with GithubDouble() as double:
        yield double
