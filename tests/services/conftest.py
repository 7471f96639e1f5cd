import pytest

from tests.harness import Host


@pytest.fixture
def config():
    return {"repos": {"web": {"remote": "ssh://git.test/web"}}, "agent": {"command": "exec", "args": ["true"]}}


@pytest.fixture
def host(home, config):
    """A real host with no worker of its own."""
    with Host(home, config, local_worker=False) as running:
        yield running
