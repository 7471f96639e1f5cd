import pytest

from tests.cli.shell import Shell


@pytest.fixture
def brevi(home):
    with Shell(home) as shell:
        yield shell
