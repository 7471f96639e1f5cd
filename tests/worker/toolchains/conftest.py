import os

import pytest

from tests.isolation import NODE_HOME
from tests.worker.toolchains.channel import Channel
from tests.worker.toolchains.rig import give_the_worker


@pytest.fixture
def channel(home):
    """npm is pointed at it too."""
    with Channel() as server:
        os.environ["npm_config_registry"] = server.url  # noqa: SIM112 (npm's own spelling)
        yield server


@pytest.fixture
def npm(home):
    """The npm that comes with the tests' Node, whose own launcher does not work where it is."""
    give_the_worker(home, "npm", f'exec node {NODE_HOME}/lib/node_modules/npm/bin/npm-cli.js "$@"')
