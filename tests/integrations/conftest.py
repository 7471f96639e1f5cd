import httpx
import pytest

from brevi.integrations.github.api import GithubApi
from brevi.integrations.http import Patience, fixed_token
from brevi.integrations.linear.api import LinearApi
from brevi.protocol.settings.config import GithubConfig, LinearConfig
from tests.doubles.linear import LinearDouble


@pytest.fixture
async def client():
    async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(verify=False)) as client:  # no TLS on loopback
        yield client


@pytest.fixture
def linear():
    with LinearDouble() as double:
        yield double


@pytest.fixture
def connect_linear(client, linear):
    """Each call stands for a new start of the host, which remembers nothing."""

    def connect(tokens=None, **patience):
        config = LinearConfig.model_validate(linear.settings)
        return LinearApi(client, config, tokens or fixed_token(config.api_key), Patience(backoff=0, **patience))

    return connect


@pytest.fixture
def connect_github(client, github):
    def connect(tokens=None, *, double=github, **patience):
        config = GithubConfig.model_validate(double.settings)
        return GithubApi(client, config, tokens or fixed_token(config.token), Patience(backoff=0, **patience))

    return connect
