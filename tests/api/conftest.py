import pytest

from tests.api.agents import CONFIG, Agents
from tests.harness import Host


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A real host with no worker. A module's tests share it, so each looks only at what it made."""
    with Host(tmp_path_factory.mktemp("host"), CONFIG, local_worker=False) as running:
        yield running


@pytest.fixture
def own_host(home):
    """For a test that restarts it, or joins a worker to it."""
    with Host(home, CONFIG, local_worker=False) as running:
        yield running


@pytest.fixture
def agent():
    """`agent(host, *scopes)` is an HTTP client with a new token."""
    with Agents() as agents:
        yield agents.new
